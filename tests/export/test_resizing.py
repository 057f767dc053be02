"""An export's graph resizes as `predict` does."""

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

from mbtool.export.resizing import resized
from mbtool.images.decoding import to_pixels


@pytest.mark.parametrize(
    "shape", [(90, 60), (60, 90), (80, 60), (81, 60), (50, 30), (35, 20), (40, 40)]
)
def test_an_image_of_any_shape_gets_pillows_pixels(shape):
    pixels = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)
    found = resized(tf.constant(pixels[None]), 40)[0]
    np.testing.assert_allclose(np.int32(found), to_pixels(Image.fromarray(pixels), 40, 3), atol=1)
