"""Our ResNets, against features that KerasHub 0.32 gave for the same random weights."""

import json

import numpy as np
import pytest
from safetensors.numpy import save_file

from mbtool.encoders.network import PretrainedNetwork
from mbtool.episode import Pretrained
from mbtool.errors import UsageError

PLAIN = Pretrained("resnet", "", size=70)
PIXELS = np.random.default_rng(0).integers(0, 256, (1, 70, 70, 3), np.uint8)
LEAST_IN_NORM = {"weight": 0.5, "bias": -0.5, "running_mean": -0.5, "running_var": 0.5}


def layers_of(architecture):
    """The shapes of the kernels and of the normalisations, by timm's names."""
    is_v2, is_basic = "v2" in architecture, architecture == "resnet18"
    layers = {"stem.conv": (64, 3, 7, 7)} if is_v2 else {"conv1": (64, 3, 7, 7), "bn1": (64,)}
    channels = 64
    for stage, depth in enumerate((3, 4, 6, 3) if is_v2 else (2, 2, 2, 2)):
        width = 64 * 2**stage
        convolutions = [(width, 3)] * 2 if is_basic else [(width, 1), (width, 3), (4 * width, 1)]
        for number in range(depth):
            block = f"stages.{stage}.blocks.{number}" if is_v2 else f"layer{stage + 1}.{number}"
            if (outputs := convolutions[-1][0]) != channels:
                layers[f"{block}.downsample.{'conv' if is_v2 else 0}"] = (outputs, channels, 1, 1)
                layers[f"{block}.downsample.1"] = (outputs,)
            for layer, (outputs, side) in enumerate(convolutions, 1):
                layers[f"{block}.conv{layer}"] = (outputs, channels, side, side)
                norm = f"{block}.norm{layer}" if is_v2 else f"{block}.bn{layer}"
                layers[norm], channels = (channels if is_v2 else outputs,), outputs
    return layers | {"norm": (channels,)}


def write_resnet(folder, architecture, without="fc"):
    rng, tensors = np.random.default_rng(0), {}
    for name, shape in layers_of(architecture).items():
        if len(shape) == 4:
            kernel = rng.random(shape, np.float32) - 0.5
            tensors[f"{name}.weight"] = 4 * kernel / int(np.prod(shape[1:])) ** 0.5
            continue
        for part, least in LEAST_IN_NORM.items():
            tensors[f"{name}.{part}"] = least + rng.random(shape, np.float32)
    save_file({n: x for n, x in tensors.items() if without not in n}, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps({"architecture": architecture}))
    return folder


@pytest.mark.parametrize(
    ("architecture", "expected"),
    [
        ("resnet18", [3.89411, 4.59976, 4.07311, 4.47927]),
        ("resnet26", [7.54165, 7.62253, 8.08939, 7.84522]),
        ("resnetv2_50", [7.19711, 7.53378, 7.37418, 6.48117]),
    ],
)
def test_a_resnets_features_are_those_of_keras_hub(tmp_path, architecture, expected):
    network = PretrainedNetwork(write_resnet(tmp_path, architecture), PLAIN)
    sums_of_quarters = network.encode(PIXELS).numpy().reshape(4, -1).sum(axis=1)
    np.testing.assert_allclose(sums_of_quarters, expected, atol=1e-4)


def test_a_missing_stage_and_an_unknown_variant_are_refused(tmp_path):
    write_resnet(tmp_path, "resnet18", without="layer4")
    with pytest.raises(UsageError, match=r"lacks the tensor layer4\.0\.conv1"):
        PretrainedNetwork(tmp_path, PLAIN).encode(PIXELS)
    (tmp_path / "config.json").write_text('{"architecture": "resnet18d"}')
    with pytest.raises(UsageError, match="cannot use"):
        PretrainedNetwork(tmp_path, PLAIN)
