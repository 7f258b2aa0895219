"""From any artifact to the inputs that a model's spec declares."""

from functools import partial

import numpy as np
import scipy.sparse as sp

from lspi_prep.artifact.reader import Artifact
from lspi_prep.errors import LspiError, naming
from lspi_prep.graph import Features, Graph, spell_relation
from lspi_prep.graph.columns import join_features
from lspi_prep.paths.syntax import MetaPath
from lspi_prep.summaries.votes import label_votes

from ..settings import MODELS, TrainSettings
from .features import cheapest_layout, check_features, fitting_rows, node_features
from .labels import KnownLabels, Voters
from .scope import Focus, Scope, gather_scope
from .tree_table import MIX_COLUMNS, TreeTable, own_columns
from .views import OWN_VIEW, Inputs, InputSpec, View
from .weights import edge_weights, restore_lengths

_REMEDY = "Rebuild it with --like and the artifact that the model was trained on."


def load_inputs(
    artifact: Artifact, spec: InputSpec, known: KnownLabels | None, settings: TrainSettings, focus: Focus | None = None
) -> Inputs:
    """Read one node type's inputs, with every column meaning what it did in training.

    Args:
        artifact: An open artifact that has the spec's node type.
        spec: What the model sees.
        known: The labels that vote, if any.
        settings: The model's settings.
        focus: Read only what the predictions for these nodes need. None reads all nodes.

    Raises:
        LspiError: The artifact does not fit the model. The message says why.
    """
    graph = artifact.graph
    nodes = graph.nodes[spec.node_type]
    with naming(f"{artifact.path} does not fit the model"):
        check_features(nodes, spec)
        scope, paths = gather_scope(focus, partial(_read_paths, artifact, spec, settings))
        features = node_features(graph, spec, scope.nodes)
        summaries, mixes, blocks = _read_summaries(artifact, spec, settings, scope)
    rows = np.arange(nodes.count) if scope.nodes is None else scope.nodes
    voters = None if known is None else known.voters(nodes)
    labels = None if voters is None else voters.label_matrix(rows)
    table = _tree_table(graph, spec, features, blocks, voters, scope) if settings.trees else None
    features = cheapest_layout(spec.scaling.apply(features) if spec.scaling else features)
    if settings.restore_lengths and paths:
        restore_lengths(list(paths.values()), features)
    earlier = fitting_rows(graph, spec.node_type)
    if scope.nodes is not None:
        earlier = np.flatnonzero(np.bincount(earlier, minlength=nodes.count)[scope.nodes])
    return Inputs(features, paths, summaries, labels, table, earlier, mixes, scope.nodes, scope.asked)


def _read_paths(
    artifact: Artifact, spec: InputSpec, settings: TrainSettings, rows: np.ndarray | None
) -> dict[str, sp.csr_array]:
    """By view name, the (rows, nodes) weights with which the ascending `rows`, or all, gather."""
    return {
        view.name: edge_weights(artifact, _selected_path(artifact, view, spec), view.top_t, settings.weighting, rows)
        for view in spec.path_views
    }


def _read_summaries(
    artifact: Artifact, spec: InputSpec, settings: TrainSettings, scope: Scope
) -> tuple[dict[str, Features], dict[str, Features], list[tuple[str, Features]]]:
    """Each view's summaries and any separate mix as the network takes them, and both as the blocks of a `TreeTable`."""
    names = {path.steps: name for name, path in artifact.summary_paths.items()}
    mixes = sum(1 for view in spec.views if view.summaries and view.summaries.mix_names)
    scaled, scaled_mixes = {}, {}
    blocks: list[tuple[str, Features]] = []
    for view in spec.views:
        if view.summaries is None:
            continue
        if view.steps not in names:
            raise LspiError(f"it lacks the meta-path {view.name} ({_spelled(view)}) among its summaries. {_REMEDY}")
        values, mix = view.summaries.select(artifact.summary_arrays(names[view.steps], scope.embedded))
        if MODELS[settings.model].encoder:
            dense, sparse = view.summaries.scaled(values, mix)
            if spec.mixes_apart or not view.summaries.mix_names:
                scaled[view.name], scaled_mixes[view.name] = dense, cheapest_layout(sparse)
            else:
                scaled[view.name] = cheapest_layout(join_features([dense, sparse]))
        if settings.trees:
            blocks += [(view.name, values), (view.name, mix[:, : MIX_COLUMNS // max(mixes, 1)])]
    spread = partial(scope.spread, rows=scope.embedded)
    return (
        {name: spread(block) for name, block in scaled.items()},
        {name: spread(block) for name, block in scaled_mixes.items()},
        [(name, spread(block)) for name, block in blocks],
    )


def _tree_table(
    graph: Graph,
    spec: InputSpec,
    features: Features,
    blocks: list[tuple[str, Features]],
    voters: Voters | None,
    scope: Scope,
) -> TreeTable:
    """The summaries' `blocks`, with the nodes' own columns and the votes along each whole path."""
    nodes = graph.nodes[spec.node_type]
    columns, times = nodes.columns, nodes.times
    if scope.nodes is not None:
        columns, times = tuple(column.take(scope.nodes) for column in columns), times[scope.nodes]
    if spec.tree_features:
        blocks = [(OWN_VIEW, own_columns(columns, features, spec.encoding, spec.tree_features)), *blocks]
    for view in spec.views:
        if view.labels and voters is not None:
            path = MetaPath(view.name, view.steps)
            targets = voters.standardised()
            votes = label_votes(graph, path, voters.rows, targets, starts=scope.asked, hashes=voters.hashes)
            blocks.append((view.name, scope.spread(votes, scope.asked)))
    return TreeTable(blocks, times)


def _selected_path(artifact: Artifact, view: View, spec: InputSpec) -> str:
    """The artifact's name for the path with the view's steps, once it is known to hold the same neighbours."""
    path = next((path for path in artifact.paths.values() if path.path.steps == view.steps), None)
    if path is None:
        names = ", ".join(needed.name for needed in spec.path_views)
        raise LspiError(f"it lacks the meta-path {view.name} ({_spelled(view)}); the model needs {names}. {_REMEDY}")
    if view.top_t is None and not np.array_equal(path.kept, path.degrees):
        raise LspiError(f"{view.name} kept every neighbour in training, but here it is cut to {path.top_t}. {_REMEDY}")
    return path.name


def _spelled(view: View) -> str:
    return " then ".join(map(spell_relation, view.relations))
