"""What training and evaluation know of a method."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import keras
import tensorflow as tf
import tensorflow_probability as tfp

from mbtool.episode import Episode, EpisodeSettings, Examples, InputFormat
from mbtool.methods.base.likelihoods import Likelihood
from mbtool.nets.backbones import Backbone
from mbtool.nets.weights import Variables
from mbtool.settings.recipe import Optimiser, Recipe

Posterior = dict[str, tf.Tensor]


class Losses(NamedTuple):
    """What one episode gives to training.

    Attributes:
        by_group: For each group of weights, the scalar that it descends. The usual group is "loss".
        diagnostics: Scalars that are only logged.

    Examples:
        >>> losses = Losses({"loss": tf.constant(0.7)}, {"kl": tf.constant(3.0)})
    """

    by_group: dict[str, tf.Tensor]
    diagnostics: dict[str, tf.Tensor]


class Group(NamedTuple):
    """Variables, by name, that share a loss and an optimiser."""

    variables: dict[str, keras.Variable]
    optimiser: Optimiser


@dataclass(frozen=True)
class Phase:
    """A stretch of training, with its own episodes, weights and loss."""

    name: str
    share: float  # of the run's steps
    episodes: EpisodeSettings
    groups: dict[str, Group]
    loss: Callable[[Episode, tf.Tensor, tf.Tensor], Losses]  # episode, seed, progress from 0 to 1
    tasks: int = 1  # per step; their gradients are averaged
    split: str = "train"
    global_labels: bool = False  # classes are numbered within the split, and not in each episode
    any_ways: bool = False  # if true, each task has from 2 to `episodes.ways` classes
    even_share: float = 0.0  # the share of tasks whose classes all have the same number of shots


class Method(ABC):
    """A way to learn a task from its support set. mbtool builds it, and trains it by its phases.

    Args:
        recipe: The run's settings.
        inputs: What the inputs are, and whether the targets are classes or numbers.
        episodes: The ways, shots and queries of the training episodes.
        likelihood: Scores outputs against targets, so that one method serves both kinds of task.
        variables: Holds all that is trained and stored.

    Attributes:
        own_settings: A plug-in's own settings, in the class that its `Entry` names.

    Examples:
        >>> posterior = method.adapt(episode.support, seed, samples=0)
        >>> method.predict(posterior, episode.query.inputs).probs_parameter().shape
        TensorShape([6, 3])
    """

    def __init__(
        self,
        recipe: Recipe,
        inputs: InputFormat,
        episodes: EpisodeSettings,
        likelihood: Likelihood,
        variables: Variables,
    ) -> None:
        self.recipe = recipe
        self.own_settings = recipe.plug_in
        self.inputs = inputs
        self.episodes = episodes
        self.likelihood = likelihood
        self.variables = variables
        self.build()

    @abstractmethod
    def build(self) -> None:
        """Create the networks, and add their variables to `self.variables`."""

    @abstractmethod
    def adapt(self, support: Examples, seed: tf.Tensor, samples: int) -> Posterior:
        """Learn a task. All sampling happens here.

        Args:
            support: The task's labelled examples, of which some may be padding.
            seed: [2], of int64, for `Randomness`.
            samples: How many to draw. With 0, draw none and use the mean: that is "naive".

        Returns:
            Tensors by name, which only `predict` and `embed` need to understand.
        """

    @abstractmethod
    def predict(self, posterior: Posterior, inputs: tf.Tensor) -> tfp.distributions.Distribution:
        """Answer queries, with no randomness.

        Args:
            posterior: What `adapt` returned.
            inputs: [queries, ...], shaped like the support set's.

        Returns:
            A distribution over the targets, with batch shape [queries].
        """

    @abstractmethod
    def embed(self, posterior: Posterior, inputs: tf.Tensor) -> tf.Tensor:
        """[inputs, features]: what the head sees. Deterministic."""

    @abstractmethod
    def phases(self) -> list[Phase]:
        """What to train, in order. The shares add up to 1."""

    def net_and_head(self) -> tuple[Backbone, "Method"] | None:
        """Split the method into its backbone, and a copy of the method that takes features.

        It returns None if there is no such split, as when adaptation changes the backbone.
        """
        return None

    def bound_terms(self, posterior: Posterior, query: Examples) -> dict[str, tf.Tensor]:
        """Return `gibbs_nll` and `kl`, if the method can estimate a PAC-Bayes bound."""
        return {}
