"""Boosted trees by LightGBM: a few kinds are grown, and validation decides which of them are averaged."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from lspi_prep.records import Record, from_json, to_json

from .grown_trees import GrownTrees, load_library

type Parameters = dict[str, str | float | int | bool]

SHAPES: tuple[Parameters, ...] = (
    {"num_leaves": 31, "min_data_in_leaf": 20, "feature_fraction": 0.4, "lambda_l2": 10.0},
    {"num_leaves": 63, "min_data_in_leaf": 10, "feature_fraction": 0.4, "lambda_l2": 5.0, "extra_trees": True},
    {"num_leaves": 6, "min_data_in_leaf": 10, "feature_fraction": 0.25, "lambda_l2": 10.0},
)
"""Deep trees, deep ones with random splits, and shallow ones. They err in different ways, so their mean does better."""
SMALL_CELLS = 30_000_000
"""Rows times columns times outputs. The kinds of trees that are grown have this many between them, but at least one."""
MOST_WORK = 50_000_000_000
"""The cells that all rounds may read between them, in growing and in scoring. One thread takes about two minutes."""
SCORING_CELLS = 25
"""Passing a node through a tree costs about as much as reading so many cells to grow one."""
ROUNDS_WITHOUT_VALIDATION = 200
_ONE_THREAD_CELLS = 500_000
"""On a smaller table, threads spend more time waiting for each other than they save."""


class Pace(NamedTuple):
    """The `learning_rate` of a booster, and the most `rounds` for which it is grown."""

    learning_rate: float
    rounds: int

    def within(self, rounds: int) -> Pace:
        """This pace cut to so many `rounds`, with steps that are large enough to get far, up to a trial's."""
        rounds = max(min(self.rounds, rounds), TRIAL.rounds)
        return Pace(min(max(self.learning_rate, LEAST_REACH / rounds), TRIAL.learning_rate), rounds)


SMALL_TABLE, LARGE_TABLE, TRIAL = Pace(0.03, 3000), Pace(0.1, 500), Pace(0.3, 50)
LEAST_REACH = 25
"""Where rounds are cut, the learning rate rises so that their product is this."""


class TreeProblem(NamedTuple):
    """What one booster learns.

    Attributes:
        objective: LightGBM's parameters for the loss.
        labels: (nodes,) the label of every node that has one.
        first_output: The first of the model's outputs that it gives.
    """

    objective: Parameters
    labels: np.ndarray
    first_output: int = 0


class Booster(Record, frozen=True):
    """A grown booster: its `parameters`, its `rounds`, its `first_output`, and its trees as LightGBM's `text`."""

    parameters: Parameters
    rounds: int
    first_output: int
    text: str


class Part(NamedTuple):
    """Some nodes' `rows`, and their (rows, columns) `table`."""

    rows: np.ndarray
    table: np.ndarray


class Trees(nn.Module):
    """The mean of some ensembles, each with a booster for every `TreeProblem`. It is saved as text, never as a pickle.

    Args:
        outputs: The number of outputs for a node.
    """

    def __init__(self, outputs: int) -> None:
        super().__init__()
        self.outputs = outputs
        self.ensembles: list[list[Booster]] = []

    def forward(self, table: np.ndarray) -> Tensor:
        """The (nodes, outputs) raw scores of a (nodes, columns) `table`."""
        return torch.from_numpy(np.mean([self._scores(ensemble, table) for ensemble in self.ensembles], axis=0))

    def contributions(self, table: np.ndarray) -> np.ndarray:
        """The (nodes, outputs, columns) Shapley values of a `table`, which add up to its scores less their mean."""
        total = np.zeros((len(table), self.outputs, table.shape[1]))
        for booster in (booster for ensemble in self.ensembles for booster in ensemble):
            found = _parsed(booster.text).contributions(table, _threads(table))
            total[:, booster.first_output : booster.first_output + found.shape[1]] += found
        return total / len(self.ensembles)

    def fit(
        self,
        options: Sequence[Sequence[TreeProblem]],
        train: Part,
        val: Part,
        loss: Callable[[Tensor], float],
        useless_loss: float,
        nodes: int,
        seed: int,
    ) -> None:
        """Grow ensembles with early stopping, and keep those whose mean does best.

        Args:
            options: The ways in which the task can be put as problems, such as under different losses.
            train: The training nodes.
            val: The validation nodes. Without any, one ensemble is grown for a fixed number of rounds.
            loss: The mean loss of the validation nodes' (nodes, outputs) scores.
            useless_loss: If the loss of a quick trial is above this, trees do not pay, and none is grown.
            nodes: How many nodes the trees will have to score, which counts towards `MOST_WORK`.
            seed: Seeds the sampling.
        """
        if useless_loss < math.inf:
            trial = _grow_ensemble(options[0], SHAPES[0] | {"seed": seed}, TRIAL, train, val)
            if loss(torch.from_numpy(self._scores(trial, val.table))) > useless_loss:
                return
        trees = len(options[0]) * int(options[0][0].objective.get("num_class", 1))
        cells = train.table.size * trees
        kinds = [(shape, problems) for shape in SHAPES for problems in options][: max(SMALL_CELLS // cells, 1)]
        work = len(kinds) * (cells + SCORING_CELLS * nodes * trees)
        pace = (SMALL_TABLE if cells < SMALL_CELLS else LARGE_TABLE).within(MOST_WORK // work)
        if not len(val.rows):
            kinds, pace = kinds[:1], pace._replace(rounds=min(pace.rounds, ROUNDS_WITHOUT_VALIDATION))
        ensembles = []
        for number, (shape, problems) in enumerate(kinds):
            sampling: Parameters = {"bagging_fraction": 0.8, "bagging_freq": 1, "seed": (100 * seed + number) % 2**31}
            ensembles.append(_grow_ensemble(problems, shape | sampling, pace, train, val))
        self.ensembles = ensembles if len(ensembles) == 1 else self._best_together(ensembles, val, loss)

    def _best_together(
        self, ensembles: Sequence[list[Booster]], val: Part, loss: Callable[[Tensor], float]
    ) -> list[list[Booster]]:
        """The best of the `ensembles` on the `val` nodes, and each next one that does not raise their mean's `loss`."""
        grown = [(ensemble, torch.from_numpy(self._scores(ensemble, val.table))) for ensemble in ensembles]
        chosen = []
        kept: list[Tensor] = []
        for ensemble, scores in sorted(grown, key=lambda pair: loss(pair[1])):
            if not kept or loss(torch.stack([*kept, scores]).mean(0)) < 1.002 * loss(torch.stack(kept).mean(0)):
                kept.append(scores)
                chosen.append(ensemble)
        return chosen

    def fit_like(self, chosen: Trees, problems: Sequence[TreeProblem], train: Part) -> None:
        """Grow the ensembles of `chosen` again on the `train` nodes of these `problems`, for as many rounds."""
        self.ensembles = [
            [
                _grow(problem, booster.parameters, train, None, booster.rounds)
                for problem, booster in zip(problems, ensemble, strict=True)
            ]
            for ensemble in chosen.ensembles
        ]

    def get_extra_state(self) -> Tensor:
        """The ensembles as the bytes of JSON, which `state_dict` holds beside the weights."""
        return torch.frombuffer(bytearray(to_json(self.ensembles)), dtype=torch.uint8)

    def set_extra_state(self, state: Tensor) -> None:
        """Take the ensembles from the `state` that `get_extra_state` gave."""
        self.ensembles = from_json(state.numpy().tobytes(), list[list[Booster]])

    def _scores(self, ensemble: Sequence[Booster], table: np.ndarray) -> np.ndarray:
        scores = np.zeros((len(table), self.outputs), np.float32)
        for booster in ensemble:
            raw = _parsed(booster.text).scores(table, _threads(table))
            scores[:, booster.first_output : booster.first_output + raw.shape[1]] = raw
        return scores


def _grow_ensemble(
    problems: Sequence[TreeProblem], parameters: Parameters, pace: Pace, train: Part, val: Part
) -> list[Booster]:
    parameters = parameters | {"learning_rate": pace.learning_rate}
    return [_grow(problem, parameters | problem.objective, train, val, pace.rounds) for problem in problems]


def _grow(problem: TreeProblem, parameters: Parameters, train: Part, val: Part | None, rounds: int) -> Booster:
    import lightgbm

    load_library()  # sets the thread limit of the shared library, which the package loads too
    running: Mapping[str, Any] = {"verbose": -1, "deterministic": True, "force_col_wise": True, "max_bin": 127}
    settings = {**parameters, **running, "num_threads": _threads(train.table)}
    data, watched = lightgbm.Dataset(train.table, problem.labels[train.rows]), []
    if val is not None and len(val.rows):
        watched = [data.create_valid(val.table, problem.labels[val.rows])]
        settings["early_stopping_round"] = round(2 / float(parameters["learning_rate"]))
    booster = lightgbm.train(settings, data, rounds, watched, keep_training_booster=True)  # saves a trip through text
    return Booster(parameters, booster.best_iteration or rounds, problem.first_output, booster.model_to_string())


@lru_cache(maxsize=256)
def _parsed(text: str) -> GrownTrees:
    return GrownTrees(text)


def _threads(table: np.ndarray) -> int:
    """Return the `num_threads` for `table`. `load_library` may set a lower limit."""
    return 1 if table.size < _ONE_THREAD_CELLS else torch.get_num_threads()
