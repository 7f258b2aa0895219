"""Explanations of links: they add up to the real score, find a planted cause, and name the right nodes."""

import subprocess
import sys
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import ROOT

import lspi_model
import lspi_prep
from lspi_model.explanations import link_ranker
from lspi_model.explanations.records import NeighborEvidence, NodeName
from lspi_model.runs.saving import load_network, save_network
from lspi_prep.errors import LspiError
from lspi_prep.recommend import planning
from lspi_prep.recommend.forms import Factors
from lspi_prep.recommend.pairs import ServingScores
from lspi_prep.recommend.terms import ScoreTerms

USERS, ITEMS = 200, 300
TAG_OF = np.random.default_rng(2).integers(20, size=ITEMS)


def relation(name, frame, source, target, **options):
    first, second = frame.columns[:2]
    ends = {"source": {"type": source, "column": first}, "target": {"type": target, "column": second}}
    return {"name": name, "frame": frame, **ends, **options}


def tables():
    """Users buy what their two friends made. Tags, ages and colours are noise. The last user has no edge and no age."""
    rng = np.random.default_rng(0)
    friends = pd.DataFrame({"a": np.repeat(np.arange(USERS), 2), "b": rng.integers(USERS, size=2 * USERS)})
    made = pd.DataFrame({"b": np.repeat(np.arange(USERS), 4), "item": rng.integers(ITEMS, size=4 * USERS)})
    friends, made = friends[friends.a != friends.b].drop_duplicates(), made.drop_duplicates()
    offered = friends.merge(made)
    buys = offered[["a", "item"]].drop_duplicates().sample(frac=0.7, random_state=0)
    return friends, made, buys.assign(day=rng.integers(100, size=len(buys))), offered


def shop(dated=False, **options):
    rng = np.random.default_rng(1)
    friends, made, buys, _ = tables()
    users = pd.DataFrame({"id": range(USERS + 1), "age": [*rng.integers(20, 60, USERS), None]})
    items = pd.DataFrame({"id": range(ITEMS), "colour": rng.choice(["red", "green", "blue"], ITEMS)})
    tags = pd.DataFrame({"item": range(ITEMS), "tag": TAG_OF})
    if dated:
        buys = pd.concat([buys, buys.iloc[::3].assign(day=lambda rows: (rows.day + 40) % 100)])
    nodes = {
        "user": {"frame": users, "id": "id", "features": ["age"]},
        "item": {"frame": items, "id": "id", "features": ["colour"]},
    }
    edges = [
        relation("buys", buys, "user", "item", **({"time": "day"} if dated else {})),
        relation("follows", friends, "user", "user"),
        relation("made", made, "user", "item"),
        relation("tagged", tags, "item", "tag"),
    ]
    return lspi_prep.from_frames(predict="buys", nodes=nodes, edges=edges, **options)


@pytest.fixture(scope="module")
def artifact(tmp_path_factory):
    path = tmp_path_factory.mktemp("links") / "shop.h5"
    lspi_prep.build(shop(), path)
    return path


def set_head(folder, **values):
    """Overrule what validation chose for the seed in `folder`."""
    network = load_network(Path(folder))
    for name, value in values.items():
        getattr(network.head, name).fill_(value)
    save_network(network, Path(folder))


def explained(run, artifact, **options):
    """The explanations, once they are known to add up to what `predict` gives."""
    links, found = lspi_model.predict(run, artifact, **options), list(lspi_model.explain(run, artifact, **options))
    assert [(one.source, one.rank, one.target) for one in found] == list(
        zip(links.source, links.rank, links.target, strict=True)
    )
    assert [one.output for one in found] == links.score.tolist()
    totals = [one.base + sum(part.contribution for part in one.parts) for one in found]
    np.testing.assert_allclose(totals, links.score, atol=5e-5)
    return found


def part_of(explanation, path):
    return next(part for part in explanation.parts if part.path == path)


@pytest.mark.parametrize("model", ["auto", "ranker", "lspi", "han"])
def test_parts_add_up_to_the_mean_score_of_the_seeds(artifact, model):
    result = lspi_model.train(artifact, "run", model=model, runs=2, epochs=2)["runs"][0]
    if model == "auto":  # one seed adds its network, and the other ranks by one score
        set_head("run/seed-0", network_weight=0.4, single_score=-1)
        set_head("run/seed-1", network_weight=0, single_score=0)
    found = explained("run", artifact, nodes=["7", str(USERS), "3"], top=4)
    paths = {part.path for part in found[0].parts}
    assert paths >= set(result["importance"])
    assert ("user (own features)" in paths) == (model in ("auto", "lspi"))
    explained("run", artifact, nodes=["7"], top=ITEMS)
    explained("run", artifact, pairs=[("5", "9"), ("2", "1"), ("5", "8"), ("5", "9"), (str(USERS), "0")])
    with pytest.raises(LspiError, match="no class to explain"):
        lspi_model.explain("run", artifact, nodes=["7"], of_class="a")


def test_a_model_of_version_1_is_explained():
    folder = ROOT / "tests/fixtures/v1"
    assert explained(folder / "models/links", folder / "links.h5", top=2)


def test_the_planted_path_leads_and_names_the_friend(artifact):
    lspi_model.train(artifact, "run", model="ranker")
    _, _, buys, offered = tables()
    left = offered.merge(buys, how="left").query("day.isna()").astype({"a": str, "b": str, "item": str})
    makers = left.groupby(["a", "item"]).b.agg(set)
    found = explained("run", artifact, pairs=makers.index.tolist())
    with lspi_prep.open_artifact(artifact) as opened:
        plans = opened.link_plan.scores
    planted = next(
        plan.path
        for plan in plans
        if [step.key[1] for step in plan.steps] == ["follows", "made"] and not plan.steps[0].backwards
    )
    assert len(found) > 400 and np.mean([one.parts[0].path == planted for one in found]) >= 0.95
    for one in found:
        assert {neighbor.id for neighbor in part_of(one, planted).neighbors} == makers[one.source, one.target]


def test_a_source_of_which_nothing_is_known_has_only_popularity(artifact):
    lspi_model.train(artifact, "run", model="ranker", epochs=1)
    (one,) = explained("run", artifact, nodes=[str(USERS)], top=1)
    assert [part.path for part in one.parts if part.contribution or part.because] == ["popularity"]
    assert (
        one.parts[0].because[0].startswith(f"popular: {tables()[2].item.value_counts().max()} users have it, against")
    )


def test_with_times_and_repeats_the_evidence_counts_earlier_rows():
    lspi_prep.build(shop(dated=True, repeats=True), "dated.h5")
    lspi_model.train("dated.h5", "run", model="ranker", epochs=2)
    set_head("run/seed-0", single_score=-1)
    explained("run", "dated.h5", nodes=["1", "2"])
    twice, once = explained("run", "dated.h5", pairs=tables()[2].iloc[:2, :2].astype(str).values.tolist())
    repeats = next(part.path for part in twice.parts if "you took it 2 times before" in part.because)
    assert "you took it once before" in part_of(once, repeats).because
    assert {"recent popularity", "newness"} <= {part.path for part in once.parts}


def test_links_within_one_type_add_up():
    friends = tables()[0]
    edges = [relation("knows", friends, "user", "user", symmetric=True)]
    lspi_prep.build(lspi_prep.from_frames(predict="knows", edges=edges), "one.h5")
    lspi_model.train("one.h5", "run", epochs=2)
    set_head("run/seed-0", network_weight=0.2, single_score=-1)
    known = {frozenset(map(str, pair)) for pair in friends.values.tolist()}
    between = [
        (one, neighbor.id)
        for one in explained("run", "one.h5", nodes=["1", "2"], top=20)
        for neighbor in part_of(one, "user-user-user").neighbors
    ]
    assert between and all({one.source, node} in known or {one.target, node} in known for one, node in between)


def test_the_phrases_of_a_small_case():
    buys = pd.concat([tables()[2][["a", "item"]], pd.DataFrame({"a": 900, "item": [900, 901]})])
    tags = pd.DataFrame({"item": [*range(ITEMS), 900, 901, 902], "tag": [*map(str, TAG_OF), "jazz", "jazz", "jazz"]})
    edges = [relation("buys", buys, "user", "item"), relation("tagged", tags, "item", "tag")]
    lspi_prep.build(lspi_prep.from_frames(predict="buys", edges=edges), "tags.h5")
    lspi_model.train("tags.h5", "run", model="ranker", epochs=1)
    with lspi_prep.open_artifact("tags.h5") as opened:
        set_head("run/seed-0", single_score=[score.path for score in opened.link_scores].index("user-item-tag-item"))
    (one,) = explained("run", "tags.h5", nodes=["900"], top=1)
    leading, *others = one.parts
    assert (one.target, leading.path, leading.contribution) == ("902", "user-item-tag-item", pytest.approx(1))
    assert leading.because == ("because of item 900 and item 901, which you have, by way of tag jazz",)
    jazz = (NodeName("tag", "jazz"),)
    assert leading.neighbors == tuple(NeighborEvidence("item", own, 0.5, through=jazz) for own in ("900", "901"))
    assert all(abs(part.contribution) < 1e-5 and not part.neighbors for part in others)


@pytest.mark.parametrize("large", [False, True])
def test_the_terms_of_each_score_add_up_to_it(large, monkeypatch):
    if large:
        for name in ("SMALL_EDGES", "LEAST_STEPS", "STEPS_PER_EDGE"):
            monkeypatch.setattr(planning, name, 5)
    lspi_prep.build(shop(dated=True), "dated.h5")
    with lspi_prep.open_artifact("dated.h5") as opened:
        scores, (block,) = ServingScores(opened), opened.candidates("serving", np.array([3]))
    terms = ScoreTerms(scores)
    assert any(plan.is_fitted and len(plan.steps) == 3 for plan in scores.plan.scores) == large
    for number, (plan, form) in enumerate(zip(scores.plan.scores, scores.forms, strict=True)):
        found = []
        if len(plan.steps) > 1:
            found = terms.walks(number, 3, block.targets)[:2]
        elif isinstance(form, Factors) or (isinstance(form, list) and len(form) == 2):
            found = [terms.first_terms(number, 3, block.targets)]
        truth = block.scores[:, number]
        for own in found:
            np.testing.assert_allclose(
                own.values.sum(0), truth, atol=(0.05 if plan.kind == "als" else 1e-5) * truth.max()
            )


@pytest.mark.parametrize("most_exact", [10, 0])
def test_shapley_values_are_the_mean_gain_over_orders(most_exact, monkeypatch):
    monkeypatch.setattr(link_ranker, "MOST_EXACT", most_exact)

    def value(present):
        return 2.0 * present[0] + 3 * (present[1] and present[2]) + (present[0] and present[1] and present[3])

    truth = np.zeros(4)
    for order in permutations(range(4)):
        for size, player in enumerate(order):
            truth[player] += (value(np.isin(range(4), order[: size + 1])) - value(np.isin(range(4), order[:size]))) / 24
    subsets, weights = link_ranker.shapley_weights(4)
    found = weights @ [value(subset) for subset in subsets]
    np.testing.assert_allclose(found, truth, atol=1e-12 if most_exact else 0.15)
    assert found.sum() == pytest.approx(6)


def test_explaining_loads_no_numba(artifact):
    lspi_model.train(artifact, "run", model="ranker", epochs=1)
    code = (
        f"import sys, lspi_model; lspi_model.explain('run', {str(artifact)!r}, pairs=[('1', '2')]); print(*sys.modules)"
    )
    assert "numba" not in subprocess.check_output([sys.executable, "-c", code], text=True).split()
