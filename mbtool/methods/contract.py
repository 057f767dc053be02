"""What training and evaluation know of a method."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import keras
import tensorflow as tf
import tensorflow_probability as tfp

from mbtool.episode import Episode, EpisodeSettings, Examples, InputFormat
from mbtool.methods.likelihoods import Likelihood
from mbtool.nets.convnet import ConvNet
from mbtool.nets.weights import Variables
from mbtool.settings.recipe import Optimiser, Recipe

Posterior = dict[str, tf.Tensor]


class Losses(NamedTuple):
    by_group: dict[str, tf.Tensor]  # the scalar that each group of weights descends
    diagnostics: dict[str, tf.Tensor]


class Group(NamedTuple):
    variables: dict[str, keras.Variable]
    optimiser: Optimiser


@dataclass(frozen=True)
class Phase:
    name: str
    share: float  # of the run's steps
    episodes: EpisodeSettings
    groups: dict[str, Group]
    loss: Callable[[Episode, tf.Tensor, tf.Tensor], Losses]  # episode, seed, progress from 0 to 1
    tasks: int = 1  # per step; their gradients are averaged
    split: str = "train"
    lasting_labels: bool = False  # number the classes within the split, not within each episode


class Method(ABC):
    def __init__(
        self,
        recipe: Recipe,
        inputs: InputFormat,
        episodes: EpisodeSettings,
        likelihood: Likelihood,
        variables: Variables,
    ) -> None:
        self.recipe = recipe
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
        """Learn a task. All sampling happens here; `samples=0` is the naive approximation."""

    @abstractmethod
    def predict(self, posterior: Posterior, inputs: tf.Tensor) -> tfp.distributions.Distribution:
        """The predictive distribution, with batch shape [inputs]. Deterministic."""

    @abstractmethod
    def embed(self, posterior: Posterior, inputs: tf.Tensor) -> tf.Tensor:
        """[inputs, features]: what the head sees. Deterministic."""

    @abstractmethod
    def phases(self) -> list[Phase]:
        """What to train, in order. The shares add up to 1."""

    def net_and_head(self) -> tuple[ConvNet, "Method"] | None:
        """A network that adaptation leaves alone, and the same method on that one's features."""
        return None

    def bound_terms(self, posterior: Posterior, query: Examples) -> dict[str, tf.Tensor]:
        """`gibbs_nll` and `kl`, from a method that can estimate a PAC-Bayes bound."""
        return {}
