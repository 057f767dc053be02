import numpy as np
from scipy.spatial.distance import cdist

from mbtool.encoders.patch_codes import packed, unpacked
from mbtool.head import patches
from mbtool.head.arrays import unit


def random_patches(images, seed=0):
    return unit(np.random.default_rng(seed).normal(0.5, 1, (images, 25, 64)).astype("f"), np)


def test_a_patch_is_as_unusual_as_its_three_nearest_images_say():
    bank, (own,) = random_patches(5), random_patches(1, seed=1)
    by_image = np.stack([cdist(own, each, "cosine").min(axis=1) for each in bank], axis=1)
    found = patches.patch_scores(patches.distances_by_image(bank, own[None], np), np)
    np.testing.assert_allclose(found[0], np.sort(by_image)[:, :3].mean(axis=1), atol=1e-5)


def test_the_sharpest_block_is_the_one_unusual_patch():
    own, unusual = random_patches(1), np.full((1, 25), 0.1, "f")
    unusual[0, 7] = 0.6
    blocks = patches.unusual_blocks(own, unusual, np).reshape(len(patches.FOCUSES), -1)
    np.testing.assert_allclose(blocks[-1], own[0, 7], atol=1e-4)


def test_two_bits_lose_what_max_says_of_a_gaussian():
    own = unit(np.random.default_rng(0).normal(0, 1, (2, 196, 384)).astype("f"), np)
    codes = packed(own)
    assert codes.shape == (2, 196 * 384 // 4 + 2 * (196 + 2 * 384))
    cosines = np.sum(unpacked(codes, 384) * own, axis=2)
    np.testing.assert_allclose(1 - np.mean(cosines**2), 0.1188, atol=0.004)


def test_the_spot_lies_between_two_patches_that_are_equally_unusual():
    unusual = np.zeros((10, 10))
    unusual[2, 6:8] = 1
    assert patches.peak_of(unusual) == (0.7, 0.25)
