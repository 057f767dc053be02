"""Augmentation: jitter that a network should ignore, and shifts that a method should adapt to."""

import numpy as np
import tensorflow as tf

from mbtool.episode import Episode, Examples, InputFormat
from mbtool.nets import kernels
from mbtool.nets.classes import of_own_class, ways_of
from mbtool.nets.image_ops import blend, blur, dilate, warp, warp_scales
from mbtool.nets.randomness import Randomness

PER_IMAGE = warp_scales(linear=0.11, shift=0.05, elastic=0.05)
PER_CLASS = warp_scales(linear=0.08, shift=0.0, elastic=0.05)
TASK_STYLE = warp_scales(linear=0.25, shift=0.15, elastic=0.1)
SECOND_FORM = warp_scales(linear=0.35, shift=0.1, elastic=0.2)
SMALLEST_CROP = 0.5  # of a photograph's side


def jitter(
    examples: Examples,
    inputs: InputFormat,
    strength: tf.Tensor | float,
    ink: tf.Tensor,
    random: Randomness,
) -> tf.Tensor:
    """Bend each image a little, and thicken each drawing by its `ink`, [images] from 0 to 1.

    All the drawings of a class are also bent, and perhaps mirrored, together, which makes them a
    new class. Photographs are mirrored one by one, since that leaves their class the same.
    """
    images, labels = examples
    count, ways = tf.shape(labels)[0], ways_of(labels)
    moves = strength * _warps(count, PER_IMAGE, random)
    if inputs.drawings:
        images = blend(images, dilate(images), ink[:, None, None, None])
        images = tf.minimum(images * (1 + 0.6 * random.uniform(count, 1, 1, 1)), 1)
        moves += of_own_class(_warps(ways, PER_CLASS, random), labels)
        mirrored = of_own_class(random.coins(0.5, ways, 1, 1, 1), labels)
    else:
        images *= 1 + 0.15 * strength * random.normal(count, 1, 1, 1)
        mirrored = random.coins(0.5, count, 1, 1, 1)
    return warp(blend(images, tf.reverse(images, [2]), mirrored), moves)


def crop_and_tint(images: tf.Tensor, size: int, strength: float, random: Randomness) -> tf.Tensor:
    """Crop each photograph at random to `size` px, perhaps mirror it, and vary its colours."""
    count, channels = tf.shape(images)[0], images.shape[-1]
    sides = blend(SMALLEST_CROP, 1, random.uniform(count, 1))
    sides = tf.minimum(sides * tf.exp(0.1 * random.normal(count, 2)), 1)
    top, left = tf.unstack((1 - sides) * random.uniform(count, 2), axis=1)
    mirrored, (height, width) = random.coins(0.5, count), tf.unstack(sides, axis=1)
    boxes = [top, left + mirrored * width, top + height, left + (1 - mirrored) * width]
    crops = kernels.current().crop(
        images, tf.clip_by_value(tf.stack(boxes, axis=1), 0, 0.9999), size
    )
    grey = tf.ones([channels, channels], images.dtype) / channels
    saturation, gain = tf.unstack(tf.exp(0.2 * strength * random.normal(2, count, 1, 1)))
    colours = gain * blend(grey, tf.eye(channels, dtype=images.dtype), saturation)
    tinted = tf.reshape(crops, [count, -1, channels]) @ colours
    return tf.reshape(
        tinted + 0.05 * strength * random.normal(count, 1, 1), [-1, size, size, channels]
    )


def shift_task(episode: Episode, inputs: InputFormat, random: Randomness) -> Episode:
    """Move a whole task away from the training data, by a random amount and in random ways.

    After a warm start, plain training tasks are too easy to teach a method anything.
    """
    if not inputs.has_images:
        return shift_features(episode, random)
    support, query = thin_out(episode.support, random), episode.query
    examples = joined(support, query)
    count = tf.shape(examples.targets)[0]
    ink = blend(random.uniform(), random.uniform(), random.uniform(count))
    images = jitter(examples, inputs, 1.3 * random.uniform(), ink, random)
    images = _confuse(_degrade(_vary_forms(images, examples.targets, random), random), random)
    return _parted(images, support, query)


def shift_features(episode: Episode, random: Randomness) -> Episode:
    """Shift a task of features by mixing each example with others, as in a crowded scene."""
    support, query = thin_out(episode.support, random), episode.query
    features = joined(support, query).inputs
    count = tf.shape(features)[0]
    per_example = [count, *[1] * (len(features.shape) - 1)]
    backgrounds = tf.gather(features, random.integers(3, below=count))
    recurring = tf.gather(backgrounds, random.integers(count, below=3))
    features += random.sometimes(0.4) * random.uniform(*per_example) * recurring
    stray = tf.gather(features, random.integers(count, below=count))
    features += 1.2 * random.sometimes(0.5) * random.uniform(*per_example) * stray
    return _parted(features, support, query)


def joined(first: Examples, second: Examples) -> Examples:
    """Two sets of examples as one, the first's rows before the second's.

    Examples:
        >>> len(joined(episode.support, episode.query).targets)
        13
    """
    return Examples(*(tf.concat(pair, axis=0) for pair in zip(first, second, strict=True)))


def _parted(inputs: tf.Tensor, support: Examples, query: Examples) -> Episode:
    """Split joined inputs into support and queries again, each with its own targets."""
    cut = tf.shape(support.targets)[0]
    return Episode(
        Examples(tf.ensure_shape(inputs[:cut], support.inputs.shape), support.targets),
        Examples(tf.ensure_shape(inputs[cut:], query.inputs.shape), query.targets),
    )


def thin_out(support: Examples, random: Randomness) -> Examples:
    """Drop most shots in half of the tasks, so that sizes vary. Each class keeps at least one."""
    labels = support.targets
    rows = tf.range(tf.shape(labels)[0])
    first_of_class = of_own_class(
        tf.math.unsorted_segment_min(rows, labels, ways_of(labels)), labels
    )
    share_kept = blend(0.7 * random.uniform() ** 2, 1, random.coins(0.5))
    kept = (random.uniform(tf.size(rows)) < share_kept) | (rows == first_of_class)
    return kernels.current().keep(support, kept)


def _vary_forms(images: tf.Tensor, labels: tf.Tensor, random: Randomness) -> tf.Tensor:
    """Warp all images in one style, by varying amounts, and give each class a second form."""
    count = tf.shape(labels)[0]
    style = random.sometimes(0.6) * _warps(1, TASK_STYLE, random)
    forms = random.sometimes(0.6) * of_own_class(
        _warps(ways_of(labels), SECOND_FORM, random), labels
    )
    return warp(
        images, random.normal(count, 1, 1) * style + random.coins(0.35, count, 1, 1) * forms
    )


def _degrade(images: tf.Tensor, random: Randomness) -> tf.Tensor:
    """Add blur, noise, and clutter that recurs across the classes."""
    count = tf.shape(images)[0]
    clutter = tf.reverse(tf.gather(images, random.integers(3, below=count)), [1])
    opacity = random.sometimes(0.3) * (1 + random.uniform(count, 1, 1, 1)) / 2
    images = tf.maximum(images, opacity * tf.gather(clutter, random.integers(count, below=3)))
    images = blend(images, blur(blur(images)), random.sometimes(0.3))
    return images + 0.3 * random.sometimes(0.2) * random.normal(count, *images.shape[1:])


def _confuse(images: tf.Tensor, random: Randomness) -> tf.Tensor:
    """In a few tasks, fade each image into another, to teach the method when to be unsure."""
    count = tf.shape(images)[0]
    strength = random.coins(0.08) * blend(0.5, 1, random.uniform())
    fading = strength * blend(0.5, 1, random.uniform(count, 1, 1, 1))
    return blend(images, tf.gather(images, random.integers(count, below=count)), fading)


def _warps(count: tf.Tensor | int, scales: np.ndarray, random: Randomness) -> tf.Tensor:
    return random.normal(count, 2, len(scales)) * scales
