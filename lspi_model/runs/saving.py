"""A trained network as one safetensors file: tensors and JSON under a checksum, and never any pickled code."""

import hashlib
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy
import torch

from lspi_prep.errors import LspiError, naming
from lspi_prep.files import replacing
from lspi_prep.records import convert, from_json, to_json, to_plain

from ..models.network import Design, Network
from ..settings import TrainSettings
from ..tasks import task_types
from ..tasks.base import Task
from .migrations import MIGRATIONS

MODEL_FILE = "model.safetensors"
FORMAT, VERSION = "lspi-model", 2


def save_network(network: Network, folder: Path) -> None:
    """Write `network` with its design to `MODEL_FILE` in `folder`."""
    arrays = {name: tensor.cpu().numpy() for name, tensor in network.state_dict().items()}
    header = {"format": FORMAT, "version": VERSION, **to_plain(network.design)}
    arrays["design"] = np.frombuffer(to_json(header), np.uint8)
    with replacing(folder / MODEL_FILE) as temporary:
        temporary.write_bytes(safetensors.numpy.save(arrays | {"sha256": _digest(arrays)}))


def load_network(folder: Path) -> Network:
    """The network in `folder`, on the CPU. A file of any released version is migrated, and a damaged one refused."""
    path = folder / MODEL_FILE
    with naming(path, OSError, KeyError, TypeError, ValueError, RuntimeError, safetensors.SafetensorError):
        arrays = safetensors.numpy.load(path.read_bytes())
        if not np.array_equal(arrays.pop("sha256", ()), _digest(arrays)):
            raise LspiError("it is damaged, or not a model of lspi: its checksum does not match. Train it again.")
        header = from_json(arrays.pop("design").tobytes(), dict)
        name, version = header.pop("format"), header.pop("version")
        if name != FORMAT or version not in (*MIGRATIONS, VERSION):
            raise LspiError(f"it has format version {version}, and this lspi reads up to {VERSION}. Upgrade lspi.")
        for older in range(version, VERSION):
            header, arrays = MIGRATIONS[older](header, arrays)
        with torch.random.fork_rng(devices=[]):
            network = Network(_checked_design(header))
        network.load_state_dict({name: torch.from_numpy(array) for name, array in arrays.items()})
    return network


def _checked_design(header: dict[str, Any]) -> Design[Task]:
    # A saved model must not take on a default that was chosen after it was trained.
    missing = [setting.name for setting in fields(TrainSettings) if setting.name not in header["settings"]]
    if missing:
        raise LspiError(f"it lacks the settings {', '.join(missing)}.")
    design_type: Any = Design
    return convert(header, design_type[task_types()[header["task"]["kind"]]])


def _digest(arrays: dict[str, np.ndarray]) -> np.ndarray:
    digest = hashlib.sha256()
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype} {array.shape}".encode())
        digest.update(array.ravel().data)  # unlike `tobytes`, without a copy
    return np.frombuffer(digest.digest(), np.uint8)
