"""Checks a public function's arguments against its annotations, so that a wrong one is refused by name."""

import functools
import inspect
import os
import reprlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from numbers import Integral, Real
from types import NoneType
from typing import Any, TypeAliasType, Union, get_args, get_origin

import numpy as np

from .errors import LspiError, unknown

_WORDS: dict[Any, str] = {
    int: "a whole number",
    float: "a number",
    bool: "True or False",
    str: "text",
    os.PathLike: "a path",
    Mapping: "a dict",
    Sequence: "a list",
    Iterable: "a list",
    Callable: "a function",
    NoneType: "None",
}


def checked_arguments[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Make `function` raise an `LspiError` for an argument of another type than its annotation says.

    NumPy's numbers count as Python's, and any collection but text, a dict or a frame as a list. A misspelt keyword is
    a `TypeError` that names the nearest one.
    """
    signature, caller = inspect.signature(function), function.__qualname__.removesuffix(".__init__")
    takes_any_keyword = any(parameter.kind is parameter.VAR_KEYWORD for parameter in signature.parameters.values())

    @functools.wraps(function)
    def checked(*args: P.args, **kwargs: P.kwargs) -> R:
        strangers = [name for name in kwargs if name not in signature.parameters]
        if strangers and not takes_any_keyword:
            known = [name for name in signature.parameters if name != "self"]
            raise TypeError(f"{caller}: {unknown('argument', strangers[0], known)}")
        try:
            given = signature.bind(*args, **kwargs).arguments
        except TypeError as error:
            raise TypeError(f"{caller}: {error}. It takes {_spell(signature)}.") from None
        for name, value in given.items():
            annotation = signature.parameters[name].annotation
            if not _fits(value, annotation):
                raise LspiError(f"{caller}: {name} must be {_wanted(annotation)}, not {_shown(value)}")
        return function(*args, **kwargs)

    return checked


def _options(annotation: Any) -> list[Any]:
    """The classes that `annotation` allows, without their type arguments."""
    if isinstance(annotation, TypeAliasType):
        return _options(annotation.__value__)
    if get_origin(annotation) is Union:
        return list(dict.fromkeys(option for member in get_args(annotation) for option in _options(member)))
    return [get_origin(annotation) or annotation]


def _fits(value: Any, annotation: Any) -> bool:
    return any(_is_a(value, option) for option in _options(annotation))


def _is_a(value: Any, option: Any) -> bool:
    if option in (Any, inspect.Parameter.empty) or not isinstance(option, type):
        return True
    if option is bool:
        return isinstance(value, Integral | np.bool_) and value in (0, 1)
    if option in (int, float):
        return isinstance(value, Integral if option is int else Real) and not isinstance(value, bool)
    if option in (Sequence, Iterable):
        return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping) and not _is_frame(value)
    return isinstance(value, option)


def _is_frame(value: Any) -> bool:
    return hasattr(value, "columns") and hasattr(value, "shape")


def _wanted(annotation: Any) -> str:
    options = _options(annotation)
    if os.PathLike in options:
        options.remove(str)
    words = []
    for option in options:
        name = option.__name__
        words.append(_WORDS.get(option, f"an {name}" if name[0] in "AEIOU" else f"a {name}"))
    if len(words) == 1:
        return words[0]
    return f"{', '.join(words[:-1])} or {words[-1]}"


def _shown(value: Any) -> str:
    """The end of the message about a wrong `value`."""
    if _is_frame(value):
        return f"a {type(value).__name__}. A frame goes to lspi_prep.from_frames, as the `frame` of an entry."
    if isinstance(value, str | Real | NoneType):
        return f"{reprlib.repr(value)}."
    return f"a value of type {type(value).__name__}."


def _spell(signature: inspect.Signature) -> str:
    """The names of the parameters, with a `*` before those that need their keyword."""
    empty = inspect.Parameter.empty
    bare = [parameter.replace(annotation=empty, default=empty) for parameter in signature.parameters.values()]
    return str(inspect.Signature([parameter for parameter in bare if parameter.name != "self"]))
