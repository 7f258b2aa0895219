"""Small graphs, dense oracles, and ways to run the commands."""

import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.sparse as sp
import torch
from click.testing import CliRunner

import lspi_prep
from lspi_prep.paths.syntax import parse_metapath

ROOT = Path(__file__).parents[1]
DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")),
]
WRITES = ("paper", "by", "author")
ABOUT = ("paper", "about", "subject")
G0_EDGES = ([0, 1, 1, 2], [0, 0, 1, 1])


def g0(edges=G0_EDGES, features=None, **more):
    return lspi_prep.from_arrays({WRITES: edges}, target="paper", features={"paper": features}, **more)


def one_subject(papers):
    return lspi_prep.from_arrays({ABOUT: (np.arange(papers), np.zeros(papers, int))}, target="paper")


def built(graph, out="built.h5", **settings):
    lspi_prep.build(graph, out, **settings)
    return lspi_prep.open_artifact(out)


def rows_of(matrix):
    return [part.tolist() for part in np.split(matrix.indices, matrix.indptr[1:-1])]


def dense(matrix):
    return np.asarray(matrix.toarray() if sp.issparse(matrix) else matrix, np.float64)


def oracle(graph, name):
    """Which pairs are neighbours, their transit probabilities (Eq. 6) and their scores (Eq. 9), in float64."""
    path = parse_metapath(graph, name)
    reach = transit = None
    for step in path.steps:
        weights = dense(graph.relation(step.key).matrix)
        weights = weights.T if step.backwards else weights
        totals = weights.sum(axis=1, keepdims=True)
        hop, edges = weights / np.where(totals > 0, totals, 1), (weights > 0).astype(np.float32)
        transit = hop if transit is None else transit @ hop
        reach = edges if reach is None else np.minimum(reach @ edges, 1)
    if graph.nodes[path.node_type].features is None:
        return reach > 0, transit, transit
    features = dense(graph.nodes[path.node_type].features)
    lengths = np.linalg.norm(features, axis=1, keepdims=True)
    unit = features / np.where(lengths > 0, lengths, 1)
    return reach > 0, transit, transit * (np.clip(unit @ unit.T, -1, 1) + 1e-8)


def assert_exact(kept, truth, top_t):
    """Each row holds its best min(T, degree) neighbours, in order, up to float32 rounding."""
    reach, transit, scores = truth
    counts = np.minimum(reach.sum(axis=1), top_t)
    np.testing.assert_array_equal(np.diff(kept.indptr), counts)
    owners = np.repeat(np.arange(len(counts)), counts)
    slack = 3e-6 * transit + 1e-37
    assert reach[owners, kept.indices].all()
    assert (np.abs(kept.data - scores[owners, kept.indices]) <= slack[owners, kept.indices]).all()
    np.testing.assert_array_equal(np.lexsort((kept.indices, -kept.data, owners)), np.arange(len(owners)))
    dropped = reach.copy()
    dropped[owners, kept.indices] = False
    assert dropped.sum() == reach.sum() - len(owners)
    worst = np.full(len(counts), np.inf)
    worst[counts > 0] = kept.data[kept.indptr[1:][counts > 0] - 1]
    assert not (dropped & (scores - slack > worst[:, None])).any()


def contents(path, group="/"):
    """Every dataset of an HDF5 file or of one of its groups."""
    found = {}
    with h5py.File(path) as file:
        file[group].visititems(
            lambda name, item: found.update({name: item[...].tobytes()}) if isinstance(item, h5py.Dataset) else None
        )
    return found


def run(command, *args, fails=False):
    """Run a command in this process, and check that it succeeds, or fails without a traceback."""
    main = __import__(f"lspi_cli.{command}", fromlist=["main"]).main
    result = CliRunner().invoke(main, list(map(str, args)), catch_exceptions=False)
    assert (result.exit_code != 0) == fails, result.output
    return result


def program(name):
    return str(Path(sys.executable).with_name(name))


def python(code, **options):
    command = [sys.executable, "-W", "error", "-c", code]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()
