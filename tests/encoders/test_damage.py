"""A damaged copy of an encoder is made again, and changes no answer."""

import json
import shutil
from pathlib import Path

import pytest

from mbtool.encoders import checksums, engines
from mbtool.encoders.registry import PUBLISHED
from tests.tiny import mbtool


@pytest.fixture
def examples(photos, monkeypatch):
    monkeypatch.setenv("MBTOOL_CACHE_MB", "0")
    return [*photos, "--support", "good"]


@pytest.fixture
def weights(converted_stand_in, monkeypatch):
    """Puts the stand-in's weights where the real ones are looked for."""
    digest = PUBLISHED["dinov2-small"].weights
    monkeypatch.setattr("mbtool.encoders.hub.file_digest", lambda _: digest)
    monkeypatch.setenv("MBTOOL_SOURCES", "sources")
    shutil.copytree(converted_stand_in[1], "sources/dinov2-small")


def answers(*arguments):
    return json.loads(mbtool("predict", *arguments, "belt/hole-300.png", "--json").stdout)[
        "predictions"
    ]


def damage(pattern):
    """Zero some weights. The file is a new one, since this process may have mapped the old."""
    (path,) = Path("encoders").glob(pattern)
    content = bytearray(path.read_bytes())
    content[len(content) // 2 : len(content) // 2 + 50_000] = bytes(50_000)
    path.unlink()
    path.write_bytes(content)
    return path


def test_a_damaged_encoder_is_converted_again(examples, weights):
    expected = answers(*examples)
    path = damage("*.tflite")
    assert answers(*examples) == expected and checksums.is_sound(path)


def test_a_damaged_compiled_encoder_is_compiled_again(examples, monkeypatch):
    if engines.cpu_precision() != engines.BFLOAT16:
        pytest.skip("this processor does not use OpenVINO")
    expected = answers(*examples)
    path = damage("compiled/*")
    assert answers(*examples) == expected and checksums.is_sound(path)
    monkeypatch.setattr(engines, "_compiled", None)
    assert answers(*examples) == expected


def test_a_damaged_encoder_of_a_bundle_is_unpacked_again_or_done_without(examples):
    mbtool("export", *examples, "--format", "bundle", "--out", "parts.mbtool")
    expected = answers("parts.mbtool", "--save", "copy")
    path = damage("bundled-*")
    assert answers("copy") == expected
    assert answers("parts.mbtool") == expected and checksums.is_sound(path)
