"""TAML's three variables, inferred from how the experts answer each example when it is left out.

    logit_c = exp(gamma + omega_c) sum_b exp(z_b) cosine_bc + shift_c

z weighs the blocks, omega balances the classes, and gamma sets how sure the whole answer is.
"""

import math
from collections.abc import Mapping
from types import ModuleType
from typing import NamedTuple

import numpy as np

from mbtool.episode import Array
from mbtool.head.arrays import identity_like, softmax, softplus, transposed

Weights = Mapping[str, Array]

NEWTON_STEPS = 3
MOST_SHOTS = 20  # the most shots that a class counts for: no network here has seen hundreds
# The inputs and outputs of the two small networks, which have one hidden layer.
NETWORKS, HIDDEN_WIDTH = {"omega": (4, 3), "gamma": (4, 2)}, 16
# The blocks of unusual patches rise or fall together, by a deviation that is set and not learned:
# too few training domains have small defects for it to be learned. Only a head with such blocks
# has this weight.
JOINT, JOINT_DEVIATION = "z/joint_deviation", 0.5


def first_weights(blocks: int) -> dict[str, np.ndarray | float]:
    """The initial values of all the weights that are not in the two small networks."""
    return {
        "z/relative_mean": np.zeros(blocks),
        "z/log_deviation": np.full(blocks, -0.5),
        "z/shared_mean": 2.0 - math.log(blocks),
        "z/log_shared_deviation": -1.5,
        "z/log_evidence": 0.0,
        "z/log_width": 0.0,
        "classes/log_spread": -0.5,
        "classes/hub_share": 1.0,
    }


class Beliefs(NamedTuple):
    """q(z, omega, gamma | support), which is Gaussian, and the corrections that go with it."""

    gains: Array  # [ways]: the mean of few examples is noisy, and has smaller cosines
    offsets: Array  # [blocks, 1, ways]: how near a class's mean is to the other classes' examples
    z: Array  # [blocks]
    z_root: Array  # [blocks, blocks]: times standard noise, it gives z's deviations
    omega: Array  # [ways]
    omega_deviation: Array
    shifts: Array  # [ways]
    gamma: Array  # [1]
    gamma_deviation: Array


class Noise(NamedTuple):
    """Standard normal draws. Zeros give the naive approximation."""

    z: Array  # [samples, blocks]
    omega: Array  # [samples, ways]
    gamma: Array  # [samples, 1]


class Inference:
    def __init__(
        self, weights: Weights, cosines: Array, members: Array, trusted: Array, ops: ModuleType
    ) -> None:
        """`cosines` are left-out ones. `trusted` [examples] is 0 where a label is only a guess."""
        self.weights, self.members, self.ops = weights, members, ops
        self.sizes = ops.sum(members, axis=0)
        self.judged = trusted[:, None] * members * ops.clip(self.sizes - 1, 0, 1)
        self.counts = ops.sum(self.judged * ops.minimum(MOST_SHOTS / self.sizes, 1), axis=1)
        rivals = (1 - members) * ops.sum(members / self.sizes, axis=1, keepdims=True)
        self.rivals = rivals / ops.sum(rivals, axis=0)  # averages the other classes' examples
        self.gained = cosines * self._gains(self.sizes - members)
        self.hubs = ops.sum(self.gained * self.rivals, axis=1, keepdims=True)
        self.offsets = weights["classes/hub_share"] * self.hubs
        self.scores = self.gained - self.offsets

    def beliefs(self, adapt_z: bool) -> Beliefs:
        ops, weights = self.ops, self.weights
        z, covariance = self._laplace(adapt_z)
        logits = ops.sum(ops.exp(z)[:, None, None] * self.scores, axis=0)
        hubs = ops.sum(ops.exp(z)[:, None] * self.hubs[:, 0], axis=0)
        omega = self._network("omega", self._of_classes(logits, hubs))
        gamma = self._network("gamma", self._of_task(logits))
        self.covariance = covariance
        return Beliefs(
            self._gains(self.sizes),
            self.offsets,
            z,
            ops.exp(weights["z/log_width"]) * ops.linalg.cholesky(covariance),
            omega=omega[:, 0],
            omega_deviation=softplus(omega[:, 1] - 1.5, ops),
            shifts=omega[:, 2],
            gamma=gamma[:, 0],
            gamma_deviation=softplus(gamma[:, 1] - 1, ops),
        )

    def unaided_scores(self, z: Array) -> Array:
        """The left-out scores, with each example's own pull on z undone by one Newton step."""
        pulls = self._pulls(z)[0]
        return self.scores * self.ops.exp(-self.covariance @ pulls)[..., None]

    def _laplace(self, adapt_z: bool) -> tuple[Array, Array]:
        """The mode and covariance of z, under a learned prior and the left-out likelihood."""
        ops, weights = self.ops, self.weights
        z = mean = weights["z/shared_mean"] + weights["z/relative_mean"]
        own = ops.exp(2 * weights["z/log_deviation"]) if adapt_z else 0 * mean + 1e-4
        own = own * identity_like((mean[:, None] * mean)[None], ops)
        if adapt_z and JOINT in weights:
            own = own + weights[JOINT][:, None] * weights[JOINT]
        prior_precision = ops.linalg.inv(own + ops.exp(2 * weights["z/log_shared_deviation"]))
        for _ in range(NEWTON_STEPS):
            pulls, curvature = self._pulls(z)
            covariance = ops.linalg.inv(prior_precision + curvature)
            gradient = ops.sum(pulls, axis=1) - ops.sum(prior_precision * (z - mean), axis=1)
            z = z + ops.clip(ops.sum(covariance * gradient, axis=1), -1, 1)
        return z, (covariance + transposed(covariance, ops)) / 2

    def _pulls(self, z: Array) -> tuple[Array, Array]:
        """Each example's gradient of the log-likelihood in z, and the Fisher information."""
        ops, blocks = self.ops, z.shape[0]
        counts = ops.exp(self.weights["z/log_evidence"]) * self.counts[:, None]
        parts = ops.exp(z)[:, None, None] * self.scores
        probabilities = softmax(ops.sum(parts, axis=0), ops)
        slopes = parts - ops.sum(parts * probabilities, axis=2, keepdims=True)
        weighed = ops.reshape(slopes * (counts * probabilities), (blocks, -1))
        fisher = weighed @ transposed(ops.reshape(slopes, (blocks, -1)), ops)
        return ops.sum(slopes * (counts * self.members), axis=2), fisher

    def _of_classes(self, logits: Array, hubs: Array) -> list[Array]:
        """How small each class is, whether it can be judged, how tight it is, and how central."""
        ops = self.ops
        judged = ops.sum(self.judged, axis=0)
        known = ops.minimum(judged, 1)
        own = ops.sum(logits * self.judged, axis=0) / ops.maximum(judged, 1)
        usual = ops.sum(own) / ops.maximum(ops.sum(known), 1)
        return [1 / self.sizes, known, known * (own - usual) / 3, hubs - ops.mean(hubs)]

    def _of_task(self, logits: Array) -> list[Array]:
        """The task's error, its size, how far apart its classes are, and its logits' scatter."""
        ops, members, total = self.ops, self.members, self.ops.sum(self.counts)

        def mean(values: Array, without_evidence: float) -> Array:
            return (ops.sum(self.counts * values) + 2 * without_evidence) / (total + 2)

        own = ops.sum(logits * members, axis=1)
        margins = own - ops.max(logits - 1000 * members, axis=1)
        error = mean((1 - ops.tanh(margins)) / 2, 0.3)
        centred = logits - ops.sum(logits * self.rivals, axis=0)
        variance = ops.mean(ops.sum(centred * centred * self.rivals, axis=0))
        deviation = ops.sqrt((total * variance + 4) / (total + 4))
        gap = ops.maximum(mean(ops.sum(centred * members, axis=1) / deviation, 3.0), 0.5)
        shots = total / ops.sum(ops.ones_like(self.sizes))
        ratios = [error / 0.3, (shots + 0.5) / 6, gap / 3, deviation]
        return [ops.log(ratio)[None] for ratio in ratios]

    def _gains(self, sizes: Array) -> Array:
        ops = self.ops
        return ops.sqrt(1 + ops.exp(self.weights["classes/log_spread"]) / ops.maximum(sizes, 1))

    def _network(self, name: str, columns: list[Array]) -> Array:
        def dense(layer: str, inputs: Array) -> Array:
            kernel, bias = (self.weights[f"{name}/{layer}/{part}"] for part in ("kernel", "bias"))
            return inputs @ kernel + bias

        return dense("out", self.ops.tanh(dense("hidden", self.ops.stack(columns, axis=1))))
