"""The balancing variables that a trained TAML run infers, and what each of them is worth."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import tensorflow as tf

from mbtool.data.dataset import Dataset
from mbtool.data.sampler import Stream
from mbtool.data.shards import read_episodes
from mbtool.episode import Episode, Examples
from mbtool.methods.base.tracing import episode_spec
from mbtool.methods.taml.inference_network import Latents
from mbtool.methods.taml.method import Taml
from mbtool.metrics.intervals import mean_interval
from mbtool.runs.checkpoints import trained_method
from mbtool.runs.run import Run

Inferred = dict[str, np.ndarray]  # each with a row for each task


class BalanceProbe:
    """Reads what TAML infers for tasks. Every figure is taken at the posterior's mean."""

    def __init__(self, run: Run) -> None:
        method = trained_method(run)
        assert isinstance(method, Taml)
        self.method, episode = method, episode_spec(method.inputs)
        averages = Latents(*[tf.TensorSpec([None])] * len(Latents._fields))
        self._infer = _traced(self._inferred, episode.support)
        self._score = _traced(self._scores_with_each_fixed, episode, averages)

    def __call__(self, dataset: Dataset, stream: Stream, count: int) -> Inferred:
        episodes = read_episodes(dataset, stream, self.method.inputs, 0, count)
        rows = [self._infer(episode.support) for episode in episodes]
        return {name: np.array([row[name] for row in rows], float) for name in rows[0]}

    def step_decays(
        self, dataset: Dataset, stream: Stream, shots: Sequence[int], count: int
    ) -> np.ndarray:
        """[shots, count]: f(gamma), on tasks whose classes all have that many shots."""
        even = (replace(stream.settings, shots=(each, each), imbalanced=False) for each in shots)
        streams = (replace(stream, settings=settings) for settings in even)
        return np.array([self(dataset, each, count)["step_decay"] for each in streams])

    def changes_when_fixed(
        self, dataset: Dataset, stream: Stream, count: int, usual: Inferred
    ) -> dict[str, dict[str, Any]]:
        """How the scores change, episode by episode, if one variable is held at its usual mean."""
        means = (usual["gamma"].mean(axis=0), [usual["omega"].mean()], usual["z"].mean(axis=0))
        averages = Latents(*(np.asarray(each, np.float32) for each in means))
        episodes = read_episodes(dataset, stream, self.method.inputs, 0, count)
        scores = np.array([self._score(episode, averages) for episode in episodes], float)
        return {
            variable: {
                score: mean_interval(scores[:, row, column] - scores[:, row, 0])._asdict()
                for row, score in enumerate(("accuracy", "nll"))
            }
            for column, variable in enumerate(Latents._fields, 1)
            if variable in self.method.settings.variables
        }

    def _inferred(self, support: Examples) -> dict[str, tf.Tensor]:
        *_, beliefs = self.method.read_task(support)
        means = means_of(beliefs)
        balance = self.method.infer.link(means)
        return means._asdict() | {
            "z_deviation": beliefs.z.stddev(),
            "step_decay": balance.step_decay,
            "class_weights": balance.class_weights,
            "init_scale_norm": tf.linalg.global_norm(list(balance.init_scales.values())),
        }

    def _scores_with_each_fixed(self, episode: Episode, averages: Latents) -> tf.Tensor:
        """[2, 4]: the accuracy and the NLL, with no variable fixed and then with each in turn."""
        weights, task, beliefs = self.method.read_task(episode.support)
        is_fixed = np.eye(len(averages) + 1, dtype=bool)[1:, :, None]
        parts = zip(is_fixed, averages, means_of(beliefs), strict=True)
        posterior = self.method.posterior(weights, task, Latents(*(tf.where(*x) for x in parts)))
        logits, targets = self.method.sample_outputs(posterior, episode.query[0]), episode.query[1]
        hits = tf.cast(tf.argmax(logits, axis=2, output_type=targets.dtype) == targets, tf.float32)
        return tf.reduce_mean([hits, self.method.likelihood.nll(logits, targets)], axis=2)


def means_of(beliefs: Latents) -> Latents:
    return Latents(*(belief.mean() for belief in beliefs))


def z_distance(inferred: Inferred, usual: Inferred) -> float:
    """Measure the distance between two data sets' mean z, in posterior standard deviations."""
    noise = np.sqrt(np.mean(np.concatenate([x["z_deviation"] for x in (inferred, usual)]) ** 2, 0))
    return float(np.linalg.norm((inferred["z"].mean(axis=0) - usual["z"].mean(axis=0)) / noise))


def _traced(function: Callable[..., Any], *signature: object) -> Callable[..., Any]:
    return tf.function(function, input_signature=signature, autograph=False)
