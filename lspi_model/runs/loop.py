"""The one training loop, for every model and task."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor
from torch.optim.adam import adam

from lspi_prep.errors import LspiError
from lspi_prep.reporting import Progress

from ..models.network import Network
from ..tasks.base import Objective
from .memory import HeapTrimmer

LEAST_GAIN = 1e-3
"""A validation loss must fall by this share to restart the patience."""


class Fit(NamedTuple):
    """How training went.

    Attributes:
        epochs: All the epochs that ran.
        best_epoch: The one whose weights were kept.
        train_seconds: The time that they took.
        validation_loss: The loss after the best epoch.
    """

    epochs: int
    best_epoch: int
    train_seconds: float
    validation_loss: float


class _Adam:
    """Adam through torch's functional form. Torch's class would spend a second loading its compiler."""

    def __init__(self, parameters: list[Tensor], learning_rate: float, weight_decay: float) -> None:
        self._parameters, self._learning_rate, self._weight_decay = parameters, learning_rate, weight_decay
        self._moments = [torch.zeros_like(parameter) for parameter in parameters]
        self._squares = [torch.zeros_like(parameter) for parameter in parameters]
        self._steps = [parameter.new_zeros(()) for parameter in parameters]

    def step(self, loss: Tensor) -> None:
        gradients = torch.autograd.grad(loss, self._parameters, materialize_grads=True)
        with torch.no_grad():
            adam(
                self._parameters,
                [gradient.contiguous() for gradient in gradients],
                self._moments,
                self._squares,
                [],
                self._steps,
                fused=True,
                lr=self._learning_rate,
                weight_decay=self._weight_decay,
                beta1=0.9,
                beta2=0.999,
                eps=1e-8,
                amsgrad=False,
                maximize=False,
            )


def fit(
    network: Network, objective: Objective, name: str, progress: Progress, like: Sequence[Fit] | None = None
) -> list[Fit]:
    """Train each stage with Adam, stop it early on the validation loss, and restore its best weights.

    Args:
        network: The network, which is changed in place.
        objective: Its stages and losses.
        name: The name under which progress is reported.
        progress: Called after each epoch.
        like: If given, each stage runs for as many epochs as were best there, and keeps the last one's weights.

    Returns:
        How each stage went.
    """
    fits: list[Fit] = []
    for number, parameters in enumerate(objective.stages()):
        report = partial(progress, f"{name}, stage {number + 1}" if number else name)
        fits.append(_fit_stage(network, objective, parameters, report, like[number].best_epoch if like else None))
    return fits


def _fit_stage(
    network: Network,
    objective: Objective,
    parameters: list[Tensor],
    report: Callable[[int, int], None],
    epochs: int | None,
) -> Fit:
    settings = network.design.settings
    if epochs is not None:
        settings = replace(settings, epochs=epochs, patience=epochs)
    heap = HeapTrimmer()
    optimizer = _Adam(parameters, settings.learning_rate, objective.weight_decay)
    best_weights = [torch.zeros_like(parameter) for parameter in parameters]
    best_loss, best_epoch, waited = math.inf, 0, 0
    started = time.perf_counter()
    for epoch in range(1, settings.epochs + 1):
        network.train()
        for loss in objective.losses(epoch):
            optimizer.step(loss)
            heap.trim_if_grown()
        network.eval()
        with torch.no_grad():
            validation_loss = objective.validation_loss()
        waited = 0 if validation_loss < best_loss * (1 - LEAST_GAIN) else waited + 1
        if validation_loss < best_loss or epoch == epochs:
            best_loss, best_epoch = validation_loss, epoch
            _copy(parameters, best_weights)
        report(epoch, min(epoch - waited + settings.patience, settings.epochs))
        if waited >= settings.patience:
            break
    if not best_epoch:
        raise LspiError(
            "Training diverged: the validation loss is not finite. Lower --learning-rate, or scale the features."
        )
    _copy(best_weights, parameters)
    return Fit(epoch, best_epoch, time.perf_counter() - started, best_loss)


@torch.no_grad()
def _copy(sources: Sequence[Tensor], targets: Sequence[Tensor]) -> None:
    for source, target in zip(sources, targets, strict=True):
        target.copy_(source)
