"""Tuned TAML's naive adaptation of a cosine head, in NumPy.

It is the twin of `methods/taml` and `nets/heads`, which explain it. A test holds them equal.
"""

import math
from collections.abc import Mapping

import numpy as np

from mbtool.settings.recipe import Recipe

Weights = Mapping[str, np.ndarray]


def adapt(recipe: Recipe, weights: Weights, features: np.ndarray, labels: np.ndarray) -> Weights:
    assert recipe.network and recipe.inner
    members = np.eye(labels.max() + 1, dtype=np.float32)[labels]
    averaging = (members / members.sum(axis=0)).T
    centre = (averaging @ features).mean(axis=0)
    directions = unit(features - centre)
    residuals = directions - members @ (averaging @ directions)
    left, right = _whitening(residuals / math.sqrt(recipe.network.shrinkage))
    task = {"head/centre": centre, "head/whitening/left": left, "head/whitening/right": right}
    whitened = whiten(task, features)

    decay, class_weights, init_scale = _balance(weights, whitened, members)
    kernel, bias = init_scale * unit(members.T @ whitened).T, np.zeros_like(members[0])
    sharpness = np.exp(weights["head/log_support_sharpness"])
    shares = sharpness * (class_weights @ averaging)[:, None]
    rate = recipe.inner.step_size * recipe.inner.step_size_pace
    for _ in range(recipe.inner.steps):
        errors = shares * (np.exp(log_softmax(sharpness * (whitened @ kernel + bias))) - members)
        kernel = kernel - rate * weights["step_sizes/head/kernel/factor"] * (whitened.T @ errors)
        bias = bias - rate * weights["step_sizes/head/bias/factor"] * errors.sum(axis=0)
        rate *= decay
    return task | {"sampled/head/kernel": kernel[None], "sampled/head/bias": bias[None]}


def logits(weights: Weights, posterior: Weights, whitened: np.ndarray) -> np.ndarray:
    outputs = whitened @ posterior["sampled/head/kernel"][0] + posterior["sampled/head/bias"]
    return np.exp(weights["head/log_sharpness"]) * outputs


def whiten(posterior: Weights, features: np.ndarray) -> np.ndarray:
    centred = features - posterior["head/centre"]
    left, right = posterior["head/whitening/left"], posterior["head/whitening/right"]
    return unit(centred - centred @ left.T @ right)


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.sqrt(np.maximum(np.vecdot(vectors, vectors), 1e-6))[..., None]


def log_softmax(values: np.ndarray) -> np.ndarray:
    shifted = values - values.max(axis=-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))


def _whitening(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    count, width = rows.shape
    identity = np.eye(min(count, width), dtype=np.float32)
    if count > width:
        return identity - np.linalg.inv(np.linalg.cholesky(identity + rows.T @ rows)), identity
    root = np.linalg.cholesky(identity + rows @ rows.T)
    return np.linalg.inv(root) @ rows, np.linalg.inv(root + identity) @ rows


def _balance(
    weights: Weights, features: np.ndarray, members: np.ndarray
) -> tuple[float, np.ndarray, float]:
    """f(gamma), g(omega) and g(z), at the inference network's means."""

    def dense(name: str, inputs: np.ndarray) -> np.ndarray:
        return inputs @ weights[f"{name}/kernel"] + weights[f"{name}/bias"]

    def two_layers(first: str, second: str, inputs: np.ndarray) -> np.ndarray:
        return dense(second, np.maximum(dense(first, inputs), 0))

    def mean_of(name: str, inputs: np.ndarray) -> np.ndarray:
        return two_layers(f"posterior/{name}/hidden", f"posterior/{name}/out", inputs)[:, 0]

    sizes = members.sum(axis=0)[:, None]
    examples = two_layers("encoder/similarities", "encoder/example", _described(features, members))
    classes = _pooled(examples, members, sizes)
    encoded = two_layers("encoder/hidden", "encoder/class", classes)
    task = _pooled(encoded, np.ones_like(sizes), sizes.mean(keepdims=True))
    omega = mean_of("omega", np.hstack([classes, task.repeat(len(classes), axis=0)]))
    decay = (1 + math.tanh((mean_of("gamma", task)[0] + 0.6) / 2)) / 2
    return (
        decay,
        len(omega) * np.exp(log_softmax(omega)),
        float(np.logaddexp(0, mean_of("z", task)[0])),
    )


def _described(features: np.ndarray, members: np.ndarray) -> np.ndarray:
    """Each example's cosine to its own class and to the nearest other."""
    sums, has_classmates = members.T @ features, np.minimum(members @ members.sum(axis=0) - 1, 1)
    own = has_classmates * np.vecdot(features, unit(members @ sums - features))
    rival = (features @ unit(sums).T - 2 * members).max(axis=1)
    return np.stack(
        [4 * own, 4 * rival, 4 * has_classmates * (own - rival), has_classmates], axis=1
    )


def _pooled(values: np.ndarray, members: np.ndarray, shots: np.ndarray) -> np.ndarray:
    """Each set's four moments, and its size."""
    averaging = (members / members.sum(axis=0)).T
    mean = averaging @ values
    centred = values - members @ mean
    variance = averaging @ (centred * centred)
    scores = centred / np.sqrt(members @ variance + 1e-2)
    squares = scores * scores
    higher = [0.1 * averaging @ (squares * each) for each in (scores, squares)]
    return np.hstack([mean, variance, *higher, np.log(np.minimum(shots, 20) / 6)])
