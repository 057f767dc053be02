"""A method's answers to the queries of many episodes."""

from collections.abc import Iterable

import numpy as np
import tensorflow as tf

from mbtool.episode import Episode
from mbtool.methods.contract import Method
from mbtool.methods.tracing import SEED_SPEC, episode_spec, seed_for
from mbtool.metrics.classification import Predictions


class Predictor:
    """Traced once, and always reading the method's current weights."""

    def __init__(self, method: Method, samples: int) -> None:
        def answer(episode: Episode, seed: tf.Tensor) -> tf.Tensor:
            posterior = method.adapt(episode.support, seed, samples)
            predictive = method.predict(posterior, episode.query.inputs)
            return tf.nn.log_softmax(predictive.logits_parameter())

        self.answer = tf.function(
            answer, input_signature=[episode_spec(method.inputs), SEED_SPEC], autograph=False
        )

    def __call__(self, episodes: Iterable[Episode], seed: int) -> Predictions:
        answers, labels = [], []
        for index, episode in enumerate(episodes):
            answers.append(self.answer(episode, seed_for(seed, index)).numpy())
            labels.append(episode.query.targets)
        return Predictions(np.stack(answers), np.stack(labels))
