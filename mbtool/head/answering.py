"""From a support set to a posterior, and from that to answers."""

import math
from types import ModuleType

import numpy as np

from mbtool.episode import Array
from mbtool.head.anomaly import unknown_from
from mbtool.head.arrays import indicator, softmax, transposed
from mbtool.head.experts import Experts, as_blocks, cosines
from mbtool.head.posterior import Beliefs, Noise
from mbtool.head.residuals import log_residuals

Posterior = dict[str, Array]
CHUNK = 256  # images that NumPy answers at once, so that they stay in the processor's cache
SAMPLES, CLASS_DRAWS = 32, 128  # of `fixed_noise`
LOG_SHARPNESSES, SHARPNESS_DEVIATION = np.linspace(-1.2, 1.5, 28), 0.4  # of its prior


def posterior_of(experts: Experts, beliefs: Beliefs, noise: Noise, ops: ModuleType) -> Posterior:
    z = beliefs.z + ops.sum(beliefs.z_root * noise.z[:, None], axis=2)
    gamma = beliefs.gamma + beliefs.gamma_deviation * noise.gamma
    return {
        "centre": experts.centre,
        "kernel": experts.kernel * beliefs.gains,
        "offsets": beliefs.offsets,
        "block_shares": softmax(beliefs.z, ops),
        "block_weights": ops.exp(z + gamma),  # [samples, blocks]
        "class_scales": ops.exp(beliefs.omega + beliefs.omega_deviation * noise.omega)[..., None],
        "shifts": beliefs.shifts,
        "sharpness": ops.ones_like(beliefs.gamma),
    }


def cosines_of(posterior: Posterior, features: Array, ops: ModuleType) -> Array:
    """Each example's whitened cosine to each class's mean: [blocks, examples, ways]."""
    blocks = as_blocks(features, posterior["centre"].shape[-1], ops)
    return cosines(posterior["centre"], posterior["kernel"], blocks, ops)


def sampled_logits(posterior: Posterior, scores: Array, ops: ModuleType) -> Array:
    """[samples, ways, examples], from the cosines less their offsets.

    The examples come last, since NumPy is several times slower to reduce over a short last axis.
    """
    mixed = ops.tensordot(posterior["block_weights"], transposed(scores, ops), 1)
    return mixed * posterior["class_scales"] + posterior["shifts"][:, None]


def probabilities_from(posterior: Posterior, scores: Array, ops: ModuleType) -> Array:
    """[examples, ways]: the class probabilities, averaged over the samples and sharpened."""
    if ops is np and scores.shape[1] > CHUNK:  # the samples of many examples would fill the memory
        chunks = np.split(scores, range(CHUNK, scores.shape[1], CHUNK), axis=1)
        return np.concatenate([probabilities_from(posterior, each, np) for each in chunks])
    mean = ops.mean(softmax(sampled_logits(posterior, scores, ops), ops, axis=1), axis=0)
    return sharpened(transposed(mean, ops), posterior["sharpness"], ops)


def sharpened(probabilities: Array, sharpness: Array, ops: ModuleType) -> Array:
    return softmax(sharpness * ops.log(probabilities + 1e-30), ops)


def sharpness_for(left_out: Array, judged: Array, ops: ModuleType) -> Array:
    """[1]: the power of the probabilities that the left-out answers call for.

    Gamma has learned what suits the training domains, and a new one may be easier or harder than
    any. `judged` is one-hot in the examples that are evidence. Classes count alike, as among the
    queries, and one class alone says nothing: sharpening would only favour it further.
    """
    sizes = ops.sum(judged, axis=0)
    shares, known = judged / ops.maximum(sizes, 1), ops.sum(ops.minimum(sizes, 1))
    effective = known / (ops.sum(shares * shares) + 1e-9)
    weights = shares * effective * ops.maximum(known - 1, 0) / (ops.sum(ops.ones_like(sizes)) - 1)
    log_posterior = [
        ops.sum(weights * ops.log(sharpened(left_out, math.exp(each), ops) + 1e-30))
        - (each / SHARPNESS_DEVIATION) ** 2 / 2
        for each in LOG_SHARPNESSES.tolist()
    ]
    chances = softmax(ops.stack(log_posterior), ops)
    return ops.exp(ops.sum(chances * LOG_SHARPNESSES.astype(np.float32), keepdims=True))


def mixed(posterior: Posterior, cosines: Array, ops: ModuleType) -> Array:
    """[examples, ways]: the cosines averaged over the blocks, each block by its weight."""
    return ops.sum(posterior["block_shares"][:, None, None] * cosines, axis=0)


def answer(posterior: Posterior, features: Array, ops: ModuleType) -> tuple[Array, Array]:
    """Probabilities [examples, ways], and `unknown` [examples]."""
    blocks = as_blocks(features, posterior["centre"].shape[-1], ops)
    each = cosines(posterior["centre"], posterior["kernel"], blocks, ops)
    probabilities = probabilities_from(posterior, each - posterior["offsets"], ops)
    residuals = log_residuals(posterior, blocks, ops)
    unknown = unknown_from(posterior, mixed(posterior, each, ops), residuals, ops)
    # A blank page is like no class, unless the examples have one too.
    # This is no product, since LiteRT's converter can crash on a constant factor of zero.
    unseen = ops.maximum(blank(blocks[0], ops) - posterior["blank_examples"], 0)
    even = ops.mean(probabilities, axis=1, keepdims=True)
    return probabilities + unseen[:, None] * (even - probabilities), ops.maximum(unknown, unseen)


def blank(features: Array, ops: ModuleType) -> Array:
    """[examples]: 1 for a page with no ink, whose features are all equal, and otherwise 0."""
    spread = ops.max(features, axis=1) - ops.min(features, axis=1)
    return indicator(spread <= 0, spread, ops)


def fixed_noise(features: Array, members: Array, blocks: int, ops: ModuleType) -> Noise:
    """The same draws every time, dealt to the classes by their content and not by their names."""
    half = np.random.RandomState(0).standard_normal((SAMPLES // 2, blocks + 1 + CLASS_DRAWS))
    half /= np.sqrt(np.mean(half * half, axis=0))
    draws = np.concatenate([half, -half]).astype(np.float32)
    contents = ops.sum(members * ops.sum(features, axis=1, keepdims=True), axis=0)
    ranks = ops.argsort(ops.argsort(contents)) % CLASS_DRAWS
    omega = ops.take(draws[:, blocks + 1 :], ranks, axis=1)
    return Noise(draws[:, :blocks], omega, draws[:, blocks : blocks + 1])
