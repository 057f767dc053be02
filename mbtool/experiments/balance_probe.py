"""The balancing variables that a trained TAML run infers from support sets."""

import numpy as np
import tensorflow as tf

from mbtool.data.dataset import Dataset
from mbtool.data.sampler import Stream
from mbtool.data.shards import read_episodes
from mbtool.episode import Examples
from mbtool.methods.balancing import Latents
from mbtool.methods.taml import Taml
from mbtool.methods.task_temperature import TaskTemperature
from mbtool.methods.tracing import episode_spec
from mbtool.runs.checkpoints import trained_method
from mbtool.runs.run import Run


class BalanceProbe:
    def __init__(self, run: Run) -> None:
        trained = trained_method(run)
        method = trained.method if isinstance(trained, TaskTemperature) else trained
        assert isinstance(method, Taml)
        self.method = method
        signature = [episode_spec(method.inputs).support]
        self.balance = tf.function(self._balance, input_signature=signature, autograph=False)

    def __call__(self, dataset: Dataset, stream: Stream, count: int) -> dict[str, np.ndarray]:
        episodes = read_episodes(dataset, stream, self.method.inputs, 0, count)
        rows = [self.balance(episode.support) for episode in episodes]
        return {name: np.array([row[name] for row in rows], float) for name in rows[0]}

    def _balance(self, support: Examples) -> dict[str, tf.Tensor]:
        method, weights = self.method, self.method.variables.read()
        beliefs = method.infer(weights, support, method.learner.begin(weights, support))
        balance = method.infer.link(Latents(*(belief.mean() for belief in beliefs)))
        return {
            "step_decay": balance.step_decay,
            "class_weights": balance.class_weights,
            "init_scale_norm": tf.linalg.global_norm(list(balance.init_scales.values())),
        }
