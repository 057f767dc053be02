"""How a network's outputs score targets. A method is given one, and works with any."""

from typing import Protocol

import tensorflow as tf
import tensorflow_probability as tfp


class Likelihood(Protocol):
    def nll(self, outputs: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
        """[examples, outputs] and their targets to [examples], in nats."""

    def mixture(self, outputs: tf.Tensor) -> tfp.distributions.Distribution:
        """[samples, examples, outputs] to the mean of the samples' distributions."""


class Categorical:
    def nll(self, outputs: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
        truth = tf.one_hot(targets, tf.shape(outputs)[-1], dtype=outputs.dtype)
        return -tf.reduce_sum(truth * tf.nn.log_softmax(outputs), axis=-1)

    def mixture(self, outputs: tf.Tensor) -> tfp.distributions.Distribution:
        log_mean = tfp.math.reduce_logmeanexp(tf.nn.log_softmax(outputs), axis=0)
        return tfp.distributions.Categorical(logits=log_mean)
