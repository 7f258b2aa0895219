"""An artifact's summaries and label votes as one table, for the user's own models."""

from typing import cast

import numpy as np
import scipy.sparse as sp

from ..arguments import checked_arguments
from ..artifact.reader import Artifact, open_artifact
from ..errors import LspiError
from ..files import PathLike
from ..settings import DEFAULT_MIX_COLUMNS
from ..tasks.node_targets import NodeTargets
from . import PathSummaries
from .table import PathFeatures
from .votes import label_votes


@checked_arguments
def path_features(file: PathLike, mix_columns: int = DEFAULT_MIX_COLUMNS) -> PathFeatures:
    """Read the summaries of an artifact, and add the training labels' votes along its closed paths.

    No node's row depends on its own label. Without times, no validation or test label is read. With them, a node's
    votes are those of all the labels that are known at its time.

    Args:
        file: The artifact.
        mix_columns: How many of the commonest features of each mix become dense columns. The rest stay sparse.

    Returns:
        The features.

    Raises:
        LspiError: The artifact has no summaries, or `mix_columns` is negative.

    Example:
        >>> import lspi_prep, tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     _ = lspi_prep.build(lspi_prep.load_dataset("demo"), f"{folder}/demo.h5", metapaths=["PAP"])
        ...     features = lspi_prep.path_features(f"{folder}/demo.h5")
        >>> features.names[0]
        'PAP: count'
    """
    if mix_columns < 0:
        raise LspiError(f"The number of mix columns must be at least 0, not {mix_columns}.")
    names: list[str] = []
    mix_names: list[str] = []
    blocks, mixes = [], []
    with open_artifact(file) as artifact:
        if not artifact.summary_paths:
            raise LspiError(
                f"{file} has no summaries. An artifact for links has none, and nor has one of lspi 0.1.0: "
                f"for that, run `lspi-prep build --graph {file}`."
            )
        for plan in artifact.summary_plans:
            summaries = artifact.summary_arrays(plan.name)
            ranks = np.array([rank for mix in plan.mixes for rank in range(len(mix.features))], np.int64)
            common, rare = np.flatnonzero(ranks < mix_columns), np.flatnonzero(ranks >= mix_columns)
            vote_names, votes = _votes(artifact, summaries)
            names += [*summaries.names, *(summaries.mix_names[column] for column in common), *vote_names]
            blocks += [summaries.values, summaries.mix[:, common].toarray(), votes]
            mix_names += [summaries.mix_names[column] for column in rare]
            mixes.append(summaries.mix[:, rare])
        ids, id_type = artifact.node_ids(artifact.target), artifact.id_type(artifact.target)
    values = np.concatenate(blocks, axis=1, out=np.empty((len(ids), len(names)), np.float32, order="F"))
    return PathFeatures(ids, names, values, mix_names, sp.hstack(mixes, format="csr"), id_type)


def _votes(artifact: Artifact, summaries: PathSummaries) -> tuple[list[str], np.ndarray]:
    """The names and the (nodes, names) votes along the path of `summaries`. There are none without labels to reach."""
    path, graph = summaries.path, artifact.graph
    training = graph.task.training_labels(graph, path.end_type)
    if training is None or graph.nodes[path.end_type].time is not None:  # votes as of a time are among the summaries
        return [], np.empty((len(summaries.values), 0), np.float32)
    task = cast(NodeTargets, graph.task)
    names = [*(f"{path.name}: vote({output})" for output in task.output_names), f"{path.name}: voters"]
    return names, label_votes(graph, path, training.rows, task.targets(training.rows), mutual=False)
