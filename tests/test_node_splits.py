"""A generated split follows the nodes' ids, and gives every class to every part."""

import numpy as np
import pytest

from lspi_prep import from_frames


def parts_of(labels, seed=0, given=None, **keys):
    """The ids in the training, validation and test part, for a mapping of ids to labels."""
    frame = {"id": list(labels), "y": list(labels.values()), "shop": ["s"] * len(labels)}
    if given:
        frame["part"] = [given[node] for node in labels]
        keys["split"] = "part"
    graph = from_frames(
        target="user",
        nodes={"user": {"frame": frame, "id": "id", "label": "y", **keys}},
        edges=[{"source": {"type": "user"}, "target": {"type": "shop", "column": "shop"}}],
        seed=seed,
    )
    return [{graph.nodes["user"].node_id(row) for row in rows} for rows in graph.labels.split]


def shuffled(labels):
    return {node: labels[node] for node in np.random.default_rng(0).permutation(list(labels)).tolist()}


def test_a_node_keeps_its_part_as_the_table_grows_and_is_shuffled():
    labels = {f"u{i}": "abc"[i % 3] for i in range(5000)}
    before, after = parts_of(dict(list(labels.items())[:3000])), parts_of(shuffled(labels))
    assert all(old < new for old, new in zip(before, after, strict=True))
    assert [len(part) / 5000 for part in after] == pytest.approx([0.6, 0.2, 0.2], abs=0.02)
    assert parts_of(labels, seed=1) != after


def test_a_corrected_label_moves_no_node():
    labels = {f"u{i}": "ab"[i % 2] for i in range(300)}
    assert parts_of(labels) == parts_of(labels | {"u0": "b", "u7": "a"})


def test_the_validation_fifth_of_a_given_split_follows_ids():
    labels = {f"u{i}": "ab"[i % 2] for i in range(4000)}
    given = {node: "test" if i % 5 == 0 else "train" for i, node in enumerate(labels)}
    before, after = parts_of(dict(list(labels.items())[:900]), given=given), parts_of(shuffled(labels), given=given)
    assert all(old < new for old, new in zip(before, after, strict=True))
    assert len(after[1]) / 3200 == pytest.approx(0.2, abs=0.02)


@pytest.mark.parametrize("size", [1, 2, 3, 4, 7])
@pytest.mark.parametrize("common", ["", "|common"])
def test_rare_classes_reach_every_part_that_they_can(size, common):
    labels = {f"u{c}-{i}": f"c{c}{common}" for c in range(200) for i in range(size)}
    labels |= {f"v{i}": "common" for i in range(50)}
    parts = parts_of(labels, separator="|")
    reached = [len({labels[node] for node in part} - {"common"}) for part in parts]
    assert reached == [200, 200 if size >= 3 else 0, 200 if size >= 2 else 0]
    assert parts == parts_of(shuffled(labels), separator="|")


def test_a_growing_rare_class_turns_no_training_node_into_a_test_node():
    trained = set()
    for size in range(5, 15):
        train, _, test = parts_of({f"u{c}-{i}": f"c{c}" for c in range(50) for i in range(size)})
        assert not trained & test
        trained |= train
