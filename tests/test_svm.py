"""The SVM and the F1 scores of the paper's protocol, against scikit-learn's."""

import numpy as np
import pytest
from sklearn.metrics import f1_score
from sklearn.svm import LinearSVC

from lspi_model.tasks.classes import svm
from lspi_model.tasks.classes.scores import f1_scores


def blobs(seed, classes, width, separation, scale):
    rng = np.random.default_rng(seed)
    truth = 2 * rng.integers(classes, size=600)  # with gaps between the class numbers
    embeddings = separation * rng.standard_normal((2 * classes, width))[truth] + rng.standard_normal((600, width))
    return (scale * embeddings).astype(np.float32), truth


@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize(("width", "separation", "scale"), [(8, 0.3, 1), (8, 3, 10), (64, 1, 0.01), (150, 0.2, 1)])
def test_the_svm_decides_as_a_converged_linear_svc(classes, width, separation, scale):
    for seed in range(3):
        embeddings, truth = blobs(seed, classes, width, separation, scale)
        oracle = LinearSVC(dual=False, tol=1e-12, max_iter=10_000).fit(embeddings[:120], truth[:120])
        predicted = svm.svm_predictions(embeddings[:120], truth[:120], embeddings[120:])
        assert np.array_equal(predicted, oracle.predict(embeddings[120:]))


def test_the_svm_takes_one_class_equal_rows_and_any_width(monkeypatch):
    embeddings, truth = blobs(0, 3, 8, 3, 1)
    assert svm.svm_predictions(embeddings[:5], np.full(5, 7), embeddings[5:8]).tolist() == [7, 7, 7]
    assert svm.svm_predictions(np.ones((5, 4)), np.array([0, 1, 1, 1, 2]), np.ones((2, 4))).tolist() == [1, 1]
    assert np.mean(svm.svm_predictions(1e9 * embeddings[:6], truth[:6], 1e9 * embeddings[:6]) == truth[:6]) == 1
    monkeypatch.setattr(svm, "WIDEST", 4)
    assert np.array_equal(svm.svm_predictions(embeddings[:100], truth[:100], embeddings[100:]), truth[100:])


@pytest.mark.parametrize("seed", range(10))
def test_f1_scores_are_scikit_learns(seed):
    truth, predicted = np.random.default_rng(seed).integers(12, size=(2, 15))
    expected = {f"{mean}_f1": f1_score(truth, predicted, average=mean) for mean in ("macro", "micro")}
    assert f1_scores(truth, predicted) == pytest.approx(expected)
