"""Images as people save them give the pixels of a clean one."""

import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps

from mbtool.episode import InputFormat
from mbtool.images.decoding import UnreadableImage, read_input, upright
from tests import ROOT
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
    "a.avif": CLEAN.convert("RGB"),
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
    monkeypatch.setattr("mbtool.images.sizes.MOST_PIXELS", 1000)
    with pytest.raises(UnreadableImage, match="megapixels"):
        read_input(tmp_path / "whole.jpg", PHOTO)


def test_a_phones_heic_is_turned_upright_once():
    ramp = np.add.outer(3 * np.arange(64), np.arange(64))  # as stored, before a quarter turn
    found = np.asarray(upright(ROOT / "tests/ramp.heic").convert("L"))
    assert np.abs(found - ramp).mean() < 2


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_each_orientation_is_applied_as_pillow_would(orientation, suffix, tmp_path):
    (tags := Image.Exif())[0x0112] = orientation
    CLEAN.crop((0, 0, 120, 90)).save(path := tmp_path / f"a{suffix}", exif=tags)
    with path.open("rb") as file:
        np.testing.assert_array_equal(upright(path), ImageOps.exif_transpose(Image.open(file)))


def test_an_odd_tag_does_not_hide_the_orientation(tmp_path):
    tags = struct.pack("<HHIIHHI4s", 0x0112, 3, 1, 6, 0x011A, 2, 3, b"72")  # text for a ratio
    exif = b"Exif\0\0II*\0\x08\0\0\0\x02\0" + tags + bytes(4)
    CLEAN.rotate(90).save(tmp_path / "a.jpg", exif=exif, quality=95)
    assert difference(tmp_path / "a.jpg", CLEAN, PHOTO) < 1


@pytest.mark.parametrize("style", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
def test_a_jpeg_may_lack_its_end_marker_but_no_pixels(style, tmp_path):
    noise = np.random.default_rng(0).integers(256, size=(48, 48, 3), dtype=np.uint8)
    Image.fromarray(noise).save(whole := tmp_path / "whole.jpg", **style)
    content, cut = whole.read_bytes(), tmp_path / "cut.jpg"
    cut.write_bytes(content[:-2])
    np.testing.assert_array_equal(upright(cut), upright(whole))
    for end in [-40, -300, *[content.rfind(b"\xff\xd1")] * ("restart_marker_rows" in style)]:
        cut.write_bytes(content[:end])
        with pytest.raises(UnreadableImage, match="truncated"):
            upright(cut)


@pytest.mark.parametrize("name", [name for name in SAME_PICTURE if "avif" not in name])
def test_a_damaged_file_is_read_or_skipped_and_raises_nothing_else(name, tmp_path):
    SAME_PICTURE[name].save(path := tmp_path / name, **SAME_PICTURE[name].info)
    content, rng = np.fromfile(path, np.uint8), np.random.default_rng(0)
    for _ in range(15):
        damaged = content.copy()
        damaged[rng.integers(min(200, len(content)), size=3)] = rng.integers(256, size=3)
        damaged.tofile(path)
        try:
            assert read_input(path, PHOTO).shape == PHOTO.shape
        except UnreadableImage as reason:
            assert str(reason)


def test_a_giant_image_is_refused_by_our_own_limit(tmp_path):
    Image.new("1", (8, 8)).save(buffer := io.BytesIO(), "PNG")
    header = b"IHDR" + struct.pack(">II", 20_000, 10_000) + buffer.getvalue()[24:29]
    patched = header + struct.pack(">I", zlib.crc32(header))
    (tmp_path / "a.png").write_bytes(buffer.getvalue()[:12] + patched + buffer.getvalue()[33:])
    with pytest.raises(UnreadableImage, match=r"^larger than 150 megapixels, or 300 for a JPEG$"):
        upright(tmp_path / "a.png")


def on_a_form(*lines, width=3, tone=0, skew=0):
    ruled = Image.new("L", CLEAN.size, 255)
    for line in lines:
        ImageDraw.Draw(ruled).line(line, fill=tone, width=width)
    ruled = ruled.rotate(skew, Image.Resampling.BILINEAR, fillcolor=255)
    return Image.fromarray(np.minimum(ruled, CLEAN))


def box(inset):
    near, far = inset, CLEAN.width - 1 - inset
    return [(near, near), (far, near), (far, far), (near, far), (near, near)]


@pytest.mark.parametrize(
    "form",
    [
        on_a_form(box(4)),
        on_a_form(box(0)),
        on_a_form(box(10), width=1),
        on_a_form(box(7), skew=2),
        on_a_form(box(4), tone=170, width=6),
        ImageOps.invert(on_a_form(box(4))),
        on_a_form([(0, 112), (120, 112)]),
        on_a_form([(0, 3), (120, 3)], [(5, 0), (5, 120)]),
    ],
    ids=["box", "at the edge", "thin", "skewed", "faint", "inverted", "underline", "two sides"],
)
def test_a_ruled_border_is_removed(form):
    np.testing.assert_array_equal(read_input(form, DRAWING), read_input(CLEAN, DRAWING))


@pytest.mark.parametrize(
    "strokes",
    [[[(0, 2), (120, 2)], [(60, 0), (60, 120)]], [[(2, 0), (2, 117), (120, 117)]], [box(28)]],
    ids=["closely cropped T", "closely cropped L", "a square"],
)
def test_a_characters_own_straight_strokes_stay(strokes):
    image = Image.new("L", CLEAN.size, 0)
    for stroke in strokes:
        ImageDraw.Draw(image).line(stroke, fill=255, width=5)
    inked = read_input(image, DRAWING)[..., 0] > 100
    assert inked.sum(axis=0).max() >= 14 and inked.sum(axis=1).max() >= 14


def test_grain_shading_dust_and_an_empty_box_are_blank_but_faint_pencil_is_not():
    grain = np.random.default_rng(0).normal(235, 4, (200, 200))
    dusty = np.full((200, 200), 255.0)
    dusty[50, 70] = dusty[120, 30:32] = 0
    boxed = Image.new("L", CLEAN.size, 255)
    ImageDraw.Draw(boxed).line(box(4), fill=0, width=3)
    for page in (grain, grain - np.linspace(0, 25, 200), dusty, boxed):
        assert not read_input(np.asarray(page).clip(0, 255).astype(np.uint8), DRAWING).any()
    assert read_input(CLEAN.point(lambda level: 230 + level // 14), DRAWING).any()
