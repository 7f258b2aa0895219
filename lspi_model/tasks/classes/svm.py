"""The linear SVM of scikit-learn's `LinearSVC(dual=False)`, solved exactly by Newton's method.

Each class is set against the others. With signs `y` and a constant 1 appended to each row `x`, its weights minimise
`|w|^2 / 2 + sum(max(1 - y w.x, 0)^2)`. That is a ridge regression on the rows within the margin, so the minimum is
reached once a step leaves those rows the same (Keerthi and DeCoste, 2005). On narrow embeddings, this takes a fraction
of the time of liblinear's conjugate gradients.
"""

import numpy as np
from scipy.linalg.lapack import dposv
from sklearn.svm import LinearSVC

WIDEST = 1024
"""A step's cost grows with the cube of the width, so wider embeddings are left to `LinearSVC`."""
MOST_STEPS = 100
SMALLEST_STEP = 1e-6


def svm_predictions(seen: np.ndarray, truth: np.ndarray, unseen: np.ndarray) -> np.ndarray:
    """Fit the SVM to some nodes, and classify others.

    Args:
        seen: (nodes, width) embeddings to learn from.
        truth: (nodes,) their class numbers.
        unseen: (others, width) embeddings to classify.

    Returns:
        (others,) class numbers.
    """
    classes = np.unique(truth)
    if len(classes) == 1:
        return np.full(len(unseen), classes[0])
    if seen.shape[1] > WIDEST:
        # The primal solver is deterministic, but without a seed it would draw one from NumPy's global state.
        return LinearSVC(dual=False, random_state=0).fit(seen, truth).predict(unseen)
    rows = np.hstack([seen, np.ones((len(seen), 1))])
    hessian = rows.T @ rows + np.eye(rows.shape[1]) / 2
    weights = np.array([_fit_class(rows, np.where(truth == number, 1.0, -1.0), hessian) for number in classes])
    return classes[(unseen @ weights[:, :-1].T + weights[:, -1]).argmax(axis=1)]


def _fit_class(rows: np.ndarray, signs: np.ndarray, hessian: np.ndarray) -> np.ndarray:
    """The weights for `rows` with these `signs`, given half the `hessian` at zero, where all are within the margin."""
    weights, slacks, within = np.zeros(rows.shape[1]), np.ones(len(rows)), np.ones(len(rows), bool)
    for _ in range(MOST_STEPS):
        step = dposv(hessian, (signs * slacks * within) @ rows - weights / 2)[1]
        gains = signs * (rows @ step)
        size, before = 1.0, _loss(weights, slacks)
        while size > SMALLEST_STEP and _loss(weights + size * step, slacks - size * gains) > before:
            size /= 2
        weights, slacks = weights + size * step, slacks - size * gains
        changed = np.flatnonzero(within != (slacks > 0))
        if size <= SMALLEST_STEP or (size == 1 and not len(changed)):
            break
        within = slacks > 0
        hessian = hessian + (rows[changed].T * np.where(within[changed], 1, -1)) @ rows[changed]
    return weights


def _loss(weights: np.ndarray, slacks: np.ndarray) -> float:
    losses = np.maximum(slacks, 0)
    return weights @ weights / 2 + losses @ losses
