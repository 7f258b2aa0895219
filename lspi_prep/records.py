"""Typed records, and the one place where outside data is checked against them.

Manifests, settings and saved JSON all pass through msgspec here, so a wrong key or type gets the same kind of message
wherever it stands.
"""

import dataclasses
from collections.abc import Collection, Mapping
from typing import Any, get_type_hints

import msgspec
import msgspec.inspect

from .errors import LspiError, naming, unknown


class Record(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The base of the immutable records that are read from TOML or saved as JSON."""


def convert[T](entries: Any, record_type: type[T], *, key_kind: str = "key") -> T:
    """Check plain data against a record type.

    Args:
        entries: A mapping, such as a TOML table or a call's keywords.
        record_type: A `Record` or a dataclass.
        key_kind: What a key is called in the message about an unknown one.

    Returns:
        The record.

    Raises:
        LspiError: A key is unknown (the message names the nearest known one), missing, or has a wrong value.
    """
    if isinstance(entries, Mapping):
        check_keys(entries, record_type, key_kind)
    try:
        return msgspec.convert(entries, record_type)
    except msgspec.ValidationError as error:
        if isinstance(error.__cause__, LspiError):
            raise error.__cause__ from None
        raise LspiError(f"{str(error).replace('`$.', '`')}.") from error


def convert_table[R: Record](entries: Any, record_type: type[R], *, unlisted: Collection[str] = ()) -> R:
    """Check a table that a person wrote, such as a part of `graph.toml`, and word any error in that person's terms.

    Args:
        entries: The table. A key whose value is None counts as absent.
        record_type: A `Record`. Each field is another `Record`, `Any`, or a `type` alias annotated with a
            `msgspec.Meta(description=...)` that completes the sentence "KEY must be ...".
        unlisted: Keys that are accepted, but that no message suggests.

    Returns:
        The record.

    Raises:
        LspiError: A key, here or in a nested table, is unknown (the message names the nearest known one), missing,
            or has a wrong value.
    """
    if not isinstance(entries, Mapping):
        if hasattr(entries, "columns"):
            raise LspiError(f'expected a dict such as {{"frame": ...}}, not a {type(entries).__name__} itself.')
        raise LspiError(f"expected a table of keys, not {entries!r}.")
    fields = {field.name: field for field in msgspec.structs.fields(record_type)}
    values = {}
    for key, value in entries.items():
        if value is None:
            continue
        if key not in fields:
            raise unknown("key", key, (name for name in fields if name not in unlisted))
        values[key] = _convert_entry(key, value, fields[key].type)
    missing = [name for name, field in fields.items() if field.required and name not in values]
    if missing:
        raise LspiError(f"it needs the key {missing[0]!r}.")
    return record_type(**values)


def _convert_entry(key: str, value: Any, annotation: Any) -> Any:
    if isinstance(annotation, type) and issubclass(annotation, Record):
        with naming(key):
            return convert_table(value, annotation)
    try:
        return msgspec.convert(value, annotation)
    except msgspec.ValidationError as error:
        expected = annotation.__value__.__metadata__[-1].description
        raise LspiError(f"{key} must be {expected}, not {value!r}.") from error


def check_keys(entries: Mapping[str, Any], record_type: type, key_kind: str = "key") -> None:
    """Refuse the first key of `entries` that is no field of `record_type`, and name the nearest field."""
    known = [field.name for field in msgspec.inspect.type_info(record_type).fields]  # type: ignore[attr-defined]
    strangers = [key for key in entries if key not in known]
    if strangers:
        raise unknown(key_kind, strangers[0], known)


def check_fields(settings: Any) -> None:
    """Check each field of a frozen dataclass against its annotation, and store it as that plain type.

    A dataclass does not check what its constructor is given, so settings call this from `__post_init__`.

    Raises:
        LspiError: A value has the wrong type or lies outside its range. The message names the field.
    """
    annotations = get_type_hints(type(settings), include_extras=True)
    for field in dataclasses.fields(settings):
        value = getattr(settings, field.name)
        try:
            checked = msgspec.convert(to_plain(value), annotations[field.name])
        except (msgspec.ValidationError, TypeError) as error:
            raise LspiError(f"{field.name} cannot be {value!r}: {error}.") from error
        object.__setattr__(settings, field.name, checked)


def to_plain(value: Any) -> Any:
    """`value` with its records as dicts, and its NumPy numbers and arrays as Python's own."""
    return msgspec.to_builtins(value, enc_hook=_from_numpy)


def to_json(value: Any) -> bytes:
    """`value`, which may hold records and NumPy values, as compact UTF-8 JSON."""
    return msgspec.json.encode(value, enc_hook=_from_numpy)


def from_json(text: bytes, value_type: Any) -> Any:
    """Parse JSON `text` as a `value_type`. Bad syntax or a wrong type raises a `ValueError` that says where."""
    return msgspec.json.decode(text, type=value_type)


def _from_numpy(value: Any) -> Any:
    if not hasattr(value, "tolist"):
        raise TypeError(f"{type(value).__name__} is not plain data")
    return value.tolist()
