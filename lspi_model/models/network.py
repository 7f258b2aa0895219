"""A whole model: an encoder per node type and the task's head, with everything needed to feed it again."""

from collections import defaultdict
from pkgutil import resolve_name

import numpy as np
import torch
from torch import Tensor, nn

from lspi_prep.errors import LspiError, unknown
from lspi_prep.machine import available_cores
from lspi_prep.records import Record

from ..inputs.batches import batch_nodes, embed_once
from ..inputs.training_graph import TrainingGraph
from ..inputs.views import OWN_VIEW, Inputs, InputSpec, own_view_name
from ..settings import DEVICES, MODELS, TrainSettings
from ..tasks.base import Task
from .encoder import Encoder
from .summaries import JoinedEncoder, SummaryEncoder

INFLUENCE_NODES = 1024


class Design[TaskType: Task](Record, frozen=True):
    """All that a network is made from, apart from its weights.

    Attributes:
        settings: Every setting of its run.
        inputs: The inputs of each embedded node type.
        task: What it predicts.
        criterion: How its artifact selected neighbours.
        graph: A sample of the graph that it learned from.
    """

    settings: TrainSettings
    inputs: tuple[InputSpec, ...]
    task: TaskType
    criterion: str
    graph: TrainingGraph


class Network(nn.Module):
    """The newly initialised encoders and head of a `design`.

    Attributes:
        design: What it was made from.
        encoders: An encoder for each of the design's inputs; none if the model is trees alone.
        head: The task's head.
    """

    def __init__(self, design: Design[Task]) -> None:
        super().__init__()
        self.design = design
        self.encoders: list[Encoder] = []
        encoder_name = MODELS[design.settings.model].encoder
        if encoder_name:
            self.encoders = [_encoder(resolve_name(encoder_name), spec, design.settings) for spec in design.inputs]
        for number, encoder in enumerate(self.encoders, 1):
            self.add_module(f"encoder{number}", encoder)
        self.head = design.task.make_head(self.encoders[0].width if self.encoders else 0, design.inputs)

    def embeddings(self, inputs: list[Inputs]) -> list[Tensor]:
        """The (nodes, width) embeddings of every node, for each node type's `inputs`."""
        size = self.design.settings.batch_size
        pairs = zip(self.encoders, inputs, strict=False)
        return [embed_once(encoder, own, np.arange(own.features.shape[0]), size) for encoder, own in pairs]

    def view_names(self, type_number: int) -> list[str]:
        """The views of one embedded type's encoder, as scores name them. Of two types, each has its own features."""
        own = own_view_name(self.design.inputs[type_number].node_type, one_type=len(self.encoders) == 1)
        return [own if name == OWN_VIEW else name for name in self.encoders[type_number].view_names]

    @torch.no_grad()
    def view_shares(self, inputs: list[Inputs]) -> tuple[dict[str, float], dict[str, float]]:
        """Each view's attention weight in the last layer, and its influence, by name.

        Influence is the view's share of the embeddings' variance over a sample of the nodes in `inputs`. For each
        node type, both add up to 1.
        """
        attention = defaultdict[str, float](float)
        influence = defaultdict[str, float](float)
        for number, (encoder, own) in enumerate(zip(self.encoders, inputs, strict=False)):
            sample_size = min(batch_nodes(encoder, own), INFLUENCE_NODES)
            rows = np.sort(np.random.default_rng(0).permutation(own.features.shape[0])[:sample_size])
            views = encoder.eval().views(encoder.prepare(own, rows))
            parts = encoder.attention.factors[:, None, None] * views
            parts -= parts.mean(1, keepdim=True)
            covariances = (parts * parts.sum(0)).sum((1, 2))
            shares = covariances / covariances.sum().clamp(min=1e-30)
            weights = encoder.attention.fixed
            for name, weight, share in zip(self.view_names(number), weights.tolist(), shares.tolist(), strict=True):
                attention[name] += weight
                influence[name] += share
        return dict(attention), dict(influence)


def _encoder(kind: type[Encoder], spec: InputSpec, settings: TrainSettings) -> Encoder:
    """An encoder of this `kind` for the features that `spec` declares, joined with those of its summaries."""
    members = [kind.from_spec(spec, settings)] if spec.in_dim else []
    width = members[0].width if members else settings.hidden
    read = {view.name: view.summaries for view in spec.views if view.summaries}
    mix_widths = {name: len(own.mix_names) for name, own in read.items() if spec.mixes_apart and own.mix_names}
    widths = {name: own.width - mix_widths.get(name, 0) for name, own in read.items()}
    widths = {name: own_width for name, own_width in widths.items() if own_width}
    if widths:
        members.append(SummaryEncoder(widths, width, settings.dropout))
    if mix_widths:
        members.append(SummaryEncoder(mix_widths, width, settings.dropout, of_mixes=True))
    return members[0] if len(members) == 1 else JoinedEncoder(members)


def choose_device(name: str) -> torch.device:
    """The device that `name` asks for: `cpu`, `cuda`, or with `auto` a GPU if there is one.

    It also lowers torch's threads to the cores that may be used, since torch counts those of the whole machine.
    """
    if torch.get_num_threads() > available_cores():
        torch.set_num_threads(available_cores())
    if name not in DEVICES:
        raise unknown("device", name, DEVICES)
    if name == "cuda" and not torch.cuda.is_available():
        raise LspiError("CUDA is not available to this torch. Use --device cpu.")
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")
