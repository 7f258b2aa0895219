"""The scores of class probabilities and decisions. scikit-learn loads only once something is scored."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from lspi_prep.tasks import Labels

from ..base import Scores
from .decisions import decide

POSITIVE_NAMES = ("1", "+1", "true", "yes")


def f1_scores(truth: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
    """The `macro_f1` and `micro_f1` of labelled nodes, given as (nodes,) classes or as (nodes, classes) masks.

    With one label per node, Macro-F1 averages over the classes that are true or predicted somewhere.
    """
    if truth.ndim == 1:  # scikit-learn's checks would take as long as the SVM's 40 fits, which are scored here
        sizes = np.bincount(np.concatenate([truth, predicted]))
        hits = np.bincount(truth[truth == predicted], minlength=len(sizes))
        f1 = 2 * hits[sizes > 0] / sizes[sizes > 0]
        return {"macro_f1": float(f1.mean()), "micro_f1": float(hits.sum() / len(truth))}
    from sklearn.metrics import f1_score

    macro, micro = (f1_score(truth, predicted, average=average, zero_division=0) for average in ("macro", "micro"))
    return {"macro_f1": float(macro), "micro_f1": float(micro)}


class Outcomes(NamedTuple):
    """What is scored of some nodes' probabilities. It means nothing for a node without a label.

    Attributes:
        decided: What `decide` gives.
        log_losses: (nodes,) each one's log loss, which with several labels is a mean over the classes.
        first_two: (nodes, 2) the probabilities of the first two classes, which are scored if there are no others.
    """

    decided: np.ndarray
    log_losses: np.ndarray
    first_two: np.ndarray

    @classmethod
    def of(cls, truth: np.ndarray, probabilities: np.ndarray, thresholds: np.ndarray) -> Self:
        """The outcomes of (nodes, classes) `probabilities` under `thresholds`, for the `truth` as `Labels` has it."""
        multilabel = truth.ndim == 2
        if multilabel:
            of_truth = np.where(truth == 1, probabilities, 1 - probabilities)
        else:
            of_truth = np.take_along_axis(probabilities, truth[:, None], axis=1)
        # scikit-learn's log_loss takes no multi-label truth, and would build a dense one-hot matrix.
        log_losses = -np.log(np.maximum(of_truth, 1e-7), dtype=np.float64).mean(axis=1)
        return cls(decide(probabilities, thresholds, multilabel), log_losses, probabilities[:, :2].copy())


def score_predictions(labels: Labels, outcomes: Outcomes) -> dict[str, Scores]:
    """The `validation` and `test` scores, and the test scores `per_class`, of all target nodes' `outcomes`."""
    scores: dict[str, Scores] = {}
    for name, rows in (("validation", labels.split.val), ("test", labels.split.test)):
        if len(rows):
            truth, predicted = labels.values[rows], outcomes.decided[rows]
            ranking = _ranking_scores(truth, outcomes.first_two[rows], labels)
            log_loss = float(outcomes.log_losses[rows].mean())
            scores[name] = {**f1_scores(truth, predicted), **ranking, "log_loss": log_loss}
            if name == "test":
                scores["per_class"] = _per_class(truth, predicted, labels.classes)
    return scores


def _ranking_scores(truth: np.ndarray, probabilities: np.ndarray, labels: Labels) -> dict[str, float]:
    """With two classes that both occur, ROC-AUC and the positive class's average precision."""
    from sklearn.metrics import average_precision_score, roc_auc_score

    if labels.multilabel or len(labels.classes) != 2 or truth.min() == truth.max():
        return {}
    positive = positive_class(labels)
    pair = (truth == positive, probabilities[:, positive])
    return {"roc_auc": float(roc_auc_score(*pair)), "average_precision": float(average_precision_score(*pair))}


def positive_class(labels: Labels) -> int:
    """Of two classes, the one whose name says so, or else the one that is rarer in training."""
    for number, name in enumerate(labels.classes):
        if name.casefold() in POSITIVE_NAMES:
            return number
    return int(labels.values[labels.split.train].mean() <= 0.5)


def _per_class(truth: np.ndarray, predicted: np.ndarray, classes: Sequence[str]) -> Scores:
    from sklearn.metrics import precision_recall_fscore_support

    columns = precision_recall_fscore_support(
        truth, predicted, labels=range(len(classes)), average=None, zero_division=0
    )
    return {
        name: {"precision": float(precision), "recall": float(recall), "f1": float(f1), "support": int(support)}
        for name, precision, recall, f1, support in zip(classes, *columns, strict=True)
    }
