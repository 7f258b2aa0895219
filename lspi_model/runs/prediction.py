"""Predict from a saved run, on its own artifact or on one rebuilt from a grown graph."""

from collections.abc import Iterator, Sequence
from typing import Any

from lspi_prep import limits
from lspi_prep.arguments import checked_arguments
from lspi_prep.errors import LspiError
from lspi_prep.graph.id_types import spellings_of

from ..explanations.table import Explanations
from ..settings import DEFAULT_LINKS
from ..tasks.base import Table
from .locating import GraphLike, RunLike, id_list
from .opening import OpenModel, open_model


@checked_arguments
def predict(
    run: RunLike,
    artifact: GraphLike | None = None,
    *,
    nodes: Any = (),
    top: int | None = None,
    pairs: Any = None,
    all_classes: bool = False,
    extend: bool = False,
    new_graph: bool = False,
    device: str = "auto",
) -> Any:
    """Predict classes, values or new links, with a saved model.

    Args:
        run: What `train` returned, or a run folder, whose seeds are then averaged; or one of its `seed-N` folders.
        artifact: An artifact of the graph that the model learned from or of a grown one; or such a `Graph`, which is
            built like the model's own. By default, the model's own, where `run` knows it.
        nodes: The id, or a list, array or Series of the ids, to predict for; for links, of sources. By default, all.
        top: How many links to suggest for each source. By default, 10.
        pairs: In place of suggestions, score these links: a table or its file, with the columns `source` and `target`;
            or a list of pairs of ids.
        all_classes: Whether to give every class's probability, even where nodes times classes exceed 50 million.
        extend: Whether the `Graph` holds only new rows, which are added to the model's own graph for this call.
        new_graph: Whether the artifact holds another graph than the one that the model learned from. No training label
            then votes. Without this, an artifact that has lost that graph is refused.
        device: `auto`, `cpu` or `cuda`.

    Returns:
        `Predictions` of classes, `ValuePredictions` or `LinkPredictions`, as the model's task is. Beyond that size,
        `LikeliestClasses`.
    """
    nodes = id_list(nodes)
    with open_model(run, artifact, new_graph, device, extend, all_classes) as model:
        _check_choice(model, nodes, top, pairs)
        task = model.design.task
        if pairs is not None:
            return task.score_pairs(model.networks, model.problem(), pairs).typed_as(model.embedded_nodes)
        rows = model.rows_of(nodes)
        table = task.predict(model.networks, model.problem(rows), rows, top or DEFAULT_LINKS)
        return table.typed_as(model.embedded_nodes)


def predicted_blocks(
    run: RunLike,
    artifact: GraphLike,
    nodes: Sequence[str],
    top: int | None,
    all_classes: bool,
    new_graph: bool,
    device: str,
) -> Iterator[Table]:
    """What `predict` gives for the same arguments, a block of nodes at a time, and with ids as text."""
    with open_model(run, artifact, new_graph, device, all_classes=all_classes) as model:
        _check_choice(model, nodes, top, None)
        rows = model.rows_of(nodes)
        yield from model.design.task.predict_blocks(model.networks, model.problem(rows), rows, top or DEFAULT_LINKS)


@checked_arguments
def explain(
    run: RunLike,
    artifact: GraphLike | None = None,
    *,
    nodes: Any = (),
    top: int | None = None,
    pairs: Any = None,
    of_class: str | int | bool | None = None,
    extend: bool = False,
    new_graph: bool = False,
    device: str = "auto",
) -> Explanations:
    """Say why a saved model predicts what it does: each path's contribution, and the evidence behind it.

    Args:
        run: As for `predict`.
        artifact: As for `predict`.
        nodes: The ids of the nodes to explain; for links, of the sources. By default, all.
        top: How many suggested links to explain for each source. By default, 10.
        pairs: In place of suggestions, explain the scores of these links, given as for `predict`.
        of_class: The class whose probability to explain. By default, each node's predicted one.
        extend: As for `predict`.
        new_graph: As for `predict`.
        device: `auto`, `cpu` or `cuda`.

    Returns:
        An explanation of each node or link.
    """
    nodes = id_list(nodes)
    with open_model(run, artifact, new_graph, device, extend) as model:
        _check_choice(model, nodes, top, pairs)
        task = model.design.task
        of_class = None if of_class is None else _class_name(of_class, model)
        id_types = tuple(own.id_type for own in model.embedded_nodes)
        if pairs is not None:
            return Explanations(task.explain_pairs(model.networks, model.problem(), pairs), id_types)
        rows = model.rows_of(nodes)
        limits.check_limit("The number of nodes to explain", len(rows), limits.EXPLAINED, "Name some with --node.")
        found = task.explain(model.networks, model.problem(rows), rows, top or DEFAULT_LINKS, of_class)
        return Explanations(found, id_types, task.label_type(model.embedded_nodes[0]))


def _class_name(given: str | int | bool, model: OpenModel) -> str:
    """The name of the class that a caller has `given`, perhaps as the number or boolean that it came in as."""
    labels = model.artifact.graph.labels
    spellings = spellings_of(given)
    return next((name for name in spellings if labels and name in labels.classes), spellings[0])


def _check_choice(model: OpenModel, nodes: Sequence[str], top: int | None, pairs: Any) -> None:
    """Refuse `nodes`, `top` and `pairs` that contradict each other, or mean nothing to `model`."""
    if top is not None and top < 1:
        raise LspiError(f"Ask for at least 1 link, not {top}.")
    if pairs is not None and (top is not None or len(nodes)):
        raise LspiError("Give either pairs (--pairs), or nodes and top (--node, --top).")
    for name, value in (("top", top), ("pairs", pairs)):
        if value is not None and not model.design.task.ranks:
            raise LspiError(f"This model suggests no links, so it does not use {name} (--{name}). Leave it out.")
