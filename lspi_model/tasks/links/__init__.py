"""Link prediction: by a ranker over path scores, or by a dot product of both ends' embeddings."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self, cast

import numpy as np
import scipy.sparse as sp
import torch

from lspi_prep.artifact.reader import Artifact
from lspi_prep.errors import LspiError
from lspi_prep.graph import Graph, RelationKey, spell_relation
from lspi_prep.recommend import Score
from lspi_prep.tasks import Links

from ...explanations.records import Explanation
from ...inputs.batches import embed_once
from ...inputs.views import InputSpec
from ...models.network import Network
from ...settings import TrainSettings
from ..base import Objective, Problem, Task
from .metrics import ScoredLinks
from .objective import LinkHead, LinkObjective
from .predictions import LinkPredictions
from .ranker_head import RankerHead
from .ranker_objective import RankerObjective
from .ranking import KnownLinks
from .suggestions import NetworkSuggestions, RankerSuggestions, Suggestions

if TYPE_CHECKING:
    from ...reports.blocks import Section
    from ...reports.saved_run import SavedRun

MOST_NETWORK_EDGES = 300_000


class LinkTask(Task, frozen=True, tag=Links.name):
    """Predicting the edges of one relation.

    Attributes:
        relation: Its key.
        symmetric: Whether a pair scores the same both ways.
        scores: The path scores that the ranker reads; none if the model is a network alone.
    """

    learns_ids: ClassVar[bool] = True
    ranks: ClassVar[bool] = True

    relation: RelationKey
    symmetric: bool
    scores: tuple[Score, ...] = ()

    @classmethod
    def model_for(cls, graph: Graph, model: str) -> str:
        """On a large `graph`, the network cannot pay for its time, and `auto` is the ranker alone."""
        edges = graph.relation(cast(Links, graph.task).relation).matrix.nnz
        return "ranker" if model == "auto" and edges > MOST_NETWORK_EDGES else model

    @classmethod
    def default_settings(cls, graph: Graph, model: str) -> Mapping[str, object]:
        """There are many more edges than labels, so every `model` needs less regularisation and less patience."""
        common = {"patience": 6, "learning_rate": 0.01, "weight_decay": 1e-5, "trees": False, "summaries": False}
        if model == "han":
            return common | {"dropout": 0.2}
        if model == "ranker":
            return common | {"weight_decay": 1e-4, "epochs": 20}
        if model == "auto":  # its network is only one more score, and is not worth more time
            return common | {"dropout": 0.0, "input_dropout": 0.3, "weight_decay": 1e-4, "epochs": 15}
        return common | {"dropout": 0.0, "input_dropout": 0.3, "learning_rate": 0.02}

    @classmethod
    def for_training(cls, artifact: Artifact, settings: TrainSettings) -> Self:
        """The relation whose edges `artifact` holds out, and its path scores if the model of `settings` ranks them."""
        graph = artifact.graph
        if settings.model == "trees":
            raise LspiError("The model trees does not predict links. Use auto, ranker, lspi or han.")
        if settings.model == "ranker" and not artifact.link_scores:
            raise LspiError(f"{artifact.path} has no path scores to rank by. Build it again, or use --model lspi.")
        relation = graph.relation(cast(Links, graph.task).relation)
        if not relation.matrix.nnz:
            raise LspiError(f"{spell_relation(relation.key)} has no training edges.")
        graph.task.check_learnable(graph)
        scores = artifact.link_scores if settings.model in ("auto", "ranker") else ()
        return cls(relation.key, relation.symmetric, scores)

    @classmethod
    def unused_settings(cls, graph: Graph) -> tuple[str, ...]:
        """The settings that concern classes."""
        return (
            "fade_decay",
            "balance",
            "all_classes",
            "self_training",
            "blend",
            "calibrate",
            "components",
            "trees",
            "summaries",
            "fit_attention",
        )

    def make_head(self, width: int, specs: Sequence[InputSpec]) -> LinkHead:
        """The map from sources to targets for embeddings of this `width`, and any ranker for the inputs `specs`."""
        if self.scores:
            return RankerHead(width, self.symmetric, len(self.scores), specs)
        return LinkHead(width, self.symmetric)

    def objective(self, network: Network, problem: Problem, rng: np.random.Generator) -> Objective:
        """Finding held-out edges among candidates, or telling edges from random pairs."""
        if self.scores:
            return RankerObjective(network, problem, rng)
        return LinkObjective(network, problem.inputs, problem.graph, cast(Links, problem.graph.task), rng)

    def report_sections(self, run: "SavedRun") -> list["Section"]:
        """A few explained suggestions of `run`."""
        from ...reports.cases import suggestions_section

        return [suggestions_section(run, self.relation)]

    def check_artifact(self, artifact: Artifact) -> None:
        """Refuse an `artifact` without the relation, or without the model's path scores."""
        if self.relation not in [relation.key for relation in artifact.graph.relations]:
            raise LspiError(f"it lacks the relation {spell_relation(self.relation)}.")
        if self.scores and artifact.link_scores != self.scores:
            raise LspiError(
                "it has other path scores than the model. Rebuild it with --like and the artifact that the model was "
                "trained on."
            )

    @torch.no_grad()
    def predict(self, networks: Sequence[Network], problem: Problem, rows: np.ndarray, top: int) -> LinkPredictions:
        """The `top` best links of each source in `rows`, by the seeds' mean score. Only repeats may be known ones."""
        return self._table(problem.graph, self._best(networks, problem, rows, top)[1])

    def embed(self, network: Network, problem: Problem, type_number: int, rows: np.ndarray) -> torch.Tensor:
        """The encoder's embeddings of the sources or the targets `rows`, before the head's map."""
        encoder, inputs = network.encoders[type_number], problem.inputs[type_number]
        return embed_once(encoder, inputs, rows, network.design.settings.batch_size)

    @torch.no_grad()
    def score_pairs(self, networks: Sequence[Network], problem: Problem, pairs: Any) -> LinkPredictions:
        """The score of each given link, in their order, and its rank among the given links of its source."""
        return self._table(problem.graph, self._given(networks, problem, pairs)[1])

    @torch.no_grad()
    def explain(
        self, networks: Sequence[Network], problem: Problem, rows: np.ndarray, top: int, of_class: str | None
    ) -> list[Explanation]:
        """The explanation of each link that `predict` gives. `of_class` is refused."""
        from ...explanations.links import explain_links  # it imports this package

        if of_class is not None:
            raise LspiError("This model suggests links, so it has no class to explain (of_class). Leave it out.")
        return explain_links(networks, problem, self.relation, *self._best(networks, problem, rows, top))

    @torch.no_grad()
    def explain_pairs(self, networks: Sequence[Network], problem: Problem, pairs: Any) -> list[Explanation]:
        """The explanation of each score that `score_pairs` gives."""
        from ...explanations.links import explain_links  # it imports this package

        return explain_links(networks, problem, self.relation, *self._given(networks, problem, pairs))

    def _best(
        self, networks: Sequence[Network], problem: Problem, rows: np.ndarray, top: int
    ) -> tuple[Suggestions, ScoredLinks]:
        graph, links = problem.graph, problem.graph.links
        if links is None or links.relation != self.relation:
            links = Links.without_split(self.relation)
        distinct, first_places = np.unique(rows, return_index=True)
        suggestions = self._suggestions(networks, problem, distinct)
        best = ScoredLinks.joined(suggestions.best(distinct, KnownLinks(graph, links).barred(), top))
        order = np.argsort(first_places[np.searchsorted(distinct, best.sources)], kind="stable")
        return suggestions, ScoredLinks._make(field[order] for field in best)

    def _given(self, networks: Sequence[Network], problem: Problem, pairs: Any) -> tuple[Suggestions, ScoredLinks]:
        from lspi_prep.sources.tables.pairs import read_pairs  # the table library's start-up would slow suggestions

        graph = problem.graph
        ends = read_pairs(pairs, graph, self.relation)
        pairs = sp.csr_array((np.ones(len(ends[0]), bool), ends), graph.relation(self.relation).matrix.shape)
        suggestions = self._suggestions(networks, problem, np.unique(ends[0]))
        scores = suggestions.of_pairs(pairs)
        owners = pairs.tocoo().row
        ranks = np.empty(len(scores), np.int64)
        ranks[np.lexsort((-scores, owners))] = np.arange(len(scores)) - pairs.indptr[owners] + 1
        places = sp.csr_array((np.arange(len(scores)), pairs.indices, pairs.indptr), pairs.shape)[ends]
        return suggestions, ScoredLinks(ends[0], ranks[places], ends[1], scores[places])

    def _suggestions(self, networks: Sequence[Network], problem: Problem, sources: np.ndarray) -> Suggestions:
        if self.scores:
            return RankerSuggestions(networks, problem.inputs, sources, problem.artifact)
        return NetworkSuggestions(networks, problem.inputs, sources)

    def _table(self, graph: Graph, links: ScoredLinks) -> LinkPredictions:
        sources, targets = _ids(graph, self.relation[0], links.sources), _ids(graph, self.relation[2], links.targets)
        return LinkPredictions(sources, links.ranks, targets, links.scores)


def _ids(graph: Graph, node_type: str, rows: np.ndarray) -> list[str]:
    return np.array(graph.nodes[node_type].node_ids(), object)[rows].tolist()
