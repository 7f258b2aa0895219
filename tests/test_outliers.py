"""An outlier flattens neither a table's column nor a matrix's, and rare or large values keep their signal."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

from lspi_model.inputs.scaling import fit_scaling
from lspi_prep.graph.columns import Column
from lspi_prep.graph.encoding import encode, fit_encoding

ROWS = 3000


def in_a_table(values):
    return fit_encoding([Column("x", "numeric", values)])[1][:, 0]


def in_a_matrix(values):
    matrix = values.astype(np.float32)[:, None]
    return fit_scaling(matrix, encoded=False).apply(matrix)[:, 0]


def in_a_sparse_matrix(values):
    matrix = sp.csr_array(values.astype(np.float32)[:, None])
    return fit_scaling(matrix, encoded=False).apply(matrix)[:, 0]


routes = pytest.mark.parametrize("scale", [in_a_table, in_a_matrix, in_a_sparse_matrix])


@routes
@pytest.mark.parametrize("outliers", [[999999999], [-9999] * 5, [3e38, -3e38, 1e6]])
@pytest.mark.parametrize("usual", [np.random.default_rng(0).normal(5, 1, ROWS), np.arange(ROWS) % 2.0])
def test_the_other_rows_are_scaled_as_without_the_outliers(scale, outliers, usual):
    scaled = scale(np.append(usual, outliers))
    np.testing.assert_allclose(scaled[:ROWS], scale(usual), rtol=0.05, atol=0.05)
    assert (np.abs(scaled[ROWS:]) > np.abs(scaled[:ROWS]).max()).all() and np.abs(scaled).max() < 10


@routes
def test_a_code_in_a_tenth_of_the_rows_does_not_flatten_the_rest(scale):
    values = np.append(np.random.default_rng(0).normal(size=ROWS), [999999999] * 300)
    assert scale(values)[:ROWS].std() > 0.35


def test_a_rare_flag_is_standardised_as_it_is():
    flags = (np.arange(ROWS) < 3).astype(float)
    np.testing.assert_allclose(in_a_table(flags), (flags - flags.mean()) / flags.std(), rtol=1e-5)


@routes
def test_heavy_tailed_counts_keep_their_order(scale):
    counts = np.sort(np.random.default_rng(0).zipf(1.7, ROWS)).astype(float)
    assert (np.sign(np.diff(scale(counts))) == np.sign(np.diff(counts))).all()


def test_an_outlier_in_later_rows_is_pulled_in_but_drift_is_not():
    values = np.linspace(-1, 1, 100)
    encoding, _ = fit_encoding([Column("x", "numeric", values)])
    drifted, outlier = encode([Column("x", "numeric", np.array([3, 1e300]))], encoding)[:, 0]
    assert drifted == pytest.approx(3 / values.std()) and drifted < outlier < 50


@given(st.lists(st.floats(-1e300, 1e300), min_size=20, max_size=40))
def test_any_numbers_stay_finite_and_in_order(values):
    scaled = in_a_table(np.sort(values))
    assert np.isfinite(scaled).all() and (np.diff(scaled) >= 0).all()
