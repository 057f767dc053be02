"""A first phase that methods share: train the network as a wide cosine classifier."""

import math

import tensorflow as tf

from mbtool.episode import Episode, EpisodeSettings, Examples, InputFormat
from mbtool.methods.base.contract import Group, Losses, Phase
from mbtool.methods.base.distortions import crop_and_tint, jitter, joined
from mbtool.methods.base.likelihoods import Categorical
from mbtool.nets import classes
from mbtool.nets.backbones import TrainableBackbone
from mbtool.nets.image_ops import blend
from mbtool.nets.randomness import Randomness
from mbtool.nets.weights import Variables
from mbtool.settings.recipe import Optimiser, WarmStart

CLASS_VECTORS, SHARPNESS = "warm_start/kernel", "warm_start/log_sharpness"
MOMENTS_OPTIMISER = Optimiser(0.05, anneal=True, beta_2=0.99)


def warm_start_phase(
    settings: WarmStart, net: TrainableBackbone, inputs: InputFormat, variables: Variables
) -> Phase:
    learns_vectors = settings.targets == "vectors"
    variables.add(SHARPNESS, math.log(10))
    if learns_vectors:
        variables.add_kernel(CLASS_VECTORS, (inputs.training_classes, net.width))

    def loss(episode: Episode, seed: tf.Tensor, progress: tf.Tensor) -> Losses:
        weights, examples = variables.read(), joined(episode.support, episode.query)
        images = _augment(examples, settings, inputs, Randomness(seed))
        features, moments = net.fit_unfrozen(weights, images)
        features = classes.unit(features - tf.reduce_mean(features, axis=0))
        if learns_vectors:
            vectors = classes.unit(weights[CLASS_VECTORS])
            cosines = tf.matmul(features, vectors, transpose_b=True)
        else:
            cosines = _to_prototypes(features, examples.targets, episode.support.targets)
        logits = tf.exp(weights[SHARPNESS]) * cosines
        losses = {"loss": tf.reduce_mean(Categorical().nll(logits, examples.targets))}
        if net.statistics_names:
            losses["moments"] = net.statistics_misfit(weights, moments)
        return Losses(losses, {})

    trained = variables.named([*net.weight_names, SHARPNESS, CLASS_VECTORS])
    groups = {"loss": Group(trained, settings.optimiser)}
    if net.statistics_names:
        groups["moments"] = Group(variables.named(net.statistics_names), MOMENTS_OPTIMISER)
    # Each class has one query, so leaving any image out leaves `shots` images of its class.
    episodes = EpisodeSettings(settings.ways, (settings.shots, settings.shots), queries=1)
    return Phase(
        "warm-start",
        settings.share,
        episodes,
        groups,
        loss,
        settings.tasks_per_step,
        global_labels=learns_vectors,
    )


def _augment(
    examples: Examples, settings: WarmStart, inputs: InputFormat, random: Randomness
) -> tf.Tensor:
    if settings.crop:
        return crop_and_tint(examples.inputs, settings.crop, settings.jitter, random)
    if not settings.jitter:
        return examples.inputs
    ink = random.uniform(tf.size(examples.targets))
    return jitter(examples, inputs, settings.jitter, ink, random)


def _to_prototypes(features: tf.Tensor, labels: tf.Tensor, support_labels: tf.Tensor) -> tf.Tensor:
    """Give each image's cosine to the rest of its own class, and to the other prototypes."""
    support = features[: tf.size(support_labels)]
    prototypes = classes.unit(classes.class_sums(support, support_labels))
    return blend(
        tf.matmul(features, prototypes, transpose_b=True),
        classes.similarity_to_classmates(features, labels),
        classes.membership(labels),
    )
