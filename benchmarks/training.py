"""An epoch on ACM against PyG. Ours is the mean of a whole run, with that run's peak memory; PyG's is its best."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import lspi_model
import lspi_prep

from .timing import Cost, isolated, ratio


def our_epoch(artifact: Path, settings: dict[str, Any]) -> float:
    """The mean seconds of an epoch of the network alone, without summaries, under these `settings`."""
    settings = {"model": "lspi"} | settings
    if settings["model"] == "lspi":  # the other models have no such setting
        settings["summaries"] = False
    (result,) = lspi_model.train(artifact, device="cpu", **settings)["runs"]
    return result["train_seconds"] / result["epochs"]


def their_epoch(name: str, artifact: Path) -> float:
    """What the function `name` of `training_peers` measures. PyG loads only in the process that calls this."""
    from . import training_peers

    return getattr(training_peers, name)(artifact)


def run(folder: Path) -> Iterator[dict[str, str]]:
    """A row for each model, with artifacts built in `folder`."""
    graph, pruned, whole = lspi_prep.load_dataset("acm"), folder / "pruned.h5", folder / "whole.h5"
    lspi_prep.build(graph, pruned)
    lspi_prep.build(graph, whole, metapaths=["PAP", "PSP"], tau=math.inf)
    gcn, han = isolated(their_epoch, "gcn_epoch", pruned), isolated(their_epoch, "han_epoch", whole)

    def row(name: str, artifact: Path, peer: Cost, **settings: Any) -> dict[str, str]:
        ours = isolated(our_epoch, artifact, settings)
        return {"Model": name, "lspi": str(ours), "PyG": str(peer), "Lead": ratio(peer.seconds, ours.seconds)}

    yield row("LSPI, paper recipe, against GCNConv", pruned, gcn, recipe="paper")
    yield row("LSPI, default recipe, against the same", pruned, gcn)
    yield row("HAN on unpruned PAP and PSP, against HANConv", whole, han, model="han", epochs=30)
    yield row("HAN at T = 500, against the same", pruned, han, model="han", epochs=30)
