"""XLA's own operations, against TensorFlow's."""

import numpy as np
import pytest
import tensorflow as tf

from mbtool.nets import kernels
from mbtool.nets.kernels import for_xla
from mbtool.nets.randomness import Randomness
from tests.tiny import SEED

IMAGES = np.random.default_rng(0).normal(size=(2, 7, 7, 3)).astype(np.float32)


@pytest.mark.parametrize(("side", "width", "stride"), [(7, 3, 1), (6, 3, 2), (7, 5, 2), (6, 1, 2)])
def test_the_compiled_convolution_and_pooling_are_tensorflows(side, width, stride):
    images = tf.constant(IMAGES[:, :side, :side])
    kernel = tf.constant(np.random.default_rng(1).normal(size=(width, width, 3, 4)), tf.float32)
    with for_xla(ways=2):
        found = kernels.current().max_pool(kernels.current().convolve(images, kernel, stride), 2)
    expected = tf.nn.max_pool2d(tf.nn.conv2d(images, kernel, stride, "SAME"), 2, 2, "SAME")
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_xla_draws_the_numbers_that_the_graph_draws():
    def draws(seed):
        random = Randomness(seed)
        return [random.uniform(2, 3), random.normal(3, 3), random.normal(), random.integers(4, 9)]

    with for_xla(ways=2):
        compiled = tf.function(draws, jit_compile=True)(SEED)
    for found, expected in zip(compiled, draws(SEED), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-5)


def test_the_compiled_crop_is_tensorflows():
    boxes = tf.constant([[0.1, 0.9, 0.7, 0.2], [0, 0, 0.99, 0.5]])
    with for_xla(ways=2):
        found = kernels.current().crop(tf.constant(IMAGES), boxes, 4)
    np.testing.assert_allclose(
        found, tf.image.crop_and_resize(IMAGES, boxes, [0, 1], (4, 4)), atol=1e-5
    )
