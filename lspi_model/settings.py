"""The settings of a training run, the models that it can train, and the recipes that fill the settings in.

This module does not import torch, so that `--help` can list it all.
"""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Annotated, Any, Literal, NamedTuple

from msgspec import Meta

from lspi_prep.errors import unknown
from lspi_prep.records import check_fields, check_keys
from lspi_prep.settings import check_top_t

DEVICES = ("auto", "cpu", "cuda")
DEFAULT_LINKS = 10
"""How many links are suggested for each source."""


class ModelKind(NamedTuple):
    """One choice of `--model`.

    Attributes:
        encoder: Its `Encoder` class, as `module:name`; or None if it has no network.
        uses_paths: Whether it gathers along meta-paths.
        defaults: The settings in which it differs from any recipe.
        unused: The settings that mean nothing to it.
    """

    encoder: str | None
    uses_paths: bool
    defaults: Mapping[str, object]
    unused: tuple[str, ...]


_NETWORK = (
    *("epochs", "patience", "batch_size", "learning_rate", "weight_decay", "fade_decay", "self_training"),
    *("hidden", "dropout", "shared_projection", "rescale", "components"),
)
_HAN_ONLY = ("heads", "layers")
_EDGE_WEIGHTS = ("weighting", "restore_lengths")
_VIEWS = ("input_dropout", "own_view", "attention_floor", "fit_attention")

MODELS = {
    "auto": ModelKind("lspi_model.models.lspi:LSPIEncoder", True, defaults={"trees": True}, unused=_HAN_ONLY),
    "lspi": ModelKind("lspi_model.models.lspi:LSPIEncoder", uses_paths=True, defaults={}, unused=_HAN_ONLY),
    "han": ModelKind(
        "lspi_model.models.han:HANEncoder",
        uses_paths=True,
        defaults={  # OpenHGNN's optimiser settings
            "patience": 30,
            "hidden": 8,
            "learning_rate": 0.005,
            "weight_decay": 1e-3,
            "dropout": 0.6,
            "own_view": False,
            "summaries": False,
            "fit_attention": False,
            "restore_lengths": False,
            "self_training": 0.0,
            "blend": False,
        },
        unused=(*_EDGE_WEIGHTS, *_VIEWS, "summaries", "shared_projection"),
    ),
    "mlp": ModelKind(
        "lspi_model.models.lspi:LSPIEncoder",
        uses_paths=False,
        defaults={"own_view": True, "restore_lengths": False, "blend": False},
        unused=(*_HAN_ONLY, *_EDGE_WEIGHTS, *_VIEWS, "top_t", "neighbor_ids", "blend", "summaries"),
    ),
    "ranker": ModelKind(
        None,
        uses_paths=False,
        defaults={},
        unused=(*_HAN_ONLY, *_EDGE_WEIGHTS, *_VIEWS, "top_t", "neighbor_ids", "hidden", "dropout", "shared_projection"),
    ),
    "trees": ModelKind(
        None,
        uses_paths=True,
        defaults={"trees": True, "summaries": True, "blend": False},
        unused=(*_HAN_ONLY, *_EDGE_WEIGHTS, *_VIEWS, *_NETWORK, "top_t", "neighbor_ids", "blend", "trees"),
    ),
}

RECIPES: dict[str, Mapping[str, object]] = {
    "default": {},
    "paper": {  # section 5.2, with the edge weights of the authors' code
        "patience": 30,
        "learning_rate": 0.005,
        "weight_decay": 6e-4,
        "fade_decay": False,
        "dropout": 0.5,
        "weighting": "score",
        "shared_projection": True,
        "own_view": False,
        "rescale": False,
        "restore_lengths": False,
        "neighbor_ids": False,
        "summaries": False,
        "attention_floor": 0.0,
        "fit_attention": False,
        "balance": False,
        "self_training": 0.0,
        "blend": False,
        "calibrate": False,
    },
}
"""The settings in which each recipe differs from `TrainSettings`' defaults."""


@dataclass(frozen=True)
class TrainSettings:
    """How to train. Each field's annotation holds its range and its meaning, which `lspi-train --help` also shows.

    The defaults are the `default` recipe for the LSPI network alone, and `for_recipe` gives the others.

    >>> TrainSettings.for_recipe("paper", hidden=32).learning_rate
    0.005
    """

    model: str = "lspi"
    top_t: int | None = None
    epochs: Annotated[int, Meta(ge=1, description="The most epochs to run.")] = 1000
    patience: Annotated[int, Meta(ge=1, description="Stop after so many epochs without a better validation loss.")] = 15
    hidden: Annotated[int, Meta(ge=1, le=16384, description="The embedding's width; for HAN, each head's.")] = 64
    heads: Annotated[int, Meta(ge=1, le=256, description="HAN's attention heads.")] = 8
    layers: Annotated[int, Meta(ge=1, le=8, description="HAN's layers.")] = 1
    learning_rate: Annotated[float, Meta(gt=0, le=100, description="Adam's step size.")] = 0.03
    weight_decay: Annotated[float, Meta(ge=0, le=100, description="The L2 penalty.")] = 2e-4
    fade_decay: Annotated[bool, Meta(description="Let the L2 penalty fade beyond 1,000 training nodes.")] = True
    dropout: Annotated[
        float, Meta(ge=0, le=0.99, description="Dropout on each view's output; for HAN, on features and attention.")
    ] = 0.7
    input_dropout: Annotated[
        float, Meta(ge=0, le=0.99, description="Dropout on the projected features, before they are gathered.")
    ] = 0.5
    weighting: Annotated[
        Literal["transit", "score", "symmetric"],
        Meta(description="Edge weights: by transit probability, by score, or Eq. 12's symmetric ones."),
    ] = "transit"
    shared_projection: Annotated[bool, Meta(description="Project once for all paths (Eq. 11), not per path.")] = False
    own_view: Annotated[bool, Meta(description="Add the node's own features as one more view.")] = True
    summaries: Annotated[bool, Meta(description="Add a view of each path's summaries.")] = True
    rescale: Annotated[
        bool, Meta(description="Bring features to one scale: TF-IDF for counts, standardised otherwise.")
    ] = True
    restore_lengths: Annotated[
        bool, Meta(description="Give gathered features back some of the length that averaging takes.")
    ] = True
    neighbor_ids: Annotated[
        bool, Meta(description="Describe featureless nodes, and the ends of links, by their neighbours' ids.")
    ] = True
    attention_floor: Annotated[
        float, Meta(ge=0, le=1, description="The share of the path weights that training spreads evenly.")
    ] = 1.0
    fit_attention: Annotated[
        bool, Meta(description="Fit the path weights on validation nodes, once the views are trained.")
    ] = True
    trees: Annotated[bool, Meta(description="Add boosted trees, as far as validation gains. On for auto.")] = False
    balance: Annotated[bool, Meta(description="Weigh rare classes up.")] = True
    self_training: Annotated[
        float, Meta(ge=0, le=100, description="The weight of learning from its own predictions for other nodes.")
    ] = 3.0
    blend: Annotated[
        bool, Meta(description="Blend in neighbours' embeddings and training labels, as far as validation gains.")
    ] = True
    calibrate: Annotated[
        bool, Meta(description="Calibrate the probabilities, and choose decision thresholds, on validation nodes.")
    ] = True
    components: Annotated[
        int, Meta(ge=0, le=1024, description="Label-free principal components to append to saved node embeddings.")
    ] = 0
    all_classes: Annotated[
        bool, Meta(description="Save every class's probability, even where nodes times classes exceed 50 million.")
    ] = False
    batch_size: Annotated[int, Meta(ge=0, description="Nodes (or edges) in a step; 0 takes as many as fit.")] = 0
    k: Annotated[int, Meta(ge=1, le=1000, description="Score links by Recall and NDCG at this rank.")] = 20

    def __post_init__(self) -> None:
        model_kind(self.model)
        if self.top_t is not None:
            check_top_t(self.top_t)
        check_fields(self)

    def __repr__(self) -> str:
        values = [(setting, getattr(self, setting.name)) for setting in fields(self)]
        changed = [f"{setting.name}={value!r}" for setting, value in values if value != setting.default]
        return f"TrainSettings({', '.join(changed)})"

    @classmethod
    def for_recipe(cls, recipe: str = "default", model: str = "auto", **changes: Any) -> TrainSettings:
        """The settings of a recipe for classifying nodes.

        Args:
            recipe: `default` or `paper`.
            model: One of `lspi-train`'s models. The paper's recipe takes `auto` for its LSPI network alone.
            **changes: Single settings to change.
        """
        if recipe not in RECIPES:
            raise unknown("recipe", recipe, RECIPES)
        check_keys(changes, cls, "setting")
        if (recipe, model) == ("paper", "auto"):
            model = "lspi"
        return cls(model, **{**RECIPES[recipe], **model_kind(model).defaults, **changes})


def model_kind(name: str) -> ModelKind:
    """The entry of `MODELS` called `name`, or an error that names the nearest one."""
    if not isinstance(name, str) or name not in MODELS:
        raise unknown("model", name, MODELS)
    return MODELS[name]
