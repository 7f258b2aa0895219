"""The paper's protocol for embeddings (sections 5.3 and 5.4): a linear SVM and K-means on the test nodes."""

import warnings
from collections.abc import Iterable
from functools import partial
from multiprocessing.pool import ThreadPool

import numpy as np
import torch
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score
from sklearn.model_selection import ShuffleSplit
from threadpoolctl import threadpool_limits

from lspi_prep.reporting import log

from ..base import Scores
from .scores import f1_scores
from .svm import svm_predictions

SVM_SHARES = (0.8, 0.6, 0.4, 0.2)
REPEATS = 10
FIRST_STATE = 182318
"""The authors' `random_state` for the first shuffle."""
FEWEST_NODES = 10
"""With fewer test nodes than this, embeddings are not evaluated."""
FEWEST_CELLS, MOST_CELLS = 2000, 20_000
"""The bounds on nodes times classes, in proportion to which the SVM and K-means take time."""
WHOLE_CLASSES = 3
"""Between those bounds, they take as long as all test nodes would with so many classes, which the paper's have."""
FEWEST_IN_CLASS = 10
"""A sample with fewer nodes than this for each class would say nothing."""


def affordable_nodes(nodes: int, classes: int) -> int:
    """How many of so many test `nodes` in so many `classes` the SVM and K-means take; 0 if they are skipped."""
    size = int(np.clip(WHOLE_CLASSES * nodes, FEWEST_CELLS, MOST_CELLS)) // classes
    if size >= nodes:
        return nodes
    return size if size >= FEWEST_IN_CLASS * classes else 0


def score_embeddings(embeddings: np.ndarray, truth: np.ndarray) -> Scores:
    """Fit the SVM and K-means to the test nodes, or to a sample where there are many.

    Args:
        embeddings: (nodes, width) array.
        truth: (nodes,) class numbers.

    Returns:
        `svm` by training share, `kmeans`, and the size of any `evaluation_sample`, which is 0 if both were
        skipped. Too few nodes give no scores.
    """
    classes = len(np.unique(truth))
    if len(truth) < FEWEST_NODES or classes < 2:
        return {}
    scores: dict[str, float | Scores] = {}
    size = affordable_nodes(len(truth), classes)
    if not size:
        log.debug("Skipping the SVM and K-means, which would take too long for %s classes.", f"{classes:,}")
        return {"evaluation_sample": 0}
    if len(truth) > size:
        log.debug(
            "Evaluating the SVM and K-means on a sample of %s of the %s test nodes.", f"{size:,}", f"{len(truth):,}"
        )
        sample = np.sort(np.random.default_rng(0).choice(len(truth), size, replace=False))
        embeddings, truth = embeddings[sample], truth[sample]
        scores["evaluation_sample"] = size
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes")
        # The fits are too small to share out, so each core takes whole ones. OpenMP's limit is set per thread.
        # This pool's threads are daemons, so an interrupt does not wait for the fits that are running.
        pool = ThreadPool(torch.get_num_threads(), initializer=threadpool_limits, initargs=(1, "openmp"))
        with threadpool_limits(1, "blas"), pool:
            fits = {share: pool.imap(partial(_svm, embeddings, truth, share), range(REPEATS)) for share in SVM_SHARES}
            clusterings = pool.imap(partial(_kmeans, embeddings, truth, classes), range(REPEATS))
            scores["svm"] = {str(share): _means(repeats) for share, repeats in fits.items()}
            scores["kmeans"] = _means(clusterings)
    return scores


def _svm(embeddings: np.ndarray, truth: np.ndarray, share: float, repeat: int) -> dict[str, float]:
    shuffle = ShuffleSplit(1, test_size=round(1 - share, 1), random_state=FIRST_STATE + repeat)
    seen, unseen = next(shuffle.split(truth))  # as `train_test_split` draws them
    return f1_scores(truth[unseen], svm_predictions(embeddings[seen], truth[seen], embeddings[unseen]))


def _kmeans(embeddings: np.ndarray, truth: np.ndarray, count: int, repeat: int) -> dict[str, float]:
    clusters = KMeans(count, n_init=3, random_state=repeat).fit_predict(embeddings)
    return {"nmi": normalized_mutual_info_score(truth, clusters), "ari": adjusted_rand_score(truth, clusters)}


def _means(repeats: Iterable[dict[str, float]]) -> dict[str, float]:
    repeats = list(repeats)
    return {name: float(np.mean([scores[name] for scores in repeats])) for name in repeats[0]}
