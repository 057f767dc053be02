"""Tuned TAML with its task temperature, in NumPy. `graphs.py` is the same for any method.

It serves builtin:characters, and other tuned TAML runs of the same shape.
"""

import math
from dataclasses import replace

import numpy as np

from mbtool.inference.heads import convnet, tuned_taml
from mbtool.inference.heads.protocol import Answers, Known
from mbtool.inference.heads.refitting import SPREAD, Refitting
from mbtool.inference.heads.tuned_taml import Weights, log_softmax, unit
from mbtool.runs.run import Run, RunSettings
from mbtool.settings.presets import TAML
from mbtool.temperatures import FOLDS, LOG_FACTORS, LOG_PRIOR
from mbtool.uncertainty.folds import deal_into_folds

FACTORS = np.exp(LOG_FACTORS, dtype=np.float32)
MOST_FOR_MOMENTS = 512  # images


def has_numpy_twin(settings: RunSettings) -> bool:
    recipe, tuned = (
        settings.recipe,
        TAML["images" if settings.inputs.has_images else "features"]["tuned"],
    )
    if not (settings.method == "taml" and recipe.network and recipe.inner and recipe.taml):
        return False
    network = replace(recipe.network, shrinkage=1.0, task_temperature=False)
    is_tuned = (network, recipe.taml) == (tuned.network, tuned.taml) and not recipe.inner.clip
    return is_tuned and settings.inputs.size <= 32  # larger maps would be averaged on a grid


class CosineHead:
    def __init__(self, run: Run) -> None:
        self.recipe, self.weights = run.settings.recipe, dict(run.best_weights())
        assert self.recipe.network
        self.blocks = self.recipe.network.blocks
        self.drawings = run.settings.inputs.drawings and run.settings.inputs.has_images

    def adapt(self, known: Known) -> "AdaptedCosine":
        return AdaptedCosine(self, known)

    def embed(self, inputs: np.ndarray) -> np.ndarray:
        return self.features(self.moments(inputs), inputs)

    def moments(self, inputs: np.ndarray) -> Weights:
        sample = _by_content(inputs)[:: math.ceil(len(inputs) / MOST_FOR_MOMENTS)]
        return convnet.moments_of(self.blocks, self.weights, inputs[sample])

    def features(self, moments: Weights, inputs: np.ndarray) -> np.ndarray:
        return convnet.features_of(self.blocks, {**self.weights, **moments}, inputs)

    def blank(self, inputs: np.ndarray) -> np.ndarray:
        """[images]: 1 for a drawing with no ink, and otherwise 0."""
        has_none = inputs.reshape(len(inputs), -1).max(axis=1) <= 0
        return (has_none & self.drawings).astype(np.float32)


class AdaptedCosine(Refitting):
    def __init__(self, owner: CosineHead, known: Known) -> None:
        inputs, labels, trusted, repeats = known
        moments = owner.moments(inputs)
        self.owner, self.features = owner, owner.features(moments, inputs)
        super().__init__(self.features, labels, repeats)
        self.posterior = {
            **moments,
            **self._fitted(np.ones(len(labels), bool)),
            "temperature/log_weights": self._temperature(trusted),
            "blank_examples": owner.blank(inputs).max(),
        }

    def answer(self, inputs: np.ndarray) -> Answers:
        seen = 1 - self.owner.blank(inputs) * (1 - self.posterior["blank_examples"])
        return self._answers(self.posterior, self.owner.features(self.posterior, inputs), seen)

    def answer_from(self, kept: np.ndarray, asked: np.ndarray) -> Answers:
        seen = np.ones(asked.sum(), np.float32)
        return self._answers(self.posterior | self._fitted(kept), self.features[asked], seen)

    def _fitted(self, kept: np.ndarray) -> dict[str, np.ndarray]:
        features, labels = self.features[kept], self.labels[kept]
        head = tuned_taml.adapt(self.owner.recipe, self.owner.weights, features, labels)
        members = np.eye(labels.max() + 1, dtype=np.float32)[labels].T
        gains = np.sqrt(1 + SPREAD / members.sum(axis=1, keepdims=True))
        return {
            **head,
            "centres/embedded": gains * unit(members @ tuned_taml.whiten(head, features)),
            "centres/features": unit(members @ unit(features)),
        }

    def _answers(self, posterior: Weights, features: np.ndarray, seen: np.ndarray) -> Answers:
        whitened = tuned_taml.whiten(posterior, features)
        logits = seen[:, None] * tuned_taml.logits(self.owner.weights, posterior, whitened)
        each = np.exp(log_softmax(FACTORS[:, None, None] * logits))
        probabilities = np.tensordot(np.exp(posterior["temperature/log_weights"]), each, 1)
        cosines = whitened @ posterior["centres/embedded"].T
        cosines += unit(features) @ posterior["centres/features"].T
        nearest = cosines.max(axis=1) / (math.sqrt(1 + SPREAD) + 1)
        return Answers(probabilities, np.clip(1 - seen * nearest, 0, 1))

    def _temperature(self, trusted: np.ndarray) -> np.ndarray:
        """The log posterior over the temperature's factors. Each class counts alike in it."""
        labels, order = self.labels, _by_content(self.features)
        fold_of = deal_into_folds(labels[order], FOLDS, np)[np.argsort(order)]
        shares = (trusted & (fold_of >= 0)) / np.bincount(labels)[labels]
        shares *= shares.sum() / ((shares @ shares) or 1)
        log_weights = LOG_PRIOR.copy()
        for asked in (fold_of == fold for fold in range(fold_of.max() + 1)):
            head, rows = self._fitted(~asked), np.flatnonzero(asked)
            whitened = tuned_taml.whiten(head, self.features[rows])
            logits = tuned_taml.logits(self.owner.weights, head, whitened)
            for place, factor in enumerate(FACTORS):
                of_truth = log_softmax(factor * logits)[np.arange(len(rows)), labels[rows]]
                log_weights[place] += shares[rows] @ of_truth
        return log_softmax(log_weights).astype(np.float32)


def _by_content(inputs: np.ndarray) -> np.ndarray:
    return np.argsort(inputs.reshape(len(inputs), -1).sum(axis=1), kind="stable")
