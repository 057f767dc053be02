"""Images as people save them give the pixels of a clean one."""

import numpy as np
import pytest
from PIL import Image, ImageOps

from mbtool.data.images import UnreadableImage, read_input
from mbtool.episode import InputFormat
from tests.sources import scribbles

PHOTO, DRAWING = InputFormat(32, 3, drawings=False), InputFormat(28, 1, drawings=True)
INK = next(scribbles(3, 1, 120))
CLEAN = ImageOps.invert(INK)


def ink_on_nothing(colour):
    image = Image.new("RGBA", INK.size, colour)
    image.putalpha(INK)
    return image


def rotated_with_exif():
    image = CLEAN.transpose(Image.Transpose.ROTATE_90)
    image.info["exif"] = Image.Exif()
    image.info["exif"][0x0112] = 6
    return image


def palette_with_transparent_ground():
    image = Image.fromarray(np.uint8(np.asarray(INK) > 0)).convert("P")
    image.putpalette([0, 0, 0, 0, 0, 0])
    image.info["transparency"] = 0
    return image


SAME_PICTURE = {
    "a.JPG": CLEAN.convert("RGB"),
    "a.webp": CLEAN.convert("RGB"),
    "a.bmp": CLEAN.convert("RGB"),
    "a.gif": CLEAN.convert("P"),
    "1-bit.tif": CLEAN.convert("1"),
    "16-bit.png": Image.fromarray(np.asarray(CLEAN, np.uint16) * 257),
    "float.tiff": Image.fromarray(np.asarray(CLEAN, np.float32) / 255),
    "cmyk.jpg": CLEAN.convert("CMYK"),
    "transparent.png": ink_on_nothing("black"),
    "palette.png": palette_with_transparent_ground(),
    "rotated.jpg": rotated_with_exif(),
    "rotated.png": rotated_with_exif(),
}


def difference(first, second, wanted):
    return np.abs(read_input(first, wanted).astype(int) - read_input(second, wanted)).mean()


@pytest.mark.parametrize("name", SAME_PICTURE)
@pytest.mark.parametrize("wanted", [PHOTO, DRAWING])
def test_any_format_gives_the_same_pixels(name, wanted, tmp_path):
    image = SAME_PICTURE[name]
    image.save(tmp_path / name, **image.info, **({} if "tif" in name else {"quality": 95}))
    assert difference(tmp_path / name, CLEAN, wanted) < 1
    assert difference(CLEAN.rotate(90), CLEAN, wanted) > 5


def test_16_bit_greys_are_scaled_and_not_clipped(tmp_path):
    Image.fromarray(np.full((8, 8), 100 * 257, np.uint16)).save(tmp_path / "a.png")
    assert (read_input(tmp_path / "a.png", PHOTO) == 100).all()


@pytest.mark.parametrize(
    "variant",
    [
        INK,
        ink_on_nothing("white"),
        CLEAN.point(lambda level: 30 + level // 3),
        CLEAN.resize((1500, 1500)),
    ],
    ids=["light on dark", "white on nothing", "dim paper", "large"],
)
def test_a_drawing_is_the_same_on_any_ground(variant):
    assert difference(variant, CLEAN, DRAWING) < 2


def test_wide_margins_of_any_shape_are_cut():
    wide, tall = (ImageOps.expand(CLEAN, border, 255) for border in [(10, 0, 400, 0), (90, 300)])
    assert difference(wide, tall, DRAWING) < 1
    assert np.ptp(np.argwhere(read_input(wide, DRAWING)[..., 0] > 100), axis=0).max() >= 14


def test_arrays_may_be_bytes_or_fractions():
    pixels = np.asarray(CLEAN)
    for array in (pixels, pixels / 255, pixels[..., None], pixels.astype(int), pixels > 0):
        assert difference(array, CLEAN, PHOTO) == 0


def test_what_cannot_be_read_has_a_reason(tmp_path, monkeypatch):
    CLEAN.save(tmp_path / "whole.jpg")
    (tmp_path / "cut.jpg").write_bytes((tmp_path / "whole.jpg").read_bytes()[:900])
    (tmp_path / "text.png").write_text("<html>")
    reasons = {"cut.jpg": "truncated", "text.png": "not a JPEG", "gone.png": "No such file"}
    for name, reason in reasons.items():
        with pytest.raises(UnreadableImage, match=reason):
            read_input(tmp_path / name, PHOTO)
    with pytest.raises(UnreadableImage, match="shape"):
        read_input(np.zeros((3, 8, 8)), PHOTO)
    monkeypatch.setattr("mbtool.data.images.MOST_PIXELS", 1000)
    with pytest.raises(UnreadableImage, match="megapixels"):
        read_input(tmp_path / "whole.jpg", PHOTO)
