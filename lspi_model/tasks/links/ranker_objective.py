"""Training the default link model: the network if there is one, then the ranker, then the choice among them."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import cast

import numpy as np
import torch
from torch import Tensor

from lspi_prep.artifact.reader import Artifact
from lspi_prep.recommend import Stage
from lspi_prep.recommend.plans import LinkPlan
from lspi_prep.tasks import Links

from ...models.network import Network
from ...models.ranker import Lists
from ..base import Evaluation, Objective, Problem, Scores
from .candidates import RankedStage, is_wanted, read_lists
from .objective import LinkObjective
from .ranker_head import NO_SINGLE_SCORE, Ends, RankerHead, popularity, single_score
from .ranker_scores import Scorer, importance, neighbourhood_score, score_stage
from .ranking import KnownLinks
from .vectors import embedding_arrays

SOURCES_PER_STEP = 128
NETWORK_WEIGHTS = (0.1, 0.2, 0.4)
CUT_PASSES = 3
"""An epoch passes so often over a stage with one cut for everyone, where it has far fewer sources than the others."""


class RankerObjective(Objective):
    """One seed's training of a `RankerHead`, on stages whose edges to find are not among their inputs.

    Args:
        network: The network, with or without encoders.
        problem: The artifact and its inputs.
        rng: Draws the batches.
    """

    def __init__(self, network: Network, problem: Problem, rng: np.random.Generator) -> None:
        self._network, self._problem, self._rng = network, problem, rng
        self._head, self._k = cast(RankerHead, network.head), network.design.settings.k
        self._features = Ends.of(network, problem.inputs).features
        self.weight_decay = network.design.settings.weight_decay
        self._embedding: LinkObjective | None = None
        artifact = problem.artifact
        names = [name for name in artifact.stage_names if name.startswith("fit")]
        choosing = _choosing_stages(artifact, names)
        names = [name for name in names if name not in choosing] or names
        self._all_choosing = [RankedStage(artifact, name) for name in choosing]
        self._choosing = self._all_choosing[0]
        own_folds = cast(LinkPlan, artifact.link_plan).own_folds
        self._train = []
        for name in names:
            passes = CUT_PASSES if 0 < own_folds <= artifact.stage_names.index(name) else 1
            self._train += passes * _examples(read_lists(artifact, name), artifact.stage(name))
        self._val = [_examples(own.lists, own.stage) for own in self._all_choosing]

    def stages(self) -> Iterator[list[Tensor]]:
        """Train the network, and then the ranker if it has any edge to find among its candidates."""
        network, ranker = self._network, self._head.ranker
        ranker_parameters: list[Tensor] = list(ranker.parameters())
        if network.encoders:
            graph = self._problem.graph
            self._embedding = LinkObjective(network, self._problem.inputs, graph, cast(Links, graph.task), self._rng)
            for parameters in self._embedding.stages():
                yield [own for own in parameters if not any(own is other for other in ranker_parameters)]
            self._embedding = None
        if self._train:
            largest = torch.cat([lists.largest for lists, _ in self._train])
            ranker.usual_largest.copy_(largest.where(largest > 0, torch.nan).nanmedian(0).values.nan_to_num(1))
            yield ranker_parameters

    def losses(self, epoch: int) -> Iterator[Tensor]:
        """The loss of each batch of the stage that is being trained."""
        if self._embedding:
            yield from self._embedding.losses(epoch)
            return
        batches = [
            (lists, wanted, places)
            for lists, wanted in self._train
            for places in np.array_split(self._rng.permutation(len(wanted)), -(-len(wanted) // SOURCES_PER_STEP))
        ]
        for number in self._rng.permutation(len(batches)):
            lists, wanted, places = batches[number]
            yield self._list_losses(lists.take(places), wanted[places]).mean()

    def validation_loss(self) -> float:
        """The validation loss of the stage that is being trained."""
        if self._embedding:
            return self._embedding.validation_loss()
        stages = [examples for examples in self._val if examples] or [self._train]
        losses = [torch.cat([self._list_losses(*example) for example in examples]).mean() for examples in stages]
        return torch.stack(losses).mean().item()

    @torch.no_grad()
    def finish(self) -> Evaluation:
        """Choose by validation NDCG among the ranker, the ranker with the network, and each single score; evaluate."""
        embeddings = self._network.embeddings(self._problem.inputs)
        ends = Ends(self._features, self._head(embeddings) if embeddings else None)
        best_single = self._choose(ends)
        return Evaluation(self._scores(ends, best_single), embedding_arrays(embeddings), None)

    def _list_losses(self, lists: Lists, wanted: Tensor) -> Tensor:
        """Each source's mean cross-entropy of picking one of its edges from its candidates."""
        outputs = self._head.ranker(lists, *self._features)
        padding, wanted = torch.from_numpy(lists.targets < 0).to(outputs.device), wanted.to(outputs.device)
        return -(outputs.masked_fill(padding, -1e9).log_softmax(1) * wanted).sum(1) / wanted.sum(1)

    def _choose(self, ends: Ends) -> int:
        """Set the head's choice, and return the number of the best single score."""
        head = self._head

        def ndcg(score: Scorer) -> np.ndarray:
            return np.concatenate([stage.ndcg(score, self._k) for stage in self._all_choosing])

        singles = [
            ndcg(partial(single_score, number=number)) for number in range(len(self._problem.artifact.link_scores))
        ]
        best_single = int(np.argmax([gains.sum() for gains in singles]))
        head.network_weight.fill_(self._network_weight(ends))
        if not self._train or ndcg(partial(head.score, ends=ends)).sum() <= singles[best_single].sum():
            head.single_score.fill_(best_single)
            head.network_weight.zero_()
        return best_single

    def _network_weight(self, ends: Ends) -> float:
        """The best weight of the network's score on the validation edges, or 0 unless it gains two standard errors.

        No fit stage can tell, since the network was trained on the edges that these are to find.
        """
        has_validation = cast(Links, self._problem.graph.task).val.size > 0
        if not ends.factors or not has_validation or len(self._choosing.rows) < 2:
            return 0.0
        ndcg = partial(self._choosing.ndcg, partial(self._head.score, ends=ends), self._k)
        alone = best = ndcg()
        chosen_weight = 0.0
        for weight in NETWORK_WEIGHTS:
            self._head.network_weight.fill_(weight)
            gains = ndcg()
            standard_error = (gains - alone).std() / np.sqrt(len(gains))
            if gains.mean() > max(best.mean(), alone.mean() + 2 * standard_error):
                best, chosen_weight = gains, weight
        return chosen_weight

    def _scores(self, ends: Ends, best_single: int) -> Scores:
        artifact, graph, head = self._problem.artifact, self._problem.graph, self._head
        link_scores, model = artifact.link_scores, partial(head.score, ends=ends)
        neighbourhood = neighbourhood_score(link_scores, one_type=len(self._problem.inputs) == 1)
        scorers: dict[str, Scorer] = {
            "popularity": popularity,
            "neighbourhood": partial(single_score, number=neighbourhood),
            "best single score": partial(single_score, number=best_single),
        }
        known = KnownLinks(graph, cast(Links, graph.task))
        baselines: dict[str, dict[str, Scores]] = {name: {} for name in scorers}
        scores: dict[str, Scores] = {"baselines": baselines}
        for part, edges in (("validation", ("train", "val")), ("test", ("train", "val", "test"))):
            if known.held[edges[-1]].size:
                ranked = self._choosing if part == "validation" else RankedStage(artifact, part)
                score = partial(score_stage, ranked, known=known.right_or_barred(*edges), k=self._k)
                scores[part], scores["cold_sources"], scores["cold_targets"] = score(model)
                for name, scorer in scorers.items():
                    baselines[name][part] = score(scorer).overall
        if "test" in scores:
            scores["popularity"] = baselines["popularity"]["test"]
        uses_ranker = head.single_score == NO_SINGLE_SCORE
        return {
            **scores,
            "best_single_score": link_scores[best_single].name,
            "members": {"ranker": float(uses_ranker), "network": head.network_weight.item()},
            "importance": importance(self._choosing, model, link_scores, self._k) if len(self._choosing.rows) else {},
        }


def _choosing_stages(artifact: Artifact, fit_names: list[str]) -> list[str]:
    """The stages that stop the training and choose the model: `validation`, or without its edges a fit stage.

    Where few sources have edges on both sides of a cut in time, the last stage of each source's own edges is added.
    """
    names = ["validation"] if cast(Links, artifact.graph.task).val.size else []
    own_folds = cast(LinkPlan, artifact.link_plan).own_folds
    if own_folds:
        names.append(fit_names[own_folds - 1])
    return names or fit_names[-1:]


def _examples(all_lists: Iterable[Lists], stage: Stage) -> list[tuple[Lists, Tensor]]:
    """The lists that hold an edge to find in `stage`, each with the mask of those edges."""
    examples = []
    for lists in all_lists:
        wanted = is_wanted(lists, stage)
        places = np.flatnonzero(wanted.any(1))
        if len(places):
            examples.append((lists.take(places), wanted[places]))
    return examples
