"""The second-order step in JAX, under jit.

Convolution is a matrix product of patches, which measured over twice as fast as lax.conv.
"""

import jax
import jax.numpy as jnp
from jax import Array
from worker import BLOCKS, INNER_STEPS, NORM_EPSILON, STEP_SIZE, Case, Step, serve

Weights = dict[str, Array]


def build(case: Case) -> Step:
    def convolve(maps: Array, kernel: Array) -> Array:
        stride, side = case.stride, -(-maps.shape[1] // case.stride)
        span = (side - 1) * stride + 1
        extra = span + 2 - maps.shape[1]
        maps = jnp.pad(maps, [(0, 0), *[(extra // 2, extra - extra // 2)] * 2, (0, 0)])
        patches = [
            jax.lax.slice(
                maps,
                (0, i, j, 0),
                (len(maps), i + span, j + span, kernel.shape[2]),
                (1, stride, stride, 1),
            )
            for i in range(3)
            for j in range(3)
        ]
        rows = jnp.concatenate(patches, -1).reshape(-1, 9 * kernel.shape[2])
        maps = (rows @ kernel.reshape(-1, kernel.shape[3])).reshape(len(maps), side, side, -1)
        if stride > 1:
            return maps
        odd, half = (0, side % 2), (side + 1) // 2
        maps = jnp.pad(maps, [(0, 0), odd, odd, (0, 0)], constant_values=-jnp.inf)
        return maps.reshape(len(maps), half, 2, half, 2, -1).max((2, 4))

    def forward(weights: Weights, maps: Array, moments: dict) -> Array:
        """Moments that are missing are measured, and filled in."""
        for name in BLOCKS:
            maps = convolve(maps, weights[f"{name}/kernel"])
            if name not in moments:
                mean = maps.mean((0, 1, 2))
                moments[name] = mean, (maps * maps).mean((0, 1, 2)) - mean * mean
            mean, variance = moments[name]
            scale = weights[f"{name}/scale"] * jax.lax.rsqrt(variance + NORM_EPSILON)
            maps = jax.nn.relu(maps * scale + (weights[f"{name}/shift"] - mean * scale))
        return maps.reshape(len(maps), -1) @ weights["head/kernel"] + weights["head/bias"]

    def nll(logits: Array, labels: Array) -> Array:
        return -jnp.take_along_axis(jax.nn.log_softmax(logits), labels[:, None], 1).mean()

    def query_loss(weights: Weights, *episode: Array) -> Array:
        support, labels, queries, answers = episode
        for _ in range(INNER_STEPS):
            gradients = jax.grad(lambda each: nll(forward(each, support, {}), labels))(weights)
            weights = {name: weights[name] - STEP_SIZE * gradients[name] for name in weights}
        forward(weights, support, moments := {})
        return nll(forward(weights, queries, moments), answers)

    meta_gradient = jax.jit(jax.grad(query_loss))
    weights, episode = jax.device_put((case.weights, case.episode))
    return lambda: jax.device_get(meta_gradient(weights, *episode))


if __name__ == "__main__":
    serve(build)
