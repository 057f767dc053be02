import numpy as np
import pytest
import tensorflow as tf
from scipy import ndimage

from mbtool.episode import Examples, InputFormat
from mbtool.methods.base.distortions import jitter, shift_task
from mbtool.nets.image_ops import blur, dilate, warp
from mbtool.nets.randomness import Randomness
from tests.tiny import INPUTS, SEED, tiny_episode

IMAGES = np.random.default_rng(0).random((2, 9, 9, 3)).astype(np.float32)


def test_an_affine_warp_agrees_with_scipy():
    linear, shift = np.array([[0.1, -0.3], [0.2, 0.0]]), np.array([0.25, -0.1])
    coefficients = np.zeros((2, 2, 19), np.float32)
    coefficients[1, :, :2], coefficients[1, :, 2] = linear, shift
    warped = warp(tf.constant(IMAGES), coefficients)
    matrix = np.eye(2) + linear
    offset = 4 - matrix @ [4, 4] + 4 * shift
    expected = ndimage.affine_transform(IMAGES[1, ..., 2], matrix, offset, order=1, mode="nearest")
    np.testing.assert_allclose(warped[0], IMAGES[0], atol=2e-3)
    np.testing.assert_allclose(warped[1, ..., 2], expected, atol=2e-3)


@pytest.mark.parametrize(
    ("ours", "scipys"), [(dilate, ndimage.maximum_filter), (blur, ndimage.uniform_filter)]
)
def test_filters_agree_with_scipy(ours, scipys):
    np.testing.assert_allclose(ours(IMAGES), scipys(IMAGES, (1, 3, 3, 1)), atol=1e-6)


def test_a_shifted_task_keeps_every_class_and_every_query():
    episode, sizes = tiny_episode((1, 15, 8)), set()
    for index in range(12):
        support, query = shift_task(episode, INPUTS, Randomness(SEED + index))
        assert set(support.targets.numpy()) == {0, 1, 2}
        assert len(support.inputs) == len(support.targets)
        assert query.inputs.shape == episode.query.inputs.shape
        np.testing.assert_array_equal(query.targets, episode.query.targets)
        sizes.add(len(support.targets))
    assert min(sizes) < 12 and max(sizes) == 24


def test_drawings_are_mirrored_by_class_and_photographs_by_image():
    left_lit = np.zeros((40, 16, 16, 1), np.float32)
    left_lit[:, :, :8] = 1
    examples = Examples(tf.constant(left_lit), tf.range(40) // 5)

    def mirrored(drawings):
        inputs = InputFormat(16, 1, drawings)
        images = jitter(examples, inputs, 0.1, tf.zeros(40), Randomness(SEED)).numpy()
        return (images[:, :, :8].sum((1, 2, 3)) < images[:, :, 8:].sum((1, 2, 3))).reshape(8, 5)

    assert set(mirrored(drawings=True).sum(1)) == {0, 5}
    assert set(mirrored(drawings=False).sum(1)) - {0, 5}
