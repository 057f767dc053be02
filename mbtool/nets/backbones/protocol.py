"""What heads and methods know of the network that turns inputs into features."""

from typing import Protocol

import tensorflow as tf

from mbtool.nets.weights import Weights


class Backbone(Protocol):
    """Inputs to features [examples, width], as a function of explicit weights.

    A backbone may normalise by statistics of the support set. `fit` measures those, and calling
    the backbone applies them to any other input, so that queries never affect each other.
    """

    width: int
    side: int  # the features are square maps of this side, flattened
    weight_names: list[str]  # all that a method may adapt
    is_frozen: bool  # if true, an input's features are the same in every task

    def fit(
        self, weights: Weights, inputs: tf.Tensor, labels: tf.Tensor | None = None
    ) -> tuple[tf.Tensor, Weights]:
        """A support set's features and statistics. The labels serve to leave padding out."""

    def __call__(self, weights: Weights, inputs: tf.Tensor) -> tf.Tensor:
        """Compute features. `weights` must include the statistics that `fit` returned."""


class TrainableBackbone(Backbone, Protocol):
    """A backbone that a warm start can train, and then freeze in part or in whole."""

    frozen_names: list[str]  # the weights that keep what the warm start gave them
    statistics_names: list[str]  # variables that track the training images' statistics

    def fit_unfrozen(self, weights: Weights, inputs: tf.Tensor) -> tuple[tf.Tensor, Weights]:
        """Do as `fit` does, but also measure the statistics that are frozen later."""

    def statistics_misfit(self, weights: Weights, measured: Weights) -> tf.Tensor:
        """A loss that is least when the tracked statistics are the measured ones."""

    def maps(self, weights: Weights, images: tf.Tensor) -> tf.Tensor:
        """[examples, side, side, channels]: the features before pooling, for any size of image."""
