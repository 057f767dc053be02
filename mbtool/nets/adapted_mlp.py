"""Fully connected layers that take gradient steps on a task, in two forms that agree.

Both work on [rows, samples, width], and adapt each row apart from the others.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import tensorflow as tf

from mbtool.nets.mlp import Mlp
from mbtool.nets.weights import Weights, dense

OutputLoss = Callable[[tf.Tensor], tf.Tensor]


class Step(NamedTuple):
    size: tf.Tensor | float
    second_order: bool = True  # if false, the outer gradient treats the step as a constant
    clip: tf.Tensor | float | None = None  # limits each entry of a gradient; CopiedMlp only
    factors: Weights | None = None  # multiply the step size of each weight; CopiedMlp only


@dataclass(frozen=True)
class CopiedMlp:
    """Each row has its own copy of the adapted weights."""

    mlp: Mlp
    shared: Weights
    copies: Weights

    def __call__(self, inputs: tf.Tensor) -> tf.Tensor:
        return self.mlp(self.shared | self.copies, inputs)

    def stepped(self, inputs: tf.Tensor, loss: OutputLoss, step: Step) -> Self:
        """Return the network after one gradient step on the loss of its outputs for `inputs`."""
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(self.copies)
            value = loss(self(inputs))
        copies = {}
        for name, gradient in tape.gradient(value, self.copies).items():
            if step.clip is not None:
                gradient = tf.clip_by_value(gradient, -step.clip, step.clip)
            if not step.second_order:
                gradient = tf.stop_gradient(gradient)
            size = step.size * step.factors[name] if step.factors else step.size
            copies[name] = self.copies[name] - size * gradient
        return replace(self, copies=copies)


class Change(NamedTuple):
    """One step of a layer: its kernel moves by inputs^T outputs, and its bias by sum(outputs)."""

    inputs: tf.Tensor  # [rows, samples, inputs]
    outputs: tf.Tensor  # [rows, samples, outputs]


@dataclass(frozen=True)
class FactoredMlp:
    """The adapted weights are never built, so a step costs little more than a pass.

    A layer's gradient is X'D, for its inputs X and the gradient D of its outputs. After a step of
    size a, the layer maps x to x W + b - a (x X' + 1) D.
    """

    mlp: Mlp
    shared: Weights
    adapted_layers: list[str]
    changes: dict[str, list[Change]] = field(default_factory=dict)

    def __call__(self, inputs: tf.Tensor) -> tf.Tensor:
        return self._passed(inputs)[self.mlp.layers[-1]].outputs

    def stepped(self, inputs: tf.Tensor, loss: OutputLoss, step: Step) -> Self:
        """Return the network after one gradient step on the loss of its outputs for `inputs`."""
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(inputs)
            passed = self._passed(inputs)
            value = loss(passed[self.mlp.layers[-1]].outputs)
        outputs = {layer: passed[layer].outputs for layer in self.adapted_layers}
        changes = {}
        for layer, gradient in tape.gradient(value, outputs).items():
            factors = passed[layer].inputs, gradient
            seen, gradient = factors if step.second_order else map(tf.stop_gradient, factors)
            changes[layer] = [*self.changes.get(layer, []), Change(seen, -step.size * gradient)]
        return replace(self, changes=changes)

    def _passed(self, inputs: tf.Tensor) -> dict[str, Change]:
        """What goes into each layer, and what comes out before its activation."""
        passed = {}
        for layer in self.mlp.layers:
            outputs = dense(self.shared, layer, inputs)
            for change in self.changes.get(layer, []):
                outputs += (tf.matmul(inputs, change.inputs, transpose_b=True) + 1) @ change.outputs
            passed[layer] = Change(inputs, outputs)
            inputs = self.mlp.activation(outputs)
        return passed


AdaptedMlp = CopiedMlp | FactoredMlp


def ready_to_adapt(
    mlp: Mlp, weights: Weights, layers: list[str], rows: tf.Tensor | int, factored: bool
) -> AdaptedMlp:
    if factored:
        return FactoredMlp(mlp, weights, layers)
    copies = {name: tf.repeat(weights[name][None], rows, axis=0) for name in weight_names(layers)}
    return CopiedMlp(mlp, weights, copies)


def weight_names(layers: list[str]) -> list[str]:
    return [f"{layer}/{part}" for layer in layers for part in ("kernel", "bias")]
