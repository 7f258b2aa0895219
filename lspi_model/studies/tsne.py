"""Test nodes' embeddings in two dimensions (the paper's Figure 5)."""

import numpy as np

from lspi_prep import Graph
from lspi_prep.records import Record

MIN_NODES = 10
MAX_NODES = 1500


class Projection(Record, frozen=True):
    """Two t-SNE coordinates in `points`, and a name in `classes`, for each of a sample of the test nodes."""

    points: list[tuple[float, float]]
    classes: list[str]


def can_project(graph: Graph) -> bool:
    """Whether `graph` has enough test nodes with classes for a t-SNE."""
    rows, _ = graph.task.named_test_nodes()
    return len(rows) >= MIN_NODES


def project(graph: Graph, embeddings: np.ndarray) -> Projection:
    """The t-SNE of a sample of the test nodes of `graph`, from the target type's (nodes, width) `embeddings`."""
    from sklearn.manifold import TSNE

    rows, classes = graph.task.named_test_nodes()
    sample = np.random.default_rng(0).permutation(len(rows))[:MAX_NODES]
    tsne = TSNE(perplexity=min(30, len(sample) / 4), init="random", random_state=0, max_iter=500)
    points = tsne.fit_transform(embeddings[rows[sample]]).astype(float).round(2)
    return Projection(points.tolist(), [classes[place] for place in sample])
