"""A graph that is made with `replace` checks and normalises itself."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp

import lspi_prep
from lspi_prep import LspiError
from lspi_prep.tasks import Split


@pytest.fixture(scope="module")
def demo():
    return lspi_prep.load_dataset("demo")


def with_papers(graph, **changes):
    return replace(graph, nodes={**graph.nodes, "paper": replace(graph.nodes["paper"], **changes)})


def with_relation(graph, **changes):
    return replace(graph, relations=[replace(graph.relations[0], **changes), *graph.relations[1:]])


def with_task(graph, **changes):
    return replace(graph, task=replace(graph.task, **changes))


def links(graph):
    return lspi_prep.hold_out(graph, graph.relations[0].key)


def with_index(graph, index):
    matrix = graph.relations[0].matrix.copy()
    matrix.indices[0] = index
    return with_relation(graph, matrix=matrix)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda g: with_papers(g, features=np.ones((5, 3))), r"shape \(5, 3\), but it has 1,200 nodes"),
        (lambda g: with_papers(g, features=np.full((1200, 3), np.nan)), "must be finite"),
        (lambda g: with_papers(g, ids=["a"] * 1200), r"1,200 ids \(1 distinct\)"),
        (lambda g: with_papers(g, count=7, features=None, ids=None), "but its types need"),
        (lambda g: with_relation(g, matrix=g.relations[0].matrix[:9]), "but its types need"),
        (lambda g: with_relation(g, matrix=-g.relations[0].matrix), "has weight -1"),
        (lambda g: with_relation(g, matrix=g.relations[0].matrix * np.nan), "has weight nan"),
        (lambda g: with_relation(g, target="nobody"), "'nobody'"),
        (lambda g: with_index(g, 10**6), "malformed"),
        (lambda g: with_index(g, -1), "malformed"),
        (lambda g: replace(g, relations=g.relations * 2), "twice"),
        (lambda g: replace(g, target="papers"), "Did you mean 'paper'"),
        (lambda g: replace(g, target="author"), "The labels are int32 of shape"),
        (lambda g: with_task(g, classes=("a", "b")), "A label is 2"),
        (lambda g: with_task(g, values=g.labels.values / 2), "A label is 0.5"),
        (lambda g: with_task(g, split=Split([0, 1], [1], [2])), "more than one"),
        (lambda g: with_task(g, split=Split([0], [1], [1200])), "names node 1200"),
        (lambda g: with_task(links(g), test=np.array([[0], [10**6]])), "names node 1000000"),
        (lambda g: replace(links(g), relations=g.relations[1:]), "Unknown relation"),
    ],
)
def test_parts_that_do_not_fit_are_refused(demo, change, message):
    with pytest.raises(LspiError, match=message):
        change(demo)


def test_labels_and_features_are_normalised(demo):
    train, val, test = demo.labels.split
    split = (train[::-1].astype(np.int64), val.tolist(), np.isin(np.arange(1200), test))
    labels = with_task(demo, values=demo.labels.values.astype(float), split=split).labels
    assert labels.values.dtype == np.int32 and np.array_equal(labels.values, demo.labels.values)
    for part, expected in zip(labels.split, demo.labels.split, strict=True):
        assert part.dtype == np.int32 and np.array_equal(part, expected)
    papers = with_papers(demo, features=np.ones((3, 1200)).T, ids=np.arange(1200) + 5).nodes["paper"]
    assert papers.features.dtype == np.float32 and papers.features.flags.c_contiguous and papers.ids[0] == "5"


@pytest.mark.parametrize(("data", "expected"), [([1, 1, 1, 0], [1, 1]), ([200, 3, 200, 0], [3, 400])])
def test_a_matrix_is_sorted_and_merged_in_a_copy(demo, data, expected):
    matrix = sp.csr_matrix((np.array(data, np.uint8), [2, 0, 2, 1], [0, 4]), (1, 3))
    relation = replace(demo.relations[0], matrix=matrix)
    assert relation.matrix.indices.tolist() == [0, 2] and relation.matrix.data.tolist() == expected
    assert matrix.indices.tolist() == [2, 0, 2, 1] and matrix.data.tolist() == data
