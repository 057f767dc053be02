"""LGM-Net (Li et al. 2019): a matching network whose last layers are generated for each task."""

import math

import tensorflow as tf

from mbtool.episode import Examples
from mbtool.methods.base.contract import Posterior
from mbtool.methods.baselines.matching import Matching
from mbtool.nets import classes
from mbtool.nets.mlp import Mlp
from mbtool.nets.randomness import Randomness
from mbtool.nets.weights import Weights, dense
from mbtool.settings.presets.lgm_net import LgmNetSettings

FIRST_GATE = 0.1


class LgmNet(Matching):
    @property
    def settings(self) -> LgmNetSettings:
        return self.recipe.lgm_net

    def build(self) -> None:
        super().build()
        settings, width = self.settings, self.learner.shapes["head/kernel"][0]
        hidden, latents = settings.hidden, settings.latents
        self.encoder = Mlp("encoder", [width, hidden, hidden, 2 * latents], "relu", self.variables)
        outputs = width if settings.residual else hidden
        self.layers = {"first": (width, hidden), "second": (hidden, outputs)}
        for name, (inputs, outputs) in self.layers.items():
            size = (inputs + 1) * outputs
            gain = math.sqrt(2 * latents / (latents + size))  # this gives Glorot's scale
            self.variables.add_dense(f"generator/{name}", latents, size, gain)
        if settings.residual:
            self.variables.add("generator/gate", FIRST_GATE)

    def adapt(self, support: Examples, seed: tf.Tensor, samples: int) -> Posterior:
        """Encode the task as a Gaussian, and turn a draw from it into each layer's weights."""
        weights, random = self.variables.read(), Randomness(seed)
        task = self.learner.begin(weights, support)
        features, labels = task.support
        shares = classes.even_shares(labels)[None]
        mean, log_variance = tf.split(shares @ self.encoder(weights, features), 2, axis=1)
        posterior = task.context | {"members": self.members(labels)}
        for name, (inputs, outputs) in self.layers.items():
            noise = random.normal(samples, self.settings.latents) if samples else 0
            drawn = dense(weights, f"generator/{name}", mean + tf.exp(log_variance / 2) * noise)
            rows = tf.reshape(drawn, [-1, inputs + 1, outputs])
            posterior[f"target/{name}/kernel"] = tf.math.l2_normalize(rows[:, :-1], axis=1)
            posterior[f"target/{name}/bias"] = rows[:, -1]
        return posterior | {"keys": classes.unit(self._target(weights | posterior, features))}

    def sample_outputs(self, posterior: Posterior, inputs: tf.Tensor) -> tf.Tensor:
        weights = self.variables.read() | posterior
        return self.attend(posterior, self._target(weights, self.embed(posterior, inputs)))

    def _target(self, weights: Weights, features: tf.Tensor) -> tf.Tensor:
        """[samples, examples, outputs]: the features after the generated layers."""
        hidden = tf.nn.relu(dense(weights, "target/first", features[None]))
        outputs = dense(weights, "target/second", hidden)
        if self.settings.residual:
            return features + weights["generator/gate"] * outputs
        return outputs
