"""The names of types, relations and classes in an HGB folder's optional `info.dat`, which is JSON or text."""

import json
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...errors import naming
from ...reporting import log

_TEXT_TABLES = (("TYPE", "MEANING"), ("LINK", "START", "END", "MEANING"), ("TYPE", "CLASS", "MEANING"))


@dataclass(frozen=True)
class Names:
    """The names that `info.dat` gives. Whatever it does not name is called by its number.

    Attributes:
        of_types: The name of each node type, by its number as text.
        of_links: The name of each link type, likewise.
        of_classes: For each node type, the name of each class, likewise.
    """

    of_types: dict[str, str] = field(default_factory=dict)
    of_links: dict[str, str] = field(default_factory=dict)
    of_classes: dict[str, dict[str, str]] = field(default_factory=dict)

    def node_types(self, numbers: Collection[int]) -> dict[int, str]:
        """The name of each of the type `numbers`. If two would share a name, all go by number."""
        names = {number: str(self.of_types.get(str(number), number)) for number in numbers}
        if len(set(names.values())) < len(names):
            return {number: str(number) for number in numbers}
        return names

    def relation(self, number: int) -> str:
        """The name of the link type `number`."""
        if self.of_types and str(number) not in self.of_links:
            log.warning("info.dat has no readable name for link type %d, so it goes by its number.", number)
        return self.of_links.get(str(number), str(number))

    def classes(self, type_number: int, count: int) -> list[str]:
        """The names of the `count` classes of the node type `type_number`."""
        given = self.of_classes.get(str(type_number), {})
        return [str(given.get(str(number), number)) for number in range(count)]


def read_names(path: Path) -> Names:
    """The names in the `info.dat` at `path`, which need not exist."""
    if not path.exists():
        return Names()
    with naming(path, OSError, UnicodeError):
        data = path.read_bytes()
        text = data.decode(json.detect_encoding(data))
    try:
        names = _from_json(json.loads(text))
    except ValueError:
        names = _from_text(text)
    if not names.of_types:
        log.warning("%s is neither HGB's JSON nor has a table headed TYPE, MEANING, so types go by number.", path)
    return names


def _from_json(info: Any) -> Names:
    links = _section(info, "link.dat", "link type")
    labels = _section(info, "label.dat", "node type")
    return Names(
        _section(info, "node.dat", "node type"),
        {number: str(link.get("meaning", number)) for number, link in links.items() if isinstance(link, dict)},
        {number: classes for number, classes in labels.items() if isinstance(classes, dict)},
    )


def _section(info: Any, outer: str, inner: str) -> dict[str, Any]:
    """The JSON object `info[outer][inner]`, or `info[outer]` in sets that lack the inner level, or an empty one."""
    if not isinstance(info, dict) or not isinstance(info.get(outer), dict):
        return {}
    section = info[outer].get(inner, info[outer])
    return section if isinstance(section, dict) else {}


def _from_text(text: str) -> Names:
    """The names in the tables of `text`, spelled as by PyG: the type `BOOK` is `book`, and `BOOK-to-FILM` is `to`."""
    types, links, classes = (_table(text, header) for header in _TEXT_TABLES)
    of_classes: dict[str, dict[str, str]] = defaultdict(dict)
    for type_number, number, meaning in classes:
        of_classes[type_number][number] = meaning
    of_links = {}
    for number, _, _, meaning in links:
        words = meaning.split("-")
        of_links[number] = words[1] if len(words) > 2 else meaning
    return Names({number: meaning.lower() for number, meaning in types}, of_links, of_classes)


def _table(text: str, header: tuple[str, ...]) -> list[list[str]]:
    """The numbered rows that follow the line `header` in `text`."""
    rows, within = [], False
    for line in text.splitlines():
        cells = line.strip().split(maxsplit=len(header) - 1)
        if cells and not cells[0].isdecimal():
            within = tuple(map(str.upper, cells)) == header
        elif within and len(cells) == len(header):
            rows.append(cells)
    return rows
