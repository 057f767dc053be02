"""A first phase that methods share: train the network as a wide prototype classifier."""

import math

import tensorflow as tf

from mbtool.episode import Episode, EpisodeSettings, InputFormat
from mbtool.methods.contract import Group, Losses, Phase
from mbtool.methods.distortions import jitter, joined
from mbtool.methods.likelihoods import Categorical
from mbtool.nets import classes
from mbtool.nets.convnet import ConvNet
from mbtool.nets.image_ops import blend
from mbtool.nets.randomness import Randomness
from mbtool.nets.weights import Variables
from mbtool.settings.recipe import WarmStart


def warm_start_phase(
    settings: WarmStart, net: ConvNet, inputs: InputFormat, variables: Variables
) -> Phase:
    variables.add("warm_start/log_sharpness", math.log(10))

    def loss(episode: Episode, seed: tf.Tensor, progress: tf.Tensor) -> Losses:
        """Every image is a query, against the rest of its class and the others' support sets."""
        weights, random = variables.read(), Randomness(seed)
        images, labels = examples = joined(episode.support, episode.query)
        if settings.jitter:
            ink = random.uniform(tf.size(labels))
            images = jitter(examples, inputs, settings.jitter, ink, random)
        features, _ = net.fit(weights, images)
        features = classes.unit(features - tf.reduce_mean(features, axis=0))
        support = features[: tf.size(episode.support.targets)]
        prototypes = classes.unit(classes.class_sums(support, episode.support.targets))
        cosines = blend(
            tf.matmul(features, prototypes, transpose_b=True),
            classes.similarity_to_classmates(features, labels),
            classes.membership(labels),
        )
        logits = tf.exp(weights["warm_start/log_sharpness"]) * cosines
        return Losses({"loss": tf.reduce_mean(Categorical().nll(logits, labels))}, {})

    # With one query, the rest of a class is as many images as a support set.
    episodes = EpisodeSettings(settings.ways, (settings.shots, settings.shots), queries=1)
    group = Group(variables.under("net/", "warm_start/"), settings.optimiser)
    return Phase("warm-start", settings.share, episodes, {"loss": group}, loss)
