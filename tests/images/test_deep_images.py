"""Images of more than 8 bits, as instruments write them, give the pixels of the 8-bit one."""

import json
import struct
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image

from mbtool.data.dataset import open_dataset
from mbtool.images.decoding import upright
from mbtool.inference import load
from tests.tiny import mbtool

GREY = np.add.outer(4 * np.arange(40), 2 * np.arange(48)).astype(np.uint8)  # up to 250
COLOUR = np.dstack([GREY, GREY[::-1], GREY // 2])
DARK = GREY // 8


def deep(pixels, bits):
    return np.rint(pixels / 255 * (2**bits - 1)).astype(np.uint16)


def tiff(values, **options):
    return lambda path: tifffile.imwrite(path, values, **options)


def png(values, significant_bits=None):
    content = bytes(imagecodecs.png_encode(values))
    if significant_bits:
        chunk = b"sBIT" + bytes([significant_bits])
        checked = struct.pack(">I", 1) + chunk + struct.pack(">I", zlib.crc32(chunk))
        content = content[:33] + checked + content[33:]
    return lambda path: path.write_bytes(content)


def netpbm(values, most):
    header = f"P{5 if values.ndim == 2 else 6}\n48 40\n{most}\n".encode()
    return lambda path: path.write_bytes(header + values.astype(">u2").tobytes())


FILES = {
    **{f"{bits} bits in 16": (tiff(deep(GREY, bits)), GREY) for bits in (8, 10, 12, 14, 16)},
    "compressed": (tiff(deep(GREY, 12), compression="lzw"), GREY),
    "big-endian": (tiff(deep(GREY, 12), byteorder=">"), GREY),
    "a stack": (tiff(deep(np.stack([GREY, DARK]), 12), photometric="minisblack"), GREY),
    "RGB below 256": (tiff(deep(COLOUR, 8)), COLOUR),
    "RGB in planes": (
        tiff(deep(COLOUR, 12).transpose(2, 0, 1), photometric="rgb", planarconfig="separate"),
        COLOUR,
    ),
    "opaque RGBA": (tiff(np.dstack([deep(COLOUR, 12), np.full_like(GREY, 65535, "u2")])), COLOUR),
    "min is white": (tiff(65535 - deep(GREY, 16), photometric="miniswhite"), GREY),
    "turned": (tiff(np.rot90(deep(GREY, 12)), extratags=[(274, "H", 1, 6)]), GREY),
    "signed": (tiff((deep(GREY, 16) - np.int32(32768)).astype("i2")), GREY),
    "signed bytes": (tiff((GREY - np.int16(128)).astype("i1")), GREY),
    "signed, less its dark frame": (tiff(deep(GREY, 12).astype("i2") - 3), GREY),
    "float64": (tiff(GREY / 255), GREY),
    "float RGB": (tiff(np.float32(COLOUR / 255), photometric="rgb"), COLOUR),
    "floats from -1 to 1": (tiff(np.float32(GREY / 127.5 - 1)), GREY),
    "floats up to 255": (tiff(np.float32(GREY)), GREY),
    "floats just outside": (
        tiff(np.where(GREY == 0, -0.01, np.where(GREY == 250, 1.02, GREY / 255))),
        np.where(GREY == 250, 255, GREY),
    ),
    "floats with gaps": (tiff(np.where(GREY == 0, np.nan, GREY / 255)), GREY),
    "dark, packed in 12 bits": (tiff(deep(DARK, 12), bitspersample=12), DARK),
    "dark, with its maximum": (tiff(deep(DARK, 12), extratags=[(281, "H", 1, 4095)]), DARK),
    "a maximum that says nothing": (tiff(deep(GREY, 12), extratags=[(281, "H", 1, 65535)]), GREY),
    "grey PNG": (png(deep(GREY, 10)), GREY),
    "RGB PNG": (png(deep(COLOUR, 12)), COLOUR),
    "dark PNG, with its depth": (png(deep(DARK, 12), 12), DARK),
    "dark PNG, its bits on top": (png(deep(DARK, 16), 12), DARK),
    "PGM": (netpbm(deep(GREY, 12), 65535), GREY),
    "dark PGM, with its maximum": (netpbm(deep(DARK, 12), 4095), DARK),
    "PPM": (netpbm(deep(COLOUR, 12), 65535), COLOUR),
}


@pytest.mark.parametrize("name", FILES)
def test_a_deep_file_reads_as_its_8_bit_original(name, tmp_path):
    write, expected = FILES[name]
    write(tmp_path / "image")
    np.testing.assert_allclose(upright(tmp_path / "image"), expected, atol=1)


def test_arrays_and_pillow_images_follow_the_same_rule():
    for image in (deep(GREY, 12), Image.fromarray(deep(GREY, 10)), GREY / 127.5 - 1):
        np.testing.assert_allclose(upright(image), GREY, atol=1)


@pytest.fixture
def instrument(tmp_path):
    """A 12-bit camera's images. Alone, the dark ones would pass for 10-bit."""
    for label, pixels in {"bright": GREY, "dark": DARK}.items():
        (tmp_path / "camera" / label).mkdir(parents=True)
        for number in range(2):
            turned = np.rot90(deep(pixels, 12), number)
            tifffile.imwrite(tmp_path / "camera" / label / f"{number}.tif", turned)
    return tmp_path / "camera"


@pytest.mark.parametrize(("flags", "factor"), [([], 1), (["--value-range", "0:8190"], 0.5)])
def test_one_instruments_images_keep_their_brightness(instrument, empty_workspace, flags, factor):
    said = mbtool("prepare", instrument, *flags).stderr
    means = open_dataset(empty_workspace, "camera").store.read(np.arange(4)).mean(axis=(1, 2, 3))
    np.testing.assert_allclose(means, factor * np.repeat([GREY.mean(), DARK.mean()], 2), atol=1)
    assert ("are read as 0:4095. To choose, give --value-range" in said) == (not flags)


def test_queries_are_read_like_the_support_set_also_once_it_is_saved(instrument):
    load("builtin:characters").adapt(instrument).save("mine")
    classifier = load("mine").adapt()
    found, expected = classifier.predict([instrument / "dark/0.tif", DARK])
    assert found.probabilities == pytest.approx(expected.probabilities)
    assert sum("read as 0:4095" in warning for warning in classifier.report.warnings) == 1
    wider = instrument.with_name("wider.tif")
    tifffile.imwrite(wider, deep(GREY, 14))
    command = ["predict", "mine", instrument, wider, "--json"]
    assert "cannot be compared" in json.loads(mbtool(*command).stdout)["warnings"][-1]
    assert "read as" not in mbtool(*command, "--value-range", "0:16383").stderr
    assert "0:4095" in mbtool(*command, "--value-range", "9:1", exit_code=2).stderr
