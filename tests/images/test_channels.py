"""Every channel of a file counts, and its numbers mean what its tags say."""

import io
import struct

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms

from mbtool.images import sizes
from mbtool.images.decoding import UnreadableImage, survey, upright
from mbtool.images.reference import ImageRef
from mbtool.images.value_ranges import ValueRanges
from tests.images.test_deep_images import COLOUR, DARK, GREY, deep

PLANES = COLOUR.transpose(2, 0, 1)
INFRARED, CUT_OUT = 20 + GREY // 2, np.uint8(255) * (GREY < 200)


@pytest.mark.parametrize(
    ("values", "options", "expected"),
    [
        (PLANES, {"imagej": True, "metadata": {"axes": "CYX"}}, COLOUR),
        (np.stack([PLANES, 0 * PLANES]), {"imagej": True, "metadata": {"axes": "ZCYX"}}, COLOUR),
        (
            deep(np.stack([PLANES, 0 * PLANES], axis=1), 12),
            {"ome": True, "photometric": "minisblack", "metadata": {"axes": "CZYX"}},
            COLOUR,
        ),
        (COLOUR, {"photometric": "minisblack", "planarconfig": "contig"}, COLOUR),
        (
            np.concatenate([0 * PLANES, PLANES]),
            {"photometric": "minisblack", "planarconfig": "separate"},
            COLOUR / 2,
        ),
        (np.dstack([COLOUR, INFRARED]), {"extrasamples": ["unassalpha"]}, COLOUR),
        (
            np.dstack([COLOUR, CUT_OUT]),
            {"extrasamples": ["unassalpha"]},
            np.where(CUT_OUT[..., None], COLOUR, 255),
        ),
    ],
)
def test_pages_and_bands_become_colours(tmp_path, values, options, expected):
    tifffile.imwrite(tmp_path / "image.tif", values, **options)
    np.testing.assert_allclose(upright(tmp_path / "image.tif"), expected, atol=1)


def test_pages_of_no_stated_meaning_get_a_warning(tmp_path):
    tifffile.imwrite(tmp_path / "stack.tif", PLANES, photometric="minisblack")
    np.testing.assert_array_equal(upright(tmp_path / "stack.tif", ranges := ValueRanges()), GREY)
    assert "only the first is read" in ranges.warnings()[0]


@pytest.mark.parametrize(("marker", "tag"), [(-5.0, "-5"), (-9999, None), (-3.4e38, None)])
def test_a_no_data_value_is_no_part_of_the_range(tmp_path, marker, tag):
    values = np.float32(np.where(GREY == 0, marker, GREY / 255))
    tags = [(42113, "s", 0, tag, True)] if tag else []
    tifffile.imwrite(tmp_path / "map.tif", values, extratags=tags)
    survey([ImageRef.of(tmp_path / "map.tif")], ranges := ValueRanges())
    np.testing.assert_allclose(upright(tmp_path / "map.tif", ranges), GREY, atol=1)


def test_a_colour_profile_is_applied(tmp_path):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"tXYZ").replace(b"bXYZ", b"rXYZ").replace(b"tXYZ", b"bXYZ")
    Image.fromarray(COLOUR).save(tmp_path / "image.png", icc_profile=swapped)
    tifffile.imwrite(tmp_path / "image.tif", deep(COLOUR, 16), iccprofile=swapped)
    for name in ("image.png", "image.tif"):
        np.testing.assert_allclose(upright(tmp_path / name), COLOUR[..., ::-1], atol=2)


def test_a_query_never_gets_a_range_of_its_own():
    ranges = ValueRanges(is_settled=True)
    for pixels in (GREY, DARK):
        with pytest.raises(UnreadableImage, match="--value-range"):
            upright(deep(pixels, 12), ranges)
    np.testing.assert_allclose(upright(deep(GREY, 16), ranges), GREY, atol=1)
    np.testing.assert_allclose(upright(DARK / 255 / 16, ranges), DARK / 16, atol=1)
    survey([ImageRef.of(deep(GREY, 12))], ranges)
    (with_a_hot_pixel := deep(DARK, 12))[0, 0] = 60_000
    np.testing.assert_allclose(
        np.ravel(upright(with_a_hot_pixel, ranges))[1:], DARK.flat[1:], atol=1
    )
    with pytest.raises(UnreadableImage, match="pass the examples' range of 0:4095"):
        upright(deep(GREY, 16), ranges)


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "P", "1"])
def test_a_large_image_is_reduced_strip_by_strip(tmp_path, monkeypatch, mode):
    Image.fromarray(COLOUR).resize((96, 700)).convert(mode).save(tmp_path / "large.png")
    expected = upright(tmp_path / "large.png").reduce(2)
    monkeypatch.setattr(sizes, "MOST_WORKED_ON", 1000)
    np.testing.assert_allclose(upright(tmp_path / "large.png"), expected, atol=1)


def test_a_phones_largest_jpeg_is_decoded_at_an_eighth(tmp_path):
    Image.new("L", (8, 8), 128).save(small := io.BytesIO(), "JPEG")
    header = small.getvalue().replace(b"\x08\x00\x08\x00\x08", struct.pack(">BHH", 8, 12240, 16320))
    (tmp_path / "phone.jpg").write_bytes(header)  # the missing blocks are read as grey
    assert upright(tmp_path / "phone.jpg").size == (2040, 1530)
