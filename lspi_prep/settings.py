"""The settings of a build."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from . import limits
from .errors import LspiError, unknown

DEFAULT_TAU = 100.0
DEFAULT_TOP_T = 100
DEFAULT_WAIT_SECONDS = 3600
DEFAULT_MAX_HOPS = 4
DEFAULT_MIX_COLUMNS = 32
DEGREE_MEASURES = ("neighbors", "normalized")
CRITERIA = ("both", "topology", "features", "random")
DATASETS = ("acm", "imdb", "yelp", "demo")
_DECIDE_LARGE = ("metapaths", "tau", "degree")
"""The settings from which a build works out its large paths."""


class _EarlierLarge(list[str]):
    """The large paths of an earlier build. They hold only while `_DECIDE_LARGE` have the values in `basis`."""

    basis: list[object]


@dataclass(frozen=True)
class BuildSettings:
    """What to build. A setting left at None comes from the source's preset, else from the defaults.

    Attributes:
        metapaths: The paths' names. An empty list chooses paths automatically, whatever the source brings.
            For a target with times, an empty list beside `summary_paths` selects no neighbours.
        tau: A path is large from this relative difference on (Eq. 4). Where nothing gives it, it is 100, and a path
            whose mean degree exceeds T is large too.
        top_t: T, the number of neighbours that each node keeps on a large path (Eq. 10). The default is 100.
        degree: `neighbors` sums the degrees (Eq. 1), and `normalized` their square roots.
        criterion: `both` scores by Eq. 9. For ablations, score by `topology` alone, `features` alone, or at `random`.
        large: The names of the large paths among `metapaths`, in place of the rule by tau.
        summary_paths: The names of the paths that are summarised for the target of a node task. Those of `metapaths`
            that start on the target are always among them. None adds chosen paths, unless the user named the paths.
    """

    metapaths: Sequence[str] | None = None
    tau: int | float | None = None
    top_t: int | None = None
    degree: str = DEGREE_MEASURES[0]
    criterion: str = CRITERIA[0]
    large: Sequence[str] | None = None
    summary_paths: Sequence[str] | None = None

    def __post_init__(self) -> None:
        from .records import check_fields  # imported here, so that `--help` does not load msgspec

        object.__setattr__(self, "metapaths", _as_list(self.metapaths))
        object.__setattr__(self, "summary_paths", _as_list(self.summary_paths))
        given_large = self.large
        object.__setattr__(self, "large", _as_list(given_large))
        if self.top_t is not None:
            check_top_t(self.top_t)
        check_fields(self)
        if isinstance(given_large, _EarlierLarge):
            object.__setattr__(self, "large", given_large if given_large.basis == self._basis() else None)
        if self.tau is not None and not self.tau >= 0:  # NaN fails the comparison too
            raise LspiError(f"tau is a percentage from 0 to inf, not {self.tau}.")
        if self.degree not in DEGREE_MEASURES:
            raise unknown("degree measure", self.degree, DEGREE_MEASURES)
        if self.criterion not in CRITERIA:
            raise unknown("criterion", self.criterion, CRITERIA)

    def keeping_large(self, names: Iterable[str]) -> Self:
        """These settings with an earlier build's large paths `names`, until the paths, tau or the degree change."""
        large = _EarlierLarge(names)
        large.basis = self._basis()
        return replace(self, large=large)

    def changed(self, **changes: Any) -> Self:
        """These settings with the fields in `changes`.

        To give the paths, tau or the degree ends `keeping_large`. New paths also replace the `summary_paths`.
        """
        if "metapaths" in changes:
            changes.setdefault("summary_paths", None)
        if isinstance(self.large, _EarlierLarge) and changes.keys() & set(_DECIDE_LARGE):
            changes.setdefault("large", None)
        return replace(self, **changes)

    def large_among(self, metapaths: Sequence[str]) -> list[str] | None:
        """The names in `large`, if it is given, once each is known to be one of `metapaths`."""
        if self.large is None:
            return None
        strangers = [name for name in self.large if name not in metapaths]
        if strangers:
            raise unknown("large meta-path", strangers[0], metapaths)
        return list(self.large)

    def _basis(self) -> list[object]:
        return [getattr(self, name) for name in _DECIDE_LARGE]


def check_top_t(top_t: int) -> None:
    """Refuse a `top_t` that is not a whole number from 1 to the limit."""
    if not hasattr(top_t, "__index__") or top_t < 1:
        raise LspiError(f"T must be a whole number of at least 1, not {top_t!r} (top_t, --T).")
    limits.check_limit("T", top_t, limits.TOP_T, "To keep every neighbour, use --tau inf.")


def _as_list(names: object) -> object:
    """One name, or any collection of them, as a list. Anything else is left for the check of types."""
    if isinstance(names, str):
        return [names]
    return list(names) if isinstance(names, Iterable) else names
