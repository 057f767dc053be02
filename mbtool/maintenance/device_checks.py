"""Each kind of graph that commands run, on this device and on the CPU: do they agree?

Between them they use XLA, cuDNN's convolutions and their gradients, and Cholesky factorisations.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from mbtool.encoders.encoding import SingleEncoding
from mbtool.encoders.network import PretrainedNetwork
from mbtool.encoders.registry import encoder_named
from mbtool.encoders.stand_in import write_tiny_dino
from mbtool.episode import Episode, EpisodeSettings, Examples, InputFormat, Scales
from mbtool.evaluation.predictor import Predictor
from mbtool.io.temporary import TemporaryFolder
from mbtool.methods import build_method, preset_for
from mbtool.methods.base.contract import Method
from mbtool.methods.base.task_temperature import TaskTemperature
from mbtool.methods.base.tracing import seed_for
from mbtool.settings.overrides import override
from mbtool.training.distributed.replicas import Replicas
from mbtool.training.padding import padded
from mbtool.training.step import PhaseStep

IMAGES, IMAGE_EPISODES = InputFormat(14, 1, drawings=True), EpisodeSettings(3, (1, 5), 2)
POINTS = InputFormat(1, 1, False, "points", Scales(means=(0.5, 0.5), deviations=(0.3, 0.3)))
SMALL = {"network.blocks": [{"channels": 8}] * 2, "inner.steps": 2}
SEED = seed_for(0, 0)


class DeviceChecks:
    """Each check gives the relative error of the device against the CPU."""

    def __init__(self) -> None:
        rng = np.random.RandomState(0)
        self.episode = Episode(
            *(
                Examples(
                    rng.rand(sum(counts), *IMAGES.shape).astype("f4"),
                    np.arange(3, dtype="i4").repeat(counts),
                )
                for counts in ((1, 5, 2), (2, 2, 2))
            )
        )
        self.maml = _method("maml", "paper", IMAGES, IMAGE_EPISODES, SMALL)
        self.taml = _method("taml", "tuned", IMAGES, IMAGE_EPISODES, SMALL)
        self.expected_gradient = _on_cpu(partial(self._gradient, self.episode, xla=False))

    @property
    def by_name(self) -> dict[str, Callable[[], float]]:
        return {
            "training with XLA": self._training_with_xla,
            "training without XLA": self._training_without_xla,
            "validation and eval": partial(_answers, self.taml, self.episode),
            "regression": _regression,
            "predict": self._predict,
            "pretrained encoder": _encoder,
        }

    def _training_with_xla(self) -> float:
        found = self._gradient(padded(self.episode, IMAGE_EPISODES), xla=True)
        return _error(found, self.expected_gradient)

    def _training_without_xla(self) -> float:
        return _error(self._gradient(self.episode, xla=False), self.expected_gradient)

    def _gradient(self, episode: Episode, xla: bool) -> Any:
        """One second-order gradient of MAML, through convolution, pooling and padding."""
        step = PhaseStep(self.maml, self.maml.phases()[-1], Replicas(xla=xla))
        arguments = tf.nest.map_structure(tf.constant, (episode, SEED, 0.0))
        return tf.function(step.mean_over_tasks, autograph=False)(*arguments).gradients

    def _predict(self) -> float:
        method = TaskTemperature(self.taml)
        support, query = tf.nest.map_structure(tf.constant, self.episode)

        def answer() -> tf.Tensor:
            posterior = method.adapt(support, tf.constant(SEED), samples=0)
            return method.predict(posterior, query.inputs).probs_parameter()

        return _error(tf.function(answer, autograph=False)(), _on_cpu(answer))


def _encoder() -> float:
    """Check the encoder as `predict` runs it: in TensorFlow on a GPU, and otherwise converted."""
    pixels = np.random.RandomState(0).randint(256, size=(2, 42, 42, 3), dtype="u1")
    with TemporaryFolder() as temporary:
        folder = write_tiny_dino(Path(temporary, "dino"))
        named = encoder_named(str(folder), size=42, layered=True)
        assert named
        encoding = SingleEncoding(*named)
        encoding.converted = Path(temporary, encoding.converted.name)
        expected = _on_cpu(lambda: PretrainedNetwork(folder, named[0]).encode(pixels))
        return _error(np.array([x.features for x in encoding.encode(pixels)]), expected)


def _regression() -> float:
    method = _method("simba", "tuned", POINTS, EpisodeSettings(1, (5, 5), 5), {"inner.steps": 1})
    x = np.linspace(0, 1, 10, dtype="f4").reshape(2, 5)
    episode = Episode(*(Examples(each[:, None], np.sin(3 * each)) for each in x[:, ::-1]))
    return _answers(method, episode)


def _answers(method: Method, episode: Episode) -> float:
    predictor = Predictor(method, samples=0)

    def nll() -> tf.Tensor:
        support, query = tf.nest.map_structure(tf.constant, episode)
        predictive = method.predict(method.adapt(support, tf.constant(SEED), 0), query.inputs)
        return -tf.reduce_mean(predictive.log_prob(query.targets))

    return _error(predictor([episode], seed=0).per_episode()["nll"], _on_cpu(nll))


def _method(
    name: str, preset: str, inputs: InputFormat, episodes: EpisodeSettings, changes: dict[str, Any]
) -> Method:
    recipe = override(preset_for(name, preset, inputs.domain), changes)
    return build_method(name, replace(recipe, warm_start=None), inputs, episodes, seed=0)


def _on_cpu(compute: Callable[[], Any]) -> Any:
    with tf.device("CPU"):
        return compute()


def _error(found: Any, expected: Any) -> float:
    found, expected = (
        np.concatenate([np.ravel(each) for each in tf.nest.flatten(nest)])
        for nest in (found, expected)
    )
    return float(np.linalg.norm(found - expected) / np.linalg.norm(expected))
