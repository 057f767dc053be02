"""Our transformers, against KerasHub's features and against themselves in LiteRT.

benchmarks/encoders.py holds the real ones equal to Transformers on PyTorch.
"""

import numpy as np
import pytest

from mbtool.encoders.encoding import Encoding
from mbtool.encoders.network import PretrainedNetwork
from mbtool.encoders.registry import encoder_named
from mbtool.encoders.stand_in import write_tiny_dino
from mbtool.errors import UsageError

PIXELS = np.random.default_rng(0).integers(0, 256, (3, 42, 42, 3), np.uint8)


def test_dinov2s_plain_features_are_those_of_keras_hub(tmp_path):
    """It made the features that users have stored. These are from its version 0.32."""
    expected = [
        [0.020678, 0.068589, 0.034831, 0.030184],
        [0.021588, 0.066369, -0.008576, 0.156608],
        [0.02072, 0.069237, 0.082105, 0.045228],
    ]
    encoder, folder = encoder_named(str(write_tiny_dino(tmp_path / "dino")), 42)
    network = PretrainedNetwork(folder, encoder)
    np.testing.assert_allclose(network.encode(PIXELS)[:, ::12], expected, atol=1e-5)


def test_litert_gives_tensorflows_features_and_a_damaged_file_is_made_again(
    tmp_path, empty_workspace, monkeypatch, float32
):
    monkeypatch.setenv("MBTOOL_CACHE_MB", "0")
    named = encoder_named(str(write_tiny_dino(tmp_path / "dino")), 42, layered=True)
    for _ in range(2):
        (part,) = Encoding.in_workspace(empty_workspace, *named).parts
        features = [each.features for each in part.encode(PIXELS)]
        np.testing.assert_allclose(features, part.network.encode(PIXELS), atol=1e-4)
        converted = part.converted
        assert converted.stat().st_size > 1000
        del part
        converted.unlink()
        converted.write_text("damaged")


def test_two_encoders_stand_side_by_side_only_if_their_blocks_fit():
    assert encoder_named("siglip2-base+dinov2-small", None, layered=True)[0].beside.size == 224
    with pytest.raises(UsageError, match="side by side"):
        encoder_named("dinov2-small+siglip2-base", None, layered=True)
