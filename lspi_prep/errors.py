"""The exception for mistakes that a user can mend, and helpers that word it."""

import difflib
import importlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from types import ModuleType

_LISTED_NAMES = 20


class LspiError(ValueError):
    """Bad input or settings. The message names the cause and, where there is one, the remedy."""


def unknown(kind: str, name: object, known: Iterable[str]) -> LspiError:
    """The error for a `name` of some `kind` (such as "node type") that is not `known`, with the nearest that is."""
    names = list(known)
    folded = {candidate.casefold(): candidate for candidate in names}
    nearest = difflib.get_close_matches(str(name).casefold(), folded, n=1, cutoff=0.5)
    hint = f" Did you mean {folded[nearest[0]]!r}?" if nearest else ""
    return LspiError(f"Unknown {kind} {name!r}.{hint} Known: {listed(names, _LISTED_NAMES)}.")


def listed(names: Iterable[str], most: int = 8) -> str:
    """The first `most` of the `names` with commas between them, and `...` for any others; or `none`."""
    shown = list(islice(names, most + 1))
    if len(shown) > most:
        shown[most] = "..."
    return ", ".join(shown) or "none"


def counted(count: int, noun: str) -> str:
    """A `count` with its regular `noun`, as in `1 seed` and `1,200 seeds`."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


@contextmanager
def naming(place: object, *foreign: type[Exception]) -> Iterator[None]:
    """Put `place` before the message of an `LspiError`, and turn the `foreign` exceptions into one."""
    try:
        yield
    except LspiError as error:
        if str(error).startswith(str(place)):
            raise
        raise LspiError(f"{place}: {error}") from error
    except foreign as error:
        raise LspiError(f"{place}: cannot be read ({getattr(error, 'strerror', None) or error}).") from error


def optional(module: str, extra: str) -> ModuleType:
    """Import `module`, or raise an error that says to install the optional `extra` that brings it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise LspiError(
            f'This needs {error.name}. Install it from your clone of lspi with: pip install ".[{extra}]"'
        ) from error
