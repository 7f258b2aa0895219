"""The split of an OGB dataset: a `split_dict.pt`, or a CSV file for each part."""

import pickle
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import LspiError, naming
from .numeric_csv import read_numeric, whole_numbers

_PARTS = ("train", "valid", "test")


def read_split(folder: Path, target: str) -> tuple[list[np.ndarray | None], list[Path]]:
    """Read the split of the type `target` in the dataset's `folder`.

    Returns:
        The training, validation and test nodes, with None for a part that is not given, and the files that were read.
    """
    places = [*folder.glob("split/[!.]*/"), *folder.glob("raw/split/[!.]*/")]  # PyG moves split/ into raw/.
    if not places:
        return [None] * len(_PARTS), []
    kinds = sorted({place.name for place in places})
    if len(kinds) > 1:
        raise LspiError(f"{places[0].parent} holds several splits: {', '.join(kinds)}. Move all but one elsewhere.")
    saved = places[0] / "split_dict.pt"
    if saved.exists():  # OGB prefers it too.
        return _read_saved(saved, target), [saved]
    files = [places[0] / target / f"{part}.csv.gz" for part in _PARTS]
    found = [path for path in files if path.exists()]
    if not found:
        raise LspiError(f"{places[0]} holds neither split_dict.pt nor {target}/train.csv.gz.")
    return [_read_part(path) if path in found else None for path in files], found


def _read_part(path: Path) -> np.ndarray:
    """The node numbers in a split file."""
    columns = read_numeric(path, ",", np.float64, path)
    if not columns:
        raise LspiError(f"{path} is empty. Download or export it again, or remove it to have this part drawn.")
    if len(columns) > 1:
        raise LspiError(f"{path}: a line should hold one node number, but holds {len(columns)}.")
    return whole_numbers(columns[0])


def _read_saved(path: Path, target: str) -> list[np.ndarray | None]:
    split = _load_arrays(path)
    parts: list[np.ndarray | None] = []
    for name in _PARTS:
        part = split.get(name) if isinstance(split, Mapping) else None
        if isinstance(part, Mapping):
            part = part.get(target)
        if part is None:
            raise LspiError(f"{path} does not hold the {name!r} nodes of the type {target!r}.")
        parts.append(np.asarray(part))
    return parts


def _load_arrays(path: Path) -> Any:
    """What torch saved at `path`, if that is only containers, tensors and integer arrays. No code in it is run."""
    import torch

    rebuild_array = np.empty(0).__reduce__()[0]
    allowed: list[Any] = [rebuild_array, (rebuild_array, "numpy.core.multiarray._reconstruct"), np.ndarray, np.dtype]
    allowed += [type(np.dtype(code)) for code in np.typecodes["AllInteger"] + "?"]
    with naming(path, OSError, LookupError, RuntimeError), torch.serialization.safe_globals(allowed):
        try:
            return torch.load(path, map_location="cpu", weights_only=True)
        except (EOFError, pickle.UnpicklingError) as error:
            raise LspiError(
                "it is damaged, or holds more than tensors and integer arrays, so loading it could run code. "
                "Save the split again as tensors."
            ) from error
