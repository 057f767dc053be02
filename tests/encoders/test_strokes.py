"""The encoder for drawings."""

from dataclasses import replace

import keras
import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

from mbtool.encoders import strokes
from mbtool.encoders.encoding import StrokeEncoding
from mbtool.errors import MbtoolError
from mbtool.head.answering import blank
from mbtool.inference import load
from tests.sources import scribbles, write_class_folders
from tests.tiny import mbtool

PIXELS = np.uint8([each for label in range(4) for each in scribbles(label, 5, 28)])[..., None]


@pytest.fixture(scope="module")
def encoding():
    return StrokeEncoding(strokes.described(), None)


@pytest.mark.parametrize(("layer", "side"), zip(strokes.LAYERS, (28, 14, 7, 7, 3), strict=True))
def test_a_layer_is_tensorflows_convolution_and_pooling(encoding, layer, side):
    kernel = encoding.weights[f"{layer.name}/kernel"]
    maps = np.float32(np.random.default_rng(0).normal(size=(2, side, side, kernel.shape[2])))
    expected = tf.nn.conv2d(maps, kernel, layer.stride, "SAME")
    if layer.is_pooled:
        expected = tf.nn.max_pool2d(expected, 2, 2, "SAME")
    found = strokes.convolved(maps, layer, encoding.weights, np)
    np.testing.assert_allclose(found, expected, atol=1e-3)


def test_each_view_has_its_ink_in_the_middle_and_at_its_radius():
    ring = np.abs(np.hypot(*(np.indices((28, 28)) - [[[10]], [[16]]])) - 5) < 1
    views = strokes.views_of(np.float32(ring)[None, ..., None], np)
    for view, framing in zip(views, strokes.FRAMINGS, strict=True):
        for axis in (0, 1):
            shares = view[0, ..., 0].sum(axis) / view.sum()
            assert shares @ strokes.PLACES == pytest.approx(0, abs=0.05)
            assert np.sqrt(shares @ strokes.PLACES**2) == pytest.approx(framing.radius, rel=0.03)


def test_features_owe_nothing_to_the_batch_and_are_the_same_in_a_graph(encoding):
    pixels = np.concatenate([PIXELS, 0 * PIXELS[:1]])
    together = np.array([each.features for each in encoding.encode(pixels)])
    assert (
        together == np.array([encoding.encode(each[None])[0].features for each in pixels])
    ).all()
    assert blank(together, np).tolist() == [0] * len(PIXELS) + [1]
    in_graph = tf.function(encoding.as_graph(), autograph=False)(keras.ops.array(pixels))
    np.testing.assert_allclose(in_graph, together, atol=1e-4)


def test_features_of_other_weights_are_refused():
    with pytest.raises(MbtoolError, match="other weights of 'strokes'"):
        StrokeEncoding(replace(strokes.described(), weights="0" * 64), None)


def test_a_class_of_blank_pages_attracts_no_drawing():
    support = {"arc": list(scribbles(0, 5, 64)), "empty": [Image.new("L", (64, 64), 255)]}
    others = [each for label in range(1, 11) for each in scribbles(label, 2, 64)]
    answers = load("builtin:characters").adapt(support).predict(others)
    assert {each.label for each in answers} == {"arc"}


def test_stored_images_that_are_no_drawings_are_refused(tmp_path):
    folder = write_class_folders(tmp_path / "tinted", {"arc": 3, "hook": 3})
    for path in folder.glob("*/*"):
        Image.open(path).convert("L").point(lambda value: 90 + value // 3).save(path)
    mbtool("prepare", folder, "--name", "stored")
    assert "its folder" in mbtool("prepare", "stored", "--encoder", "strokes", exit_code=2).stderr
    mbtool("prepare", folder, "--encoder", "strokes")
