"""The balancing variables that a trained TAML run infers from support sets."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import tensorflow as tf

from mbtool.data.dataset import Dataset
from mbtool.data.sampler import Stream
from mbtool.data.shards import read_episodes
from mbtool.episode import Examples
from mbtool.methods.base.tracing import episode_spec
from mbtool.methods.taml.inference_network import Latents
from mbtool.methods.taml.method import Taml
from mbtool.runs.checkpoints import trained_method
from mbtool.runs.run import Run


class BalanceProbe:
    def __init__(self, run: Run) -> None:
        method = trained_method(run)
        assert isinstance(method, Taml)
        self.method = method
        signature = [episode_spec(method.inputs).support]
        self.balance = tf.function(self._balance, input_signature=signature, autograph=False)

    def __call__(self, dataset: Dataset, stream: Stream, count: int) -> dict[str, np.ndarray]:
        episodes = read_episodes(dataset, stream, self.method.inputs, 0, count)
        rows = [self.balance(episode.support) for episode in episodes]
        return {name: np.array([row[name] for row in rows], float) for name in rows[0]}

    def step_decays(
        self, dataset: Dataset, stream: Stream, shots: Sequence[int], count: int
    ) -> np.ndarray:
        """[shots, count]: f(gamma), on tasks whose classes all have that many shots."""
        even = (replace(stream.settings, shots=(each, each), imbalanced=False) for each in shots)
        streams = (replace(stream, settings=settings) for settings in even)
        return np.array([self(dataset, each, count)["step_decay"] for each in streams])

    def means(self, support: Examples) -> Latents:
        *_, beliefs = self.method.read_task(support)
        return Latents(*(belief.mean() for belief in beliefs))

    def _balance(self, support: Examples) -> dict[str, tf.Tensor]:
        balance = self.method.infer.link(self.means(support))
        return {
            "step_decay": balance.step_decay,
            "class_weights": balance.class_weights,
            "init_scale_norm": tf.linalg.global_norm(list(balance.init_scales.values())),
        }
