"""LLAMA (Grant et al. 2018): MAML, trained on a Laplace approximation of the evidence."""

import math

import tensorflow as tf

from mbtool.episode import Episode
from mbtool.methods.base.contract import Losses
from mbtool.methods.baselines.maml import Maml
from mbtool.nets.weights import with_ones
from mbtool.settings.presets.llama import LlamaSettings


class Llama(Maml):
    """It adapts and answers as MAML does, and favours tasks' solutions that are flat."""

    @property
    def settings(self) -> LlamaSettings:
        return self.recipe.llama

    def episode_loss(self, episode: Episode, seed: tf.Tensor, progress: tf.Tensor) -> Losses:
        """The queries' NLL, plus half the log determinant of its curvature, with a small weight."""
        settings, (inputs, labels) = self.settings, episode.query
        posterior = self.adapt(episode.support, seed, samples=0)
        (logits,) = tf.unstack(self.sample_outputs(posterior, inputs), 1)
        nll = tf.reduce_mean(self.likelihood.nll(logits, labels))
        volume = log_det_curvature(self.embed(posterior, inputs), logits, settings.damping)
        loss = nll + settings.curvature_weight * volume / 2
        return Losses({"loss": loss}, {"nll": nll, "log_det": volume})


def log_det_curvature(features: tf.Tensor, logits: tf.Tensor, damping: float) -> tf.Tensor:
    """The log determinant of a linear head's Fisher matrix, by K-FAC, less a constant.

    That matrix is the Kronecker product of A, the inputs' second moment, and G, the covariance of
    the logits' gradient. Each is damped by the root of `damping` (Martens and Grosse 2015).
    """
    inputs, answers = with_ones(features), tf.nn.softmax(logits)
    count, ways = tf.unstack(tf.cast(tf.shape(logits), logits.dtype), 2)
    # The queries' dot products have A's eigenvalues, but for zeros, in a far smaller matrix.
    of_inputs = tf.matmul(inputs, inputs, transpose_b=True)
    of_logits = tf.linalg.diag(tf.reduce_sum(answers, axis=0))
    of_logits -= tf.matmul(answers, answers, transpose_a=True)

    def log_det(total: tf.Tensor) -> tf.Tensor:
        identity = tf.eye(tf.shape(total)[0], dtype=total.dtype)
        return tf.linalg.logdet(identity + total / (count * math.sqrt(damping)))

    return ways * log_det(of_inputs) + inputs.shape[1] * log_det(of_logits)
