"""Learners for regression: a whole network, or gated features under a ridge head."""

import math

import numpy as np
import tensorflow as tf

from mbtool.episode import Examples, InputFormat
from mbtool.nets.learner import Learner, Nll, Task
from mbtool.nets.mlp import Mlp
from mbtool.nets.weights import Variables, Weights
from mbtool.settings.recipe import Regressor

FIRST_RIDGE, LEAST_RIDGE = 0.02, 1e-4  # variances, of y if it is standardised
FIRST_LAYER_SHARPNESS = 2.0


def build_regressor(settings: Regressor, inputs: InputFormat, variables: Variables) -> Learner:
    kind = RidgeRegressor if settings.head == "ridge" else WholeRegressor
    return kind(settings, inputs, variables)


class MlpLearner(Learner):
    def __init__(self, settings: Regressor, inputs: InputFormat) -> None:
        scales = inputs.scales if settings.standardise else None
        self.means = np.array(scales.means) if scales else np.zeros(inputs.channels + 1)
        self.deviations = np.array(scales.deviations) if scales else np.ones(inputs.channels + 1)

    def encode(self, weights: Weights, inputs: tf.Tensor) -> tf.Tensor:
        return (inputs[:, 0, 0] - self.means[:-1]) / self.deviations[:-1]


class WholeRegressor(MlpLearner):
    """Every weight is adapted."""

    def __init__(self, settings: Regressor, inputs: InputFormat, variables: Variables) -> None:
        super().__init__(settings, inputs)
        sizes = [inputs.channels, *settings.widths, 1]
        self.mlp = Mlp("net", sizes, settings.activation, variables, last_gain=0.3)
        # With zero biases, every unit would bend at the same point.
        variables.randomise(f"{self.mlp.layers[0]}/bias")
        self.shapes = {name: tuple(each.shape) for name, each in variables.under("net/").items()}

    def begin(self, weights: Weights, support: Examples) -> Task:
        encoded = Examples(self.encode(weights, support.inputs), support.targets)
        return Task(encoded, context={}, initial={name: weights[name] for name in self.shapes})

    def embed(self, weights: Weights, encoded: tf.Tensor) -> tf.Tensor:
        return self.mlp.hidden(weights, encoded)

    def outputs(self, weights: Weights, encoded: tf.Tensor) -> tf.Tensor:
        return self.mlp(weights, encoded)


class RidgeRegressor(MlpLearner):
    """y = (features(x) * gates(context)) . head, of which the context and the head are adapted.

    Gradient steps are poor at a linear fit through a few points, so that part is solved exactly.
    With F the support's gated features, K = F F' + ridge I and r = y - F head, the inner loop
    descends -log N(r; 0, K), and so picks the features. The head then moves by F' K^-1 r.
    """

    def __init__(self, settings: Regressor, inputs: InputFormat, variables: Variables) -> None:
        super().__init__(settings, inputs)
        width = settings.widths[-1]
        self.mlp = Mlp("net", [inputs.channels, *settings.widths], settings.activation, variables)
        for part in ("kernel", "bias"):
            variables.randomise(f"{self.mlp.layers[0]}/{part}", FIRST_LAYER_SHARPNESS)
        variables.add_kernel("head/gating", (settings.context, width))
        variables.add("head/log_ridge", math.log(FIRST_RIDGE))
        self.shapes = {"head/context": (1, settings.context), "head/kernel": (width, 1)}
        for name, shape in self.shapes.items():
            variables.add(name, np.zeros(shape))

    def begin(self, weights: Weights, support: Examples) -> Task:
        targets = (support.targets - self.means[-1]) / self.deviations[-1]
        encoded = Examples(self.encode(weights, support.inputs), targets)
        context = {name: weights[name] for name in ("head/gating", "head/log_ridge")}
        return Task(encoded, context, initial={name: weights[name] for name in self.shapes})

    def support_losses(self, weights: Weights, task: Task, nll: Nll) -> tf.Tensor:
        """Each point's NLL given those before it, less a constant."""
        _, root, surprises = self._factorise(weights, task)
        return surprises[..., 0] ** 2 / 2 + tf.math.log(tf.linalg.diag_part(root))

    def finish(self, adapted: Weights, task: Task) -> Weights:
        features, root, surprises = self._factorise(task.context | adapted, task)
        pulls = tf.linalg.triangular_solve(root, surprises, adjoint=True)
        move = tf.matmul(features, pulls, transpose_a=True)
        return adapted | {"head/kernel": adapted["head/kernel"] + move}

    def encode(self, weights: Weights, inputs: tf.Tensor) -> tf.Tensor:
        return self.mlp(weights, super().encode(weights, inputs))

    def embed(self, weights: Weights, encoded: tf.Tensor) -> tf.Tensor:
        return encoded * tf.sigmoid(
            tf.tensordot(weights["head/context"], weights["head/gating"], 1)
        )

    def outputs(self, weights: Weights, encoded: tf.Tensor) -> tf.Tensor:
        return self.embed(weights, encoded) @ weights["head/kernel"]

    def _factorise(self, weights: Weights, task: Task) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """F; the Cholesky root L of K; and L^-1 r."""
        features, targets = self.embed(weights, task.support.inputs), task.support.targets
        ridge = LEAST_RIDGE + tf.exp(weights["head/log_ridge"])
        noise = ridge * tf.eye(tf.size(targets), dtype=ridge.dtype)
        root = tf.linalg.cholesky(tf.matmul(features, features, transpose_b=True) + noise)
        residuals = targets[:, None] - features @ weights["head/kernel"]
        return features, root, tf.linalg.triangular_solve(root, residuals)
