"""Scores and their differences in words, for the conclusions of runs and studies."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

WITHIN_SPREAD = "Two scores are within the seeds' spread if they differ by at most their standard deviations together."
ONE_SEED = "With one seed, a small difference may be chance. More seeds (--runs) would show their spread."


class Estimate(NamedTuple):
    """A score's `mean` over seeds and their standard deviation, the `spread`, which is None for one seed."""

    mean: float
    spread: float | None = None

    def __str__(self) -> str:
        return f"{self.mean:.4f}" if self.spread is None else f"{self.mean:.4f} ± {self.spread:.4f}"

    def against(self, other: Estimate, key: str) -> Literal["better", "worse", "alike"]:
        """How this compares with `other` as values of the score `key`. They are alike if their spreads overlap."""
        gain = merit(key, self.mean) - merit(key, other.mean)
        if abs(gain) <= (self.spread or 0) + (other.spread or 0):
            return "alike"
        return "better" if gain > 0 else "worse"


def merit(key: str, value: float) -> float:
    """The `value` of the score `key`, with the sign that makes a greater one better."""
    return -value if key.endswith(("mae", "rmse", "log_loss")) else value


def listed(phrases: Sequence[str]) -> str:
    """One or more `phrases` as in a sentence: `a, b and c`."""
    if len(phrases) == 1:
        return phrases[0]
    return f"{', '.join(phrases[:-1])} and {phrases[-1]}"


def shortened(text: str, most: int) -> str:
    """`text` in at most `most` characters, none of them a control character. A long one loses its middle."""
    text = "".join(character if character.isprintable() else " " for character in text)
    if len(text) <= most:
        return text
    return f"{text[: most // 2]}…{text[-((most - 1) // 2) :]}"
