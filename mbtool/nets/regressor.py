"""The learner for regression: a fully connected network with one output."""

import numpy as np
import tensorflow as tf

from mbtool.episode import Examples, InputFormat
from mbtool.nets.learner import Learner, Task
from mbtool.nets.mlp import Mlp
from mbtool.nets.weights import Variables, Weights
from mbtool.settings.recipe import Regressor


class MlpRegressor(Learner):
    def __init__(self, settings: Regressor, inputs: InputFormat, variables: Variables) -> None:
        self.scales = inputs.scales if settings.standardise else None
        sizes = [inputs.channels, *settings.widths, 1]
        self.mlp = Mlp("net", sizes, settings.activation, variables, last_gain=0.3)
        # With zero biases, every unit would bend at the same point.
        variables.randomise(f"{self.mlp.layers[0]}/bias")
        self.shapes = {
            name: tuple(variable.shape)
            for name, variable in variables.under("net/").items()
            if settings.adapted == "all" or name.endswith("/bias") or self.mlp.layers[-1] in name
        }

    def begin(self, weights: Weights, support: Examples) -> Task:
        encoded = Examples(self.encode(weights, support.inputs), support.targets)
        return Task(encoded, context={}, initial={name: weights[name] for name in self.shapes})

    def encode(self, weights: Weights, inputs: tf.Tensor) -> tf.Tensor:
        vectors = inputs[:, 0, 0]
        if not self.scales:
            return vectors
        return (vectors - np.array(self.scales.means[:-1])) / np.array(self.scales.deviations[:-1])

    def embed(self, weights: Weights, encoded: tf.Tensor) -> tf.Tensor:
        return self.mlp.hidden(weights, encoded)

    def outputs(self, weights: Weights, encoded: tf.Tensor) -> tf.Tensor:
        return self.mlp(weights, encoded)
