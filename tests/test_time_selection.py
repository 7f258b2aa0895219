"""Path choice and selected neighbours for a target whose nodes have times."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from support import assert_exact, built, contents, dense, python, rows_of, run

import lspi_prep
from lspi_prep.artifact import room
from lspi_prep.graph import Graph, NodeSet, Relation
from lspi_prep.graph.columns import Column
from lspi_prep.paths import discovery, effort
from lspi_prep.paths.dated import snapshot_times
from lspi_prep.paths.effort import Efforts
from lspi_prep.paths.syntax import parse_metapath
from lspi_prep.resolving import resolve_settings
from lspi_prep.tasks import Labels
from lspi_prep.tasks.splits import Split

BY, CITES, AT = ("paper", "by", "author"), ("paper", "cites", "paper"), ("author", "at", "lab")
PAP, CITED_BY = "paper-author-paper", "paper-[~cites]-paper"


def when(times):
    return Column("time", "numeric", np.asarray(times, float))


def split_at(times, training_time):
    """Alternating labels. The rows up to `training_time` train, and the others validate."""
    rows = np.arange(len(times))
    split = Split(rows[times <= training_time], rows[times > training_time], rows[:0])
    return Labels(("a", "b"), (rows % 2).astype(np.int32), split)


def papers(times, authors, training_time, features=True):
    """Papers with these `times`, and each with its list of `authors`."""
    times = np.asarray(times, float)
    sources = [paper for paper, own in enumerate(authors) for _ in own]
    targets = [author for own in authors for author in own]
    nodes = {
        "paper": NodeSet(len(times), features=np.ones((len(times), 1)) if features else None, time=when(times)),
        "author": NodeSet(max(targets) + 1),
    }
    by = Relation.from_edges(BY, (len(times), max(targets) + 1), sources, targets)
    return Graph(nodes, (by,), "paper", split_at(times, training_time))


def series(features=True):
    return papers(np.arange(12), [[paper % 3] for paper in range(12)], 8, features)


def test_only_closed_paths_are_chosen_for_selection():
    with built(series()) as artifact:
        assert list(artifact.paths) == [PAP]
        assert "paper-author" in artifact.summary_paths


def test_a_target_without_features_has_only_summaries():
    with built(series(features=False)) as artifact:
        assert not artifact.paths and PAP in artifact.summary_paths
        assert artifact.for_prediction() is artifact
        assert artifact.neighbors("3") == []
        with pytest.raises(lspi_prep.LspiError, match="paper id"):
            artifact.neighbors("99")
    assert "Degree sum" not in run("prep", "stats", "built.h5").stdout
    assert "keeps no neighbours" in run("prep", "neighbors", "built.h5", "3").stdout
    assert "no degrees to plot" in run("prep", "stats", "built.h5", "--plot", "plot.png", fails=True).output
    assert run("prep", "build", "--graph", "built.h5", "--out", "again.h5").stdout == ""


def test_a_costly_path_is_only_summarised_and_later_builds_keep_that(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(effort, "DATED_BUDGET", 10)
        (listed,) = [one for one in lspi_prep.find_metapaths(series()) if one.path.name == PAP]
        assert listed.summarised and not listed.chosen and listed.degrees is None
        with built(series()) as first:
            summarised, graph = list(first.summary_paths), first.graph
    for later in (built(series(), "like.h5", like="built.h5"), built(graph, "again.h5")):
        with later:
            assert not later.paths and list(later.summary_paths) == summarised
    with built(series(), "anew.h5", like="built.h5", metapaths=[]) as anew:
        assert list(anew.paths) == [PAP]


def test_the_chosen_paths_share_one_budget(monkeypatch):
    graph = cited(series(), np.arange(2, 12), np.arange(10))
    chosen = resolve_settings(graph).metapaths
    efforts = Efforts(discovery.graph_for_choice(graph))
    monkeypatch.setattr(effort, "DATED_BUDGET", sum(efforts.of(parse_metapath(graph, name)) for name in chosen) - 1)
    assert len(resolve_settings(graph).metapaths) == len(chosen) - 1 > 0


def test_later_edges_decide_no_path():
    assert resolve_settings(cited(series(), [10, 11, 11], [0, 1, 2])) == resolve_settings(series())


def test_a_type_whose_nodes_all_come_after_the_training_time_is_on_no_path():
    graph = series()
    nodes = {**graph.nodes, "lab": NodeSet(2, time=when([10, 11]))}
    graph = replace(graph, nodes=nodes, relations=(*graph.relations, Relation.from_edges(AT, (3, 2), [0, 1], [0, 1])))
    assert resolve_settings(graph) == resolve_settings(series())
    assert not any(one.summarised for one in lspi_prep.find_metapaths(graph) if "lab" in one.path.name)


def test_snapshots_follow_the_ladder():
    times = np.arange(1.0, 41)
    assert np.unique(snapshot_times(times)).tolist() == [1, 2, 4, 8, 16, 20, 25, 31, 38]
    assert snapshot_times(np.array([30.0, 10, 20, 10, 40])).tolist() == [30, 10, 10, 10, 30]
    assert len(np.unique(snapshot_times(np.arange(1_000_000.0)))) == 54


def test_a_row_has_its_own_first_hop_and_an_earlier_snapshot():
    # The snapshots are of 2001, 2002 and 2004. Paper 2 is of 2003, when its second author is new.
    graph = papers([2001, 2002, 2003, 2004, 2005], [[0], [0], [0, 1], [1], [0]], 2004)
    with built(graph, metapaths=[PAP, "paper-author"]) as artifact:
        third = 1 / 3
        expected = [[1, 0, 0, 0, 0], [0.5, 0.5, 0, 0, 0], [0.25, 0.25, 0, 0, 0], [0, 0, 0.5, 0.5, 0]]
        np.testing.assert_allclose(dense(artifact.adjacency(PAP, values="transit")), [*expected, [third] * 3 + [0, 0]])
        assert artifact.paths[PAP].degrees.tolist() == [1, 2, 2, 2, 3]
        assert rows_of(artifact.adjacency("paper-author")) == [[0], [0], [0, 1], [1], [0]]


def test_only_the_rows_up_to_the_training_time_make_a_path_large():
    graph = papers([1, 1, 2, 2, 2, 2, 2, 2], [[0]] * 8, 1)
    (path,) = lspi_prep.measure(graph, metapaths=[PAP], top_t=2)
    assert path.degrees.tolist() == [2, 2, 8, 8, 8, 8, 8, 8] and not path.large
    assert lspi_prep.measure(graph, metapaths=[PAP], top_t=1)[0].large


def cited(graph, sources, targets):
    return replace(graph, relations=(*graph.relations, Relation.from_edges(CITES, (12, 12), sources, targets)))


def test_a_path_that_only_leads_to_later_nodes_is_not_chosen_and_cannot_be_named():
    graph = cited(series(), np.arange(2, 12), np.arange(10))
    assert CITED_BY not in resolve_settings(graph).metapaths
    with pytest.raises(lspi_prep.LspiError, match=r"has no neighbours.*at its time"):
        built(graph, metapaths=[CITED_BY])


def test_a_later_build_keeps_a_path_without_neighbours():
    names = [PAP, "paper-paper", "paper-paper-paper"]
    built(cited(series(), [5, 2], [2, 0]), metapaths=names).close()
    with built(cited(series(), [1], [7]), "later.h5", like="built.h5") as later:
        assert [later.adjacency(name).nnz > 0 for name in names] == [True, False, False]
    assert "paper-paper-paper" in run("prep", "stats", "later.h5").stdout


def test_the_copies_count_towards_the_memory_that_is_needed(monkeypatch):
    graph = papers(np.arange(3000), [[0]] * 3000, 2000)
    undated = replace(graph, nodes={**graph.nodes, "paper": NodeSet(3000)})
    monkeypatch.setattr(room, "available_memory", lambda: 1_000_000)
    assert lspi_prep.measure(undated, metapaths=[PAP], threads=1)
    with pytest.raises(lspi_prep.LspiError, match="more memory"):
        lspi_prep.measure(graph, metapaths=[PAP], threads=1)


def test_a_path_that_is_not_stored_loads_no_numba():
    built(series(features=False)).close()
    found = f"[one.id for one in lspi_prep.open_artifact('built.h5').neighbors('9', '{PAP}')]"
    assert python(f"import sys, lspi_prep; print({found}, 'numba' in sys.modules)") == "[0, 3, 6] False"


@dataclass
class Tables:
    """A graph as plain rows. A node is (time, features) under its id, and an edge (source, target, time, weight)."""

    nodes: dict
    edges: dict


COUNTS = {"paper": 45, "author": 12, "lab": 4}
TRAINING_TIME = 0.6
PATHS = [
    PAP,
    "paper-paper",
    "paper-author",
    "paper-author-lab",
    "paper-[cites]-paper-[~cites]-paper",
    "paper-author-lab-author-paper",
    "paper-author-paper-author-paper",
]


def draw_time(rng, after=0.0):
    """A time past `after`, which is often one of a few round ones."""
    time = rng.uniform(after, 1)
    return np.ceil(time * 10) / 10 if rng.random() < 0.5 else time


def draw_node(rng, after=0.0):
    return draw_time(rng, after), rng.normal(size=20) * (rng.random(20) < rng.choice([0.05, 0.15]))


def draw_edge(rng, nodes, key, after=0.0):
    source, target = (str(rng.choice(list(nodes[end]))) for end in (key[0], key[2]))
    return source, target, draw_time(rng, after), rng.uniform(0.1, 3)


def draw_tables(rng):
    nodes = {name: {f"n{n}": draw_node(rng) for n in rng.permutation(count)} for name, count in COUNTS.items()}
    edges = {key: [draw_edge(rng, nodes, key) for _ in range(n)] for key, n in {BY: 150, CITES: 150, AT: 20}.items()}
    for of_type in nodes.values():  # every path has a walk from the start
        of_type["first"] = (0.0, draw_node(rng)[1])
    for rows in edges.values():
        rows.append(("first", "first", 0.0, 1.0))
    return Tables(nodes, edges)


def graph_of(tables):
    """Papers and authors have times, and so have the weighted BY and the plain AT. Labs and CITES have none."""
    nodes = {}
    for name, rows in tables.nodes.items():
        times, features = map(np.array, zip(*rows.values(), strict=True))
        nodes[name] = NodeSet(len(rows), list(rows), features, time=None if name == "lab" else when(times))
    relations = []
    for key, rows in tables.edges.items():
        sources, targets, times, weights = zip(*rows, strict=True)
        starts, ends = nodes[key[0]], nodes[key[2]]
        more = {"weights": weights if key == BY else None, "time": None if key == CITES else when(times)}
        shape = (starts.count, ends.count)
        relations.append(Relation.from_edges(key, shape, starts.rows_of(sources), ends.rows_of(targets), **more))
    return Graph(nodes, tuple(relations), "paper", split_at(nodes["paper"].times, TRAINING_TIME))


def exists_from(tables, key, edge):
    source, target, time, _ = edge
    ends = [tables.nodes[name][node][0] for name, node in ((key[0], source), (key[2], target)) if name != "lab"]
    return max(ends if key == CITES else [*ends, time])


def hop_at(tables, step, time):
    """The dense probabilities of a `step` at `time`, with the nodes in the order of their ids."""
    sources, targets = (in_id_order(tables, name) for name in (step.key[0], step.key[2]))
    weights = np.zeros((len(sources), len(targets)))
    for edge in tables.edges[step.key]:
        if exists_from(tables, step.key, edge) <= time:
            cell = sources.index(edge[0]), targets.index(edge[1])
            weights[cell] = weights[cell] + edge[3] if step.key == BY else 1
    weights = weights.T if step.backwards else weights
    totals = weights.sum(axis=1, keepdims=True)
    return weights / np.where(totals > 0, totals, 1)


def in_id_order(tables, name):
    return sorted(tables.nodes[name], key=lambda node: (len(node), node))


def oracle_as_of(tables, path):
    """Row by row, the neighbours, transit probabilities and scores by the rule in docs/method.md, in id order."""
    rows = [tables.nodes["paper"][node] for node in in_id_order(tables, "paper")]
    transit = []
    for row, (time, _) in enumerate(rows):
        existing = sorted(other for other, _ in rows if other <= time)
        m = max(step for step in (1, 2, 4, 8, 16, 20, 25, 31, 38, 47) if step <= len(existing))
        reached = hop_at(tables, path.steps[0], time)[row]
        for step in path.steps[1:]:
            reached = reached @ hop_at(tables, step, existing[m - 1])
        transit.append(reached)
    transit = np.array(transit)
    if not path.is_closed:
        return transit > 0, transit, transit
    features = np.array([features for _, features in rows])
    unit = features / np.maximum(np.linalg.norm(features, axis=1, keepdims=True), 1e-300)
    return transit > 0, transit, transit * (unit @ unit.T + 1e-8)


@settings(max_examples=6)
@given(seed=st.integers(0, 2**32), threads=st.sampled_from([1, 3]))
def test_selection_equals_the_dense_oracle(seed, threads):
    tables = draw_tables(np.random.default_rng(seed))
    graph = graph_of(tables)
    with (
        built(graph, metapaths=PATHS, tau=0, top_t=4, threads=threads) as artifact,
        built(graph, "other.h5", metapaths=["paper-paper-author"]) as other,
    ):
        for name, measured in zip(PATHS, lspi_prep.measure(graph, metapaths=PATHS), strict=True):
            truth = oracle_as_of(tables, measured.path)
            rows, ends = graph.nodes["paper"].id_order.rows, graph.nodes[measured.path.end_type].id_order
            kept = artifact.ranked(name)[rows]
            assert_exact(sp.csr_array((kept.data, ends.places[kept.indices], kept.indptr), kept.shape), truth, 4)
            assert measured.degrees[rows].tolist() == truth[0].sum(axis=1).tolist()
            end_ids = in_id_order(tables, measured.path.end_type)
            for node, transit in list(zip(in_id_order(tables, "paper"), truth[1], strict=True))[::9]:
                walked = {one.id: one.transit_probability for one in other.neighbors(node, name)}
                assert walked == pytest.approx({end_ids[end]: transit[end] for end in np.flatnonzero(transit)})


def with_another_future(tables, time, rng):
    """`tables` where nodes and edges after `time` are deleted, changed and added."""
    nodes = {"lab": tables.nodes["lab"]}
    for name in ("paper", "author"):
        nodes[name] = {f"a{n}": draw_node(rng, time) for n in range(rng.integers(30))}
        for node, row in tables.nodes[name].items():
            if row[0] <= time:
                nodes[name][node] = row
            elif rng.random() < 0.7:
                nodes[name][node] = draw_node(rng, time)
    changed = Tables(nodes, {})
    for key, rows in tables.edges.items():
        added = [draw_edge(rng, nodes, key, time) for _ in range(rng.integers(300))]
        changed.edges[key] = [edge for edge in added if exists_from(changed, key, edge) > time]
        changed.edges[key] += [edge for edge in rows if exists_from(tables, key, edge) <= time]
    return changed


def neighbours_by(artifact, tables, time):
    return {node: artifact.neighbors(node) for node, row in tables.nodes["paper"].items() if row[0] <= time}


@settings(max_examples=12)
@given(seed=st.integers(0, 2**32), criterion=st.sampled_from(["both", "random"]))
def test_nothing_after_a_rows_time_changes_its_neighbours_in_a_later_build(seed, criterion):
    rng = np.random.default_rng(seed)
    tables = draw_tables(rng)
    time = rng.choice([time for time, _ in tables.nodes["paper"].values() if time < 1])
    with (
        built(graph_of(tables), metapaths=PATHS, top_t=3, criterion=criterion) as first,
        built(graph_of(with_another_future(tables, time, rng)), "later.h5", like="built.h5") as later,
    ):
        assert neighbours_by(later, tables, time) == neighbours_by(first, tables, time)


@settings(max_examples=8)
@given(seed=st.integers(0, 2**32), time=st.sampled_from([TRAINING_TIME, 0.7, 0.85]))
def test_nothing_after_the_training_time_changes_the_paths_or_earlier_neighbours(seed, time):
    rng = np.random.default_rng(seed)
    tables = draw_tables(rng)
    artifacts = []
    for name, version in {"one.h5": tables, "two.h5": with_another_future(tables, time, rng)}.items():
        graph = graph_of(version)
        labels = np.array([len(node) % 2 for node in graph.nodes["paper"].ids], np.int32)
        artifacts.append(built(replace(graph, task=replace(graph.task, values=labels)), name, top_t=3))
    with artifacts[0] as one, artifacts[1] as two:
        assert one.paths and one.settings == two.settings
        assert neighbours_by(one, tables, time) == neighbours_by(two, tables, time)


def test_one_time_for_all_gives_the_neighbours_of_the_graph_without_times():
    graph = lspi_prep.load_dataset("demo")
    nodes = graph.nodes[graph.target]
    dated = Graph(
        {**graph.nodes, graph.target: replace(nodes, time=when(np.ones(nodes.count)))}, graph.relations, "paper"
    )
    for name, version in {"plain.h5": graph, "dated.h5": dated}.items():
        lspi_prep.build(version, name, metapaths=["PAP", "PSP"], tau=0, top_t=10)
    assert contents("dated.h5", "paths") == contents("plain.h5", "paths")
