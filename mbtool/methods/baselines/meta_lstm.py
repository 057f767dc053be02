"""The meta-learner LSTM (Ravi and Larochelle 2017): an optimiser whose cell holds the weights."""

import math

import numpy as np
import tensorflow as tf

from mbtool.episode import Examples
from mbtool.methods.base.adaptive import AdaptiveMethod
from mbtool.methods.base.contract import Posterior
from mbtool.methods.base.inner_loop import Loss
from mbtool.nets.weights import Weights, dense
from mbtool.settings.presets.meta_lstm import MetaLstmSettings

LOG_RANGE = 10  # the LSTM reads the logs of sizes down to exp(-10)
FIRST_KEEPING = 4.5  # the forget gate's bias, at which a step keeps 99% of each weight


class MetaLstm(AdaptiveMethod):
    """One small LSTM serves every weight. It starts out as gradient descent."""

    @property
    def settings(self) -> MetaLstmSettings:
        return self.recipe.meta_lstm

    def build(self) -> None:
        super().build()
        hidden = self.settings.hidden
        for name, shape, bias in (
            ("lstm", (4 + hidden, 4 * hidden), 0),
            ("forget", (hidden + 2, 1), FIRST_KEEPING),
            ("input", (hidden + 2, 1), math.log(self.inner.step_size)),
        ):
            self.variables.add_kernel(f"optimiser/{name}/kernel", shape, gain=0.03)
            self.variables.add(f"optimiser/{name}/bias", np.full(shape[1], bias))

    def adapt(self, support: Examples, seed: tf.Tensor, samples: int) -> Posterior:
        """theta_k = f_k * theta_(k-1) - i_k * grad L, with gates f and i for each weight."""
        weights = self.variables.read()
        task = self.learner.begin(weights, support)
        loss, initial = self.support_loss(weights, task), task.initial
        cell = _column(initial)
        shares = _column({n: self.step_size_share(n) + 0 * each for n, each in initial.items()})
        forget = step = tf.zeros_like(cell)
        hidden = memory = tf.tile(step, [1, self.settings.hidden])
        for _ in range(self.inner.steps):
            value, gradient = self._slope(loss, _shaped_like(initial, cell))
            read = [*_size_and_sign(value + tf.zeros_like(cell)), *_size_and_sign(gradient), hidden]
            hidden, memory = _lstm(dense(weights, "optimiser/lstm", tf.concat(read, 1)), memory)
            forget = dense(weights, "optimiser/forget", tf.concat([hidden, cell, forget], 1))
            step = dense(weights, "optimiser/input", tf.concat([hidden, cell, step], 1))
            cell = tf.sigmoid(forget) * cell - shares * tf.sigmoid(step) * gradient
        return self.point_estimate(_shaped_like(initial, cell), task)

    def _slope(self, loss: Loss, adapted: Weights) -> tuple[tf.Tensor, tf.Tensor]:
        """The loss and its gradient. As in the authors' code, meta-training holds both fixed."""
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(adapted)
            value = loss(adapted)
        gradient = _column(tape.gradient(value, adapted, unconnected_gradients="zero"))
        if clip := self.inner.clip:
            gradient = tf.clip_by_value(gradient, -clip, clip)
        return tf.stop_gradient(value), tf.stop_gradient(gradient)


def _lstm(sums: tf.Tensor, memory: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    take, keep, show, news = tf.split(sums, 4, axis=1)
    memory = tf.sigmoid(keep) * memory + tf.sigmoid(take) * tf.tanh(news)
    return tf.sigmoid(show) * tf.tanh(memory), memory


def _size_and_sign(values: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Bring values of any magnitude to about 1 (Andrychowicz et al. 2016)."""
    least = math.exp(-LOG_RANGE)
    size = tf.math.log(tf.maximum(tf.abs(values), least)) / LOG_RANGE
    return size, tf.clip_by_value(values / least, -1, 1)


def _column(weights: Weights) -> tf.Tensor:
    return tf.concat([tf.reshape(weights[name], [-1, 1]) for name in sorted(weights)], axis=0)


def _shaped_like(weights: Weights, column: tf.Tensor) -> Weights:
    """The reverse of `_column`."""
    like = dict(sorted(weights.items()))
    parts = tf.split(column, [tf.size(each) for each in like.values()], num=len(like))
    return {
        name: tf.ensure_shape(tf.reshape(part, tf.shape(each)), each.shape)
        for (name, each), part in zip(like.items(), parts, strict=True)
    }
