import io

import numpy as np
from PIL import Image, ImageEnhance, ImageOps

from mbtool.inference import load
from mbtool.uncertainty.altered_copies import LEAST_FOR_PHOTOS, copy_pairs, fingerprint_of


def texture(seed):
    noise = np.random.default_rng(seed).integers(0, 256, (24, 24, 3), np.uint8)
    return Image.fromarray(noise).resize((192, 192), Image.Resampling.BICUBIC)


def encoded_again(image):
    image.reduce(2).save(content := io.BytesIO(), "JPEG", quality=30)
    return Image.open(content)


def pairs_among(images, labels):
    fingerprints = np.stack([fingerprint_of(np.asarray(each)) for each in images])
    return {frozenset(x) for x in copy_pairs(fingerprints, labels, LEAST_FOR_PHOTOS).tolist()}


def test_each_altered_copy_is_found_among_many_and_nothing_else_is():
    images = list(map(texture, range(60)))
    images += [
        ImageOps.mirror(ImageEnhance.Brightness(images[0]).enhance(1.15)).rotate(-8),
        images[1].rotate(137),
        encoded_again(ImageOps.flip(images[2])),
    ]
    assert pairs_among(images, np.arange(63) % 3) == {frozenset([n, 60 + n]) for n in range(3)}


def test_parts_that_all_look_alike_and_blank_images_are_no_copies():
    parts = [Image.blend(texture(0), texture(seed), 0.2) for seed in range(1, 13)]
    assert not pairs_among([*parts, *[Image.new("RGB", (64, 64))] * 2], np.arange(14) // 2 % 2)


def test_copies_count_once_also_when_saved_and_score_names_them(support, queries):
    with Image.open(support / "arc/000.png") as image:
        ImageOps.mirror(image).save(support / "arc/mirrored.png")
    with Image.open(support / "hook/000.png") as image:
        image.rotate(90).save(queries / "hook/turned.png")
    load("builtin:characters").adapt(support).save("kept")
    classifier = load("kept").adapt()
    assert classifier.learned.held_out.sizes.tolist() == [8, 5, 2]
    (warning,) = classifier.score(queries).warnings
    assert "altered copies of support images" in warning and "turned.png" in warning
