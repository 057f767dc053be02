"""A tiny encoder of random weights, with which `doctor` and the tests need no download."""

import json
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

from mbtool.encoders.protocol import CONFIG_FILE, WEIGHTS_FILE


def write_tiny_dino(folder: Path, seed: int = 0, width: int = 24) -> Path:
    """One random block, in the files and format of the real DINOv2."""
    patch, block = 14, "encoder.layer.0"
    config = {"model_type": "dinov2", "hidden_size": width, "patch_size": patch, "image_size": 28}
    config |= {"num_hidden_layers": 1, "num_attention_heads": 2, "mlp_ratio": 1}
    config |= {"layerscale_value": 1, "use_swiglu_ffn": False}
    config |= {"hidden_dropout_prob": 0, "drop_path_rate": 0}
    attention = [f"attention.{part}" for part in ("query", "key", "value")] + ["output.dense"]
    dense = [f"{block}.attention.{name}" for name in attention] + [
        f"{block}.mlp.fc{n}" for n in "12"
    ]
    layers: dict[str, tuple[int, ...]] = dict.fromkeys(dense, (width, width))
    layers |= dict.fromkeys([f"{block}.norm1", f"{block}.norm2", "layernorm"], (width,))
    layers["embeddings.patch_embeddings.projection"] = (width, 3, patch, patch)
    shapes = {f"{name}.weight": shape for name, shape in layers.items()}
    shapes |= {f"{name}.bias": (width,) for name in layers}
    shapes |= {f"{block}.layer_scale{n}.lambda1": (width,) for n in "12"}
    shapes |= {"embeddings.cls_token": (1, 1, width), "embeddings.mask_token": (1, width)}
    shapes["embeddings.position_embeddings"] = (1, 5, width)
    rng = np.random.default_rng(seed)
    folder.mkdir(parents=True)
    (folder / CONFIG_FILE).write_text(json.dumps(config))
    tensors = {name: rng.normal(0, 0.2, shape).astype("f") for name, shape in shapes.items()}
    save_file(tensors, folder / WEIGHTS_FILE)
    return folder
