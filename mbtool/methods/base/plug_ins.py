"""Plug-ins see a vector as an image of one pixel, [examples, 1, 1, width], as in release 1."""

from dataclasses import replace
from typing import Any

import tensorflow as tf

from mbtool.episode import Episode, Examples, as_pixels
from mbtool.methods.base.contract import Losses, Method, Phase, Posterior


def with_released_shapes(plug_in: Any) -> type[Method]:
    """A subclass that reshapes the vectors on their way in."""

    class Reshaping(plug_in):
        def adapt(self, support: Examples, seed: tf.Tensor, samples: int) -> Posterior:
            return super().adapt(_reshaped(support), seed, samples)

        def predict(self, posterior: Posterior, inputs: tf.Tensor) -> Any:
            return super().predict(posterior, as_pixels(inputs))

        def embed(self, posterior: Posterior, inputs: tf.Tensor) -> tf.Tensor:
            return super().embed(posterior, as_pixels(inputs))

        def bound_terms(self, posterior: Posterior, query: Examples) -> dict[str, tf.Tensor]:
            return super().bound_terms(posterior, _reshaped(query))

        def phases(self) -> list[Phase]:
            return [_reshaping(phase) for phase in super().phases()]

    Reshaping.__name__ = plug_in.__name__
    return Reshaping


def _reshaping(phase: Phase) -> Phase:
    def loss(episode: Episode, seed: tf.Tensor, progress: tf.Tensor) -> Losses:
        return phase.loss(Episode(*map(_reshaped, episode)), seed, progress)

    return replace(phase, loss=loss)


def _reshaped(examples: Examples) -> Examples:
    return Examples(as_pixels(examples.inputs), examples.targets)
