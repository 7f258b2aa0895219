"""Whether an explanation's leading path is the one that matters, on the two-class jobs in `LSPI_TASKS_DIR`.

A path is removed by giving each node that path's inputs of another node, drawn at random.
"""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch

import lspi_model
import lspi_prep
from lspi_model.inputs.views import OWN_VIEW, Inputs
from lspi_model.runs.opening import open_model

NODES = 300
DRAWS = 20
JOBS = ("badges", "tolokers", "churn")


def without(inputs: Inputs, name: str, others: np.ndarray) -> Inputs:
    """`inputs` in which the view `name` has, for each node, what it had for that node's one of `others`."""
    blocks = [(view, block[others] if view == name else block) for view, block in inputs.tree_table.blocks]
    return inputs._replace(
        features=inputs.features[others] if name == OWN_VIEW else inputs.features,
        paths={view: matrix[others] if view == name else matrix for view, matrix in inputs.paths.items()},
        summaries={view: cells[others] if view == name else cells for view, cells in inputs.summaries.items()},
        mixes={view: cells[others] if view == name else cells for view, cells in inputs.mixes.items()},
        tree_table=inputs.tree_table._replace(blocks=blocks),
    )


def moves_by_rank(job: str, folder: Path) -> np.ndarray:
    """How far removing each path moves some nodes' log-odds, as (nodes, paths), with the leading path first."""
    artifact, saved, rng = folder / f"{job}.h5", folder / job, np.random.default_rng(0)
    graph = lspi_prep.load_graph(Path(os.environ["LSPI_TASKS_DIR"], job))
    lspi_prep.build(graph, artifact)
    lspi_model.train(artifact, saved)
    nodes = graph.nodes[graph.target]
    rows = np.sort(rng.choice(graph.task.split.val, NODES, replace=False))
    explanations = lspi_model.explain(saved, artifact, nodes=list(map(nodes.node_id, rows.tolist())), of_class="1")
    with open_model(saved, artifact, False, "cpu") as model, torch.no_grad():
        (network,), problem = model.networks, model.problem()
        names = [view.name for view in model.design.inputs[0].views]

        def log_odds(inputs: Inputs) -> np.ndarray:
            outputs = network.head.predict(network.embeddings([inputs]), inputs, rows)[1].numpy()
            return outputs[:, 1] - outputs[:, 0]

        whole, moves = log_odds(problem.inputs[0]), []
        for name in names:
            removed = [log_odds(without(problem.inputs[0], name, rng.permutation(nodes.count))) for _ in range(DRAWS)]
            moves.append(np.abs(np.mean(removed, axis=0) - whole))
    ranked = np.array([[names.index(part.path) for part in one.parts] for one in explanations])
    return np.take_along_axis(np.array(moves).T, ranked, axis=1)


def run(folder: Path) -> Iterator[dict[str, str]]:
    for job in JOBS:
        moves = moves_by_rank(job, folder)
        yield {
            "Job": job,
            "Paths": str(moves.shape[1]),
            "Without the leading path": f"{moves[:, 0].mean():.2f}",
            "Without the second": f"{moves[:, 1].mean():.2f}" if moves.shape[1] > 1 else "-",
            "Nodes that the leading path moves most": f"{(moves.argmax(axis=1) == 0).mean():.1%}",
        }
