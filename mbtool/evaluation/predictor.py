"""A method's answers to the queries of many episodes."""

from collections import defaultdict
from collections.abc import Iterable
from functools import partial

import numpy as np
import tensorflow as tf
import tensorflow_probability as tfp

from mbtool.data.embedding_cache import Encode
from mbtool.episode import Episode, InputFormat
from mbtool.evaluation.lone_image import results_for
from mbtool.methods.contract import Method
from mbtool.methods.tracing import SEED_SPEC, episode_spec, seed_for
from mbtool.metrics.predictions import Predictions
from mbtool.metrics.results import predictions_from
from mbtool.nets.target import for_this_device


class Predictor:
    """Traced once, and always reading the method's current weights."""

    def __init__(self, method: Method, samples: int) -> None:
        def answer(episode: Episode, seed: tf.Tensor) -> dict[str, tf.Tensor]:
            with for_this_device():
                posterior = method.adapt(episode.support, seed, samples)
                predictive = method.predict(posterior, episode.query.inputs)
                bound_terms = method.bound_terms(posterior, episode.query) if samples else {}
            summarise = _values if method.inputs.kind == "points" else _classes
            return summarise(predictive, episode.query.targets) | bound_terms

        self.answer = tf.function(
            answer, input_signature=[episode_spec(method.inputs), SEED_SPEC], autograph=False
        )

    def __call__(self, episodes: Iterable[Episode], seed: int) -> Predictions:
        columns = defaultdict(list)
        for index, episode in enumerate(episodes):
            for name, value in self.answer(episode, seed_for(seed, index)).items():
                columns[name].append(value.numpy())
        return predictions_from({name: np.stack(values) for name, values in columns.items()})


def settled_part(method: Method) -> tuple[Encode, Method] | None:
    """A network whose features owe nothing to the task, and the method that takes those."""
    parts = method.net_and_head()
    if not (parts and parts[0].is_settled):
        return None
    net, head = parts
    head.inputs = InputFormat(1, net.width, drawings=False, kind="features")

    @tf.function(
        input_signature=[tf.TensorSpec([None, *method.inputs.shape], tf.uint8)], autograph=False
    )
    def features(pixels: tf.Tensor) -> tf.Tensor:
        return net.fit(method.variables.read(), tf.cast(pixels, tf.float32) / 255)[0]

    return partial(results_for, features), head


def _classes(predictive: tfp.distributions.Distribution, labels: tf.Tensor) -> dict[str, tf.Tensor]:
    return {"log_probabilities": tf.nn.log_softmax(predictive.logits_parameter()), "labels": labels}


def _values(predictive: tfp.distributions.Distribution, targets: tf.Tensor) -> dict[str, tf.Tensor]:
    return {
        "targets": targets,
        "mean": predictive.mean(),
        "deviation": predictive.stddev(),
        "log_density": predictive.log_prob(targets),
        "cdf": predictive.cdf(targets),
    }
