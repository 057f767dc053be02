"""A method's answers to the queries of many episodes."""

from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np
import tensorflow as tf
import tensorflow_probability as tfp

from mbtool.episode import Episode, InputFormat
from mbtool.evaluation.results import predictions_from
from mbtool.methods.base.contract import Method
from mbtool.methods.base.task_temperature import TaskTemperature
from mbtool.methods.base.tracing import SEED_SPEC, episode_spec, seed_for
from mbtool.metrics.predictions import Predictions
from mbtool.nets.kernels import for_this_device
from mbtool.process.batching import Encode, results_for
from mbtool.process.threads import thread_pool
from mbtool.runs.checkpoints import trained_method
from mbtool.runs.run import Run
from mbtool.settings.overrides import override

AT_ONCE = 2  # episodes


class Predictor:
    """Answers episodes with a graph that is traced once, and reads the method's current weights.

    Several counts of samples share one graph, which computes once whatever they have in common.
    """

    def __init__(self, method: Method, samples: int | Sequence[int]) -> None:
        def answer(episode: Episode, seed: tf.Tensor, samples: int) -> dict[str, tf.Tensor]:
            posterior = method.adapt(episode.support, seed, samples)
            predictive = method.predict(posterior, episode.query.inputs)
            bound_terms = method.bound_terms(posterior, episode.query) if samples else {}
            summarise = _values if method.inputs.is_regression else _classes
            return summarise(predictive, episode.query.targets) | bound_terms

        def answers(episode: Episode, seed: tf.Tensor) -> list[dict[str, tf.Tensor]]:
            with for_this_device(), method.variables.holding(method.variables.read()):
                return [answer(episode, seed, count) for count in counts]

        counts = [samples] if isinstance(samples, int) else samples
        self.answer = tf.function(
            answers, input_signature=[episode_spec(method.inputs), SEED_SPEC], autograph=False
        )

    def __call__(self, episodes: Iterable[Episode], seed: int) -> Predictions:
        return _stacked([self._answered(seed, *each) for each in enumerate(episodes)])[0]

    def for_each_count(self, episodes: Iterable[Episode], seed: int) -> list[Predictions]:
        """Return predictions for each count of samples.

        Two episodes run at a time, since the small operations of one leave cores idle.
        """
        self.answer.get_concrete_function()
        answers = []
        with thread_pool(AT_ONCE) as threads:
            for index, episode in enumerate(episodes):
                answers.append(threads.submit(self._answered, seed, index, episode))
                answers[max(index - AT_ONCE, 0)].result()  # so that few are read ahead
            return _stacked([each.result() for each in answers])

    def _answered(self, seed: int, index: int, episode: Episode) -> object:
        return tf.nest.map_structure(np.asarray, self.answer(episode, seed_for(seed, index)))


def method_to_score(run: Run, inner_steps: int | None = None) -> Method:
    """Load the run's method, and wrap it in `TaskTemperature` if its recipe asks for that."""
    method, network = trained_method(run), run.settings.recipe.network
    # This comes after loading, since the shapes of some weights depend on the trained steps.
    if inner_steps is not None:
        method.recipe = override(method.recipe, {"inner.steps": inner_steps})
    return TaskTemperature(method) if network and network.task_temperature else method


def frozen_part(method: Method) -> tuple[Encode, Method] | None:
    """Split off a frozen backbone, as a function of pixels and a method on its features.

    It returns None if an image's features depend on the task.
    """
    parts = method.net_and_head()
    if not (parts and parts[0].is_frozen):
        return None
    net, head = parts
    head.inputs = InputFormat(1, net.width, drawings=False, kind="features")

    @tf.function(
        input_signature=[tf.TensorSpec([None, *method.inputs.shape], tf.uint8)], autograph=False
    )
    def features(pixels: tf.Tensor) -> tf.Tensor:
        return net.fit(method.variables.read(), tf.cast(pixels, tf.float32) / 255)[0]

    return partial(results_for, features), head


def _stacked(answers: list[object]) -> list[Predictions]:
    stacked = tf.nest.map_structure(lambda *values: np.stack(values), *answers)
    return list(map(predictions_from, stacked))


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
