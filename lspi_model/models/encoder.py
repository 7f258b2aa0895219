"""What every model has to offer: an encoder that embeds the nodes of one type."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple, Self, cast

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor, nn

from lspi_prep.artifact.reader import Artifact
from lspi_prep.errors import LspiError, unknown

from ..inputs.views import Inputs, InputSpec
from ..settings import TrainSettings
from .layers import SemanticAttention


class Batch(NamedTuple):
    """What an encoder has prepared for some nodes.

    Attributes:
        parts: Tensors and matrices, in a layout that only that encoder knows.
        nbytes: About how much memory they take.
    """

    parts: Any
    nbytes: int


class InputEffects(NamedTuple):
    """About what some single inputs of a view add to one node's output.

    Attributes:
        view: The view's name.
        kind: What the inputs are: own `features`, kept `neighbors`, `summaries` (the mix last), or label `votes`.
        indices: (inputs,) their numbers; for neighbours, their places in the `Inputs`.
        effects: (inputs,) what each adds.
    """

    view: str
    kind: Literal["features", "neighbors", "summaries", "votes"]
    indices: np.ndarray
    effects: np.ndarray


class Encoder(nn.Module):
    """Embeds the nodes of one type in layers, each of which ends in attention over its views.

    Attributes:
        view_names: The views, in the order of `views`' first axis.
        width: The width of an embedding.
        attentions: Each layer's `SemanticAttention`.
        edges_per_batch: How many gathered edges fit in one step.
    """

    view_names: list[str]
    width: int
    attentions: nn.ModuleList
    edges_per_batch: int

    @classmethod
    def from_spec(cls, spec: InputSpec, settings: TrainSettings) -> Self:
        """A newly initialised encoder for the inputs that `spec` declares, sized by `settings`."""
        raise NotImplementedError

    def prepare(self, inputs: Inputs, rows: np.ndarray, depth: int | None = None) -> Batch:
        """Gather from `inputs` what `views` needs to take the ascending `rows` through `depth` layers (or all)."""
        raise NotImplementedError

    def views(self, batch: Batch) -> Tensor:
        """The (views, nodes, width) output of the last layer that `batch` was prepared for, before its attention."""
        raise NotImplementedError

    def forward(self, batch: Batch) -> Tensor:
        """The (nodes, width) embeddings of a prepared `batch`."""
        return self.attentions[-1](self.views(batch))

    def input_effects(self, inputs: Inputs, place: int, directions: Tensor) -> Iterator[InputEffects]:
        """Split each view of the node at `place` among its `inputs`, along the (views, width) `directions`.

        An encoder that is not linear up to its last activation cannot, and yields nothing.
        """
        return iter(())

    @property
    def members(self) -> list[Encoder]:
        """The encoders that are trained one after the other, and whose views this one joins."""
        return [self]

    @property
    def attention(self) -> SemanticAttention:
        """The last layer's attention."""
        return cast(SemanticAttention, self.attentions[-1])

    @property
    def device(self) -> torch.device:
        """Where the weights are."""
        return next(self.parameters()).device


def users_inputs(
    graph: Artifact | Mapping[str, Any], features: Any, names: Sequence[str], read: Callable[[Artifact, str], Any]
) -> Inputs:
    """Check what a user passes to `HAN` or `LSPI` in a training loop of their own.

    Args:
        graph: An open artifact, or a (nodes, nodes) SciPy matrix for each path's name.
        features: (nodes, in_dim) tensor, array or SciPy matrix.
        names: The paths that the model gathers along.
        read: Gives a path's matrix from an artifact.
    """
    known = graph.paths if isinstance(graph, Artifact) else graph
    missing = [name for name in names if name not in known]
    if missing:
        raise unknown("meta-path", missing[0], known)
    paths = {name: read(graph, name) if isinstance(graph, Artifact) else sp.csr_array(graph[name]) for name in names}
    values = sp.csr_array(features) if sp.issparse(features) else torch.as_tensor(features)
    for name, matrix in paths.items():
        if matrix.shape != (values.shape[0],) * 2:
            raise LspiError(f"The features have {values.shape[0]} rows, but {name} has the shape {matrix.shape}.")
    return Inputs(values, paths)
