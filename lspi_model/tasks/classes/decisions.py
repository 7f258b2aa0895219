"""From calibrated probabilities to decisions, by thresholds that favour Macro-F1.

Thresholds maximise the F1 that the probabilities themselves expect. With the few validation nodes that a rare class
has, that is far steadier than maximising the F1 on their labels.
"""

import numpy as np
from torch import Tensor

from lspi_prep.tasks import Labels

EXPONENTS = np.linspace(0, 1, 21)
"""With one label per node, a class's threshold is in proportion to its share raised to one of these."""


def to_probabilities(logits: Tensor, multilabel: bool) -> np.ndarray:
    """The probabilities of (nodes, classes) `logits`: each on its own if `multilabel`, else adding up to 1."""
    return (logits.sigmoid() if multilabel else logits.softmax(1)).cpu().numpy()


def decide(probabilities: np.ndarray, thresholds: np.ndarray, multilabel: bool) -> np.ndarray:
    """Decide the classes of some nodes.

    Args:
        probabilities: (nodes, classes) array.
        thresholds: (classes,) positive numbers.
        multilabel: Whether each class is decided on its own.

    Returns:
        If `multilabel`, the (nodes, classes) mask of probabilities that reach their threshold. Else each node's class
        with the greatest ratio of probability to threshold.
    """
    return probabilities >= thresholds if multilabel else (probabilities / thresholds).argmax(axis=1)


def even_thresholds(classes: int, multilabel: bool) -> np.ndarray:
    """The (classes,) thresholds that favour no class: 0.5 each if `multilabel`, else equal ones that add up to 1."""
    return np.full(classes, 0.5 if multilabel else 1 / classes, np.float32)


def choose_thresholds(probabilities: np.ndarray, multilabel: bool) -> np.ndarray:
    """The (classes,) thresholds with the best expected Macro-F1 for the (nodes, classes) calibrated `probabilities`.

    Unless `multilabel`, they add up to 1, so that with two classes each is that class's plain threshold.
    """
    if multilabel:
        return np.array([_best_threshold(column) for column in probabilities.T], np.float32)
    shares = np.maximum(probabilities.mean(axis=0), 1e-6)
    candidates = [shares**exponent / (shares**exponent).sum() for exponent in EXPONENTS]
    return max(candidates, key=lambda thresholds: _expected_macro_f1(probabilities, thresholds)).astype(np.float32)


def prior_correction(labels: Labels, probabilities: np.ndarray) -> np.ndarray:
    """What to add to each class's logit, so that its mean probability is its share of all known labels.

    Calibration gives a class its share of the validation nodes, which for a rare class is mostly chance. Where that
    share differs from the training nodes' by more than chance, as after a drift, it stands.

    Args:
        labels: The labels and the split.
        probabilities: (validation nodes, classes) calibrated probabilities.
    """
    train, val, _ = labels.split
    in_train, in_val = (labels.indicators(rows).sum(axis=0, dtype=np.float64) for rows in (train, val))
    pooled = (in_train + in_val + 0.5) / (len(train) + len(val) + 1)
    standard_error = np.sqrt(pooled * (1 - pooled) * (1 / len(train) + 1 / len(val)))
    alike = np.abs(in_train / len(train) - in_val / len(val)) <= 3 * standard_error
    predicted = probabilities.mean(axis=0, dtype=np.float64).clip(1e-9, 1 - 1e-9)
    ratio = pooled / predicted
    if labels.multilabel:
        ratio *= (1 - predicted) / (1 - pooled)
    return np.where(alike, np.log(ratio), 0)


def _best_threshold(probabilities: np.ndarray) -> float:
    """Half the best expected F1, which is where it is reached (Lipton, Elkan and Naryanaswamy, 2014)."""
    hits = np.cumsum(np.sort(probabilities)[::-1], dtype=np.float64)
    expected_f1 = 2 * hits / (np.arange(1, len(hits) + 1) + hits[-1])
    return max(float(expected_f1.max()) / 2, 1e-6)


def _expected_macro_f1(probabilities: np.ndarray, thresholds: np.ndarray) -> float:
    predicted, classes = decide(probabilities, thresholds, multilabel=False), len(thresholds)
    hits = np.bincount(predicted, probabilities[np.arange(len(predicted)), predicted], classes)
    return float(np.mean(2 * hits / (np.bincount(predicted, minlength=classes) + probabilities.sum(axis=0) + 1e-12)))
