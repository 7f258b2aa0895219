"""Explain predicted classes and values: split the seeds' outputs among the paths, and those among their inputs."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple, cast

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor

from ..inputs.tree_table import TreeTable
from ..inputs.views import Inputs, InputSpec
from ..models.encoder import InputEffects
from ..models.network import Network
from ..tasks.base import Problem
from ..tasks.nodes.embeddings import needed_embeddings
from ..tasks.nodes.head import NodeHead
from ..tasks.nodes.parts import NetworkParts, network_parts
from ..tasks.nodes.task import NodeTask
from .evidence import NodeEvidence
from .records import NodeExplanation
from .rows import row_entries

_CELLS_AT_ONCE = 4_000_000
"""So many of the trees' contributions, for nodes times outputs times columns, are held at a time."""
_POINTS, _WEIGHTS = map(torch.from_numpy, np.polynomial.legendre.leggauss(64))
"""Gauss-Legendre quadrature on the range from -1 to 1."""


class _Seed(NamedTuple):
    """One seed's outputs for some nodes, taken apart.

    Attributes:
        network: The trained network.
        embeddings: As `NodeHead.evidence` takes them.
        outputs: (nodes, outputs) float64.
        by_view: (nodes, views, outputs) float64, each view's departure from what it gives a typical node.
        parts: What the network adds.
        tree_columns: (nodes, outputs, columns), what each of the trees' columns adds; None without trees.
    """

    network: Network
    embeddings: Sequence[Tensor]
    outputs: Tensor
    by_view: Tensor
    parts: NetworkParts
    tree_columns: np.ndarray | None


def explain_nodes(
    task: NodeTask,
    networks: Sequence[Network],
    problem: Problem,
    rows: np.ndarray,
    of_class: str | None,
) -> list[NodeExplanation]:
    """Explain the seeds' mean prediction.

    Args:
        task: What they predict.
        networks: The trained seeds.
        problem: The artifact and its inputs.
        rows: The target nodes to explain.
        of_class: The class to explain, or None for each node's predicted one.

    Returns:
        An explanation for each of `rows`.
    """
    inputs, spec = problem.inputs[0], networks[0].design.inputs[0]
    evidence, nodes = NodeEvidence(task, spec, problem), problem.graph.nodes[spec.node_type]
    heads = [cast(NodeHead, network.head) for network in networks]
    columns = 1 if inputs.tree_table is None else max(len(inputs.tree_table.column_views), 1)
    distinct, found = np.unique(rows), {}
    size = max(_CELLS_AT_ONCE // (columns * task.outputs * len(networks)), 1)
    for block in np.array_split(distinct, -(-len(distinct) // size)):
        places = inputs.places_of(block)
        seeds = [_take_apart(network, inputs, places) for network in networks]
        for number, (row, place) in enumerate(zip(block.tolist(), places.tolist(), strict=True)):
            outputs = torch.stack([seed.outputs[number] for seed in seeds])
            by_view = torch.stack([seed.by_view[number] for seed in seeds])
            prediction, explained = task.outcome(outputs, heads, of_class)
            slopes = _mean_slopes(task, outputs - by_view.sum(1), outputs, explained)
            contributions = (by_view * slopes[:, None]).sum((0, 2)).tolist()
            effects: dict[str, list[InputEffects]] = defaultdict(list)
            for seed, own_slopes in zip(seeds, slopes, strict=True):
                for one in _input_effects(seed, inputs, number, place, own_slopes):
                    effects[one.view].append(one)
            parts = [
                evidence.part(view, contribution, effects[view.name], row, explained)
                for view, contribution in zip(spec.views, contributions, strict=True)
            ]
            output = task.on_scale(outputs, explained).item()
            explained_class = task.class_named(explained)
            found[row] = NodeExplanation(
                id=nodes.node_id(row),
                prediction=prediction,
                explained_class=explained_class,
                probability=None if explained_class is None else float(expit(output)),
                scale="value" if explained_class is None else "log-odds",
                base=output - sum(contributions),
                output=output,
                parts=tuple(sorted(parts, key=lambda part: -abs(part.contribution))),
            )
    return [found[row] for row in rows.tolist()]


def _take_apart(network: Network, inputs: Inputs, places: np.ndarray) -> _Seed:
    head, names = cast(NodeHead, network.head), [view.name for view in network.design.inputs[0].views]
    embeddings = needed_embeddings(network, inputs, places)
    parts = network_parts(network, inputs, embeddings, places)
    by_view, tree_columns = (parts.by_view - head.usual_parts).cpu().double(), None
    if head.trees.ensembles and inputs.tree_table:
        table, column_views = inputs.tree_table.take(places), inputs.tree_table.column_views
        tree_columns = np.empty((len(places), len(head.offsets), table.shape[1]))
        for trees, own in head.trees_for(inputs.tree_table.times[places]):
            tree_columns[own] = (head.blend_weights[0] * head.tree_share).item() * trees.contributions(table[own])
        by_view += torch.from_numpy(tree_columns @ (column_views[:, None] == np.array(names))).transpose(1, 2)
    outputs = head.predict(embeddings, inputs, places)[1].cpu().double()
    return _Seed(network, embeddings, outputs, by_view, parts, tree_columns)


def _mean_slopes(task: NodeTask, base: Tensor, outputs: Tensor, explained: int) -> Tensor:
    """The mean gradient of the explained scale, on the line from the (seeds, outputs) `base` to the `outputs`.

    Its products with the parts of that way add up to the change of the scale (Aumann and Shapley, 1974).
    """
    on_the_way = torch.lerp(base, outputs, (_POINTS[:, None, None] + 1) / 2).requires_grad_()
    with torch.enable_grad():
        (gradients,) = torch.autograd.grad(task.on_scale(on_the_way, explained) @ _WEIGHTS / 2, on_the_way)
    return gradients.sum(0)


def _input_effects(seed: _Seed, inputs: Inputs, number: int, place: int, slopes: Tensor) -> Iterator[InputEffects]:
    """What single inputs add for node `number` of `seed`, at `place` in `inputs`, under the (outputs,) `slopes`."""
    head, spec = cast(NodeHead, seed.network.head), seed.network.design.inputs[0]
    slopes_here = slopes.to(head.offsets)
    direction = slopes_here @ head.linear.weight
    for encoder in seed.network.encoders:
        weights = encoder.attention.factors * seed.parts.own_factors[number]
        yield from encoder.input_effects(inputs, place, weights[:, None] * direction)
    smoothing = head.network_factor * head.blend_weights[1].item() / max(len(inputs.paths), 1)
    if smoothing and inputs.labels is not None:
        usual = (head.usual_parts.sum(0) @ slopes_here).item() / head.network_factor
        for name, matrix in inputs.paths.items():
            neighbors, gathered = row_entries(matrix, place)
            if gathered.sum() > 0:
                departures = (seed.embeddings[0][neighbors] @ direction).cpu().numpy() - usual
                shares = gathered * (neighbors != place) / gathered.sum()
                yield InputEffects(name, "neighbors", neighbors, smoothing * shares * departures)
    for view, votes in zip(spec.views, (seed.parts.of_votes[number] @ slopes_here).tolist(), strict=True):
        if votes:
            yield InputEffects(view.name, "votes", np.zeros(1, int), np.array([votes]))
    if seed.tree_columns is not None and inputs.tree_table:
        effects = slopes.numpy() @ seed.tree_columns[number]
        yield from _by_block(spec, inputs.tree_table, effects)


def _by_block(spec: InputSpec, table: TreeTable, effects: np.ndarray) -> Iterator[InputEffects]:
    """The (columns,) `effects` in the trees' `table`. A path's blocks are its summaries, its mix, and its votes."""
    column_views = table.column_views
    for view in spec.views:
        own = effects[column_views == view.name]
        if not view.steps:
            yield InputEffects(view.name, "features", np.array(spec.tree_features, int), own)
            continue
        widths = [block.shape[1] for name, block in table.blocks if name == view.name]
        summaries = sum(widths[:2]) if view.summaries else 0
        yield InputEffects(view.name, "summaries", np.arange(summaries), own[:summaries])
        yield InputEffects(view.name, "votes", np.arange(len(own) - summaries), own[summaries:])
