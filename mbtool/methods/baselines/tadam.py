"""TADAM (Oreshkin et al. 2018): ProtoNet, with a scaled metric and features that suit the task."""

import copy

import tensorflow as tf

from mbtool.episode import Episode, Examples
from mbtool.methods.base.adaptive import AdaptiveMethod
from mbtool.methods.base.contract import Losses, Method, Posterior
from mbtool.methods.base.sharpness import add_sharpness, sharpening
from mbtool.nets import classes
from mbtool.nets.backbones import Backbone
from mbtool.nets.heads.classifiers import ClassLearner, EuclideanHead
from mbtool.nets.weights import Weights, dense
from mbtool.settings.presets.tadam import TadamSettings

FEATURES = "features"  # the place that is conditioned if no normalisation can be
PARTS = ("gain", "offset")


class Tadam(AdaptiveMethod):
    learner: ClassLearner

    @property
    def settings(self) -> TadamSettings:
        return self.recipe.tadam

    def build(self) -> None:
        super().build()
        add_sharpness(self.variables)
        self.net, variables = self.learner.net, self.variables
        self.channels = {
            name.removesuffix("/shift"): variables.by_name[name].shape[0]
            for name in self.net.weight_names
            if name.endswith("/shift") and name not in self._frozen_names
        } or {FEATURES: self.net.width}
        self.learner.net = Conditioned(self.net)
        self.networks = [f"task/{place}/{part}" for place in self.channels for part in PARTS]
        for place, channels in self.channels.items():
            for network in (f"task/{place}/{part}" for part in PARTS):
                variables.add(f"{network}/multiplier", 0.0)
                for layer in range(self.settings.layers):
                    inputs = channels if layer else self.net.width
                    variables.add_dense(f"{network}/layer{layer}", inputs, channels, gain=0.45)

    def adapt(self, support: Examples, seed: tf.Tensor, samples: int) -> Posterior:
        """Describe the task by its mean prototype, and find the prototypes again under that."""
        weights = self.variables.read()
        prototypes = classes.class_means(self.net.fit(weights, *support)[0], support.targets)
        summary, conditioned = tf.reduce_mean(prototypes, axis=0, keepdims=True), {}
        for place in self.channels:
            gain, offset = (self._embedded(weights, f"task/{place}/{x}", summary) for x in PARTS)
            conditioned[f"{place}/scale"] = (1 + gain) * weights.get(f"{place}/scale", 1)
            conditioned[f"{place}/shift"] = (1 + gain) * weights.get(f"{place}/shift", 0) + offset
        task = self.learner.begin(weights | conditioned, support)
        return conditioned | self.point_estimate(task.initial, task)

    def sample_outputs(self, posterior: Posterior, inputs: tf.Tensor) -> tf.Tensor:
        logits = super().sample_outputs(posterior, inputs)
        is_unscaled = isinstance(self.learner, EuclideanHead)
        return sharpening(self.variables.read()) * logits if is_unscaled else logits

    def episode_loss(self, episode: Episode, seed: tf.Tensor, progress: tf.Tensor) -> Losses:
        """A penalty on the multipliers leaves unconditioned whatever gains little from it."""
        weights, nll = self.variables.read(), super().episode_loss(episode, seed, progress).by_group
        size = tf.add_n([tf.nn.l2_loss(weights[f"{each}/multiplier"]) for each in self.networks])
        return Losses({"loss": nll["loss"] + self.settings.penalty * size}, {"multipliers": size})

    def net_and_head(self) -> tuple[Backbone, Method] | None:
        if FEATURES not in self.channels:
            return None
        head = copy.copy(self)
        head.learner = self.learner.on_features()
        head.net, head.learner.net = head.learner.net, Conditioned(head.learner.net)
        return self.net, head

    def _embedded(self, weights: Weights, network: str, summary: tf.Tensor) -> tf.Tensor:
        """[channels]: the output of a small residual network, times its multiplier."""
        values = dense(weights, f"{network}/layer0", summary)
        for layer in range(1, self.settings.layers):
            values = tf.nn.silu(values)
            values += dense(weights, f"{network}/layer{layer}", values)
        return weights[f"{network}/multiplier"] * values[0]


class Conditioned:
    """A backbone whose features are scaled and shifted, if the weights say how."""

    is_frozen = False

    def __init__(self, inner: Backbone) -> None:
        self.inner, self.width, self.side = inner, inner.width, inner.side
        self.weight_names = inner.weight_names

    def fit(
        self, weights: Weights, inputs: tf.Tensor, labels: tf.Tensor | None = None
    ) -> tuple[tf.Tensor, Weights]:
        features, moments = self.inner.fit(weights, inputs, labels)
        return self._conditioned(weights, features), moments

    def __call__(self, weights: Weights, inputs: tf.Tensor) -> tf.Tensor:
        return self._conditioned(weights, self.inner(weights, inputs))

    def _conditioned(self, weights: Weights, features: tf.Tensor) -> tf.Tensor:
        return weights.get(f"{FEATURES}/scale", 1) * features + weights.get(f"{FEATURES}/shift", 0)
