"""DINOv2 (Oquab et al. 2023), a vision transformer trained without labels."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from mbtool.encoders.protocol import (
    IMAGENET_DEVIATION,
    IMAGENET_MEAN,
    Config,
    LayerOutput,
    Network,
    Published,
)
from mbtool.episode import Array

if TYPE_CHECKING:
    from mbtool.encoders.transformer import Transformer, TransformerWeights

PREFIX = "dinov2."  # of the tensors' names, in some files
DEPTHS = (6 / 12, 9 / 12, 11 / 12, 1)  # of the layers that layered features come from


class DinoV2:
    description = "a DINOv2"
    cache_version, default_size, summary_is_mean = 1, 168, False
    published: Mapping[str, Published] = {
        "dinov2-small": Published(
            "facebook/dinov2-small",
            "ed25f3a31f01632728cabb09d1542f84ab7b0056",
            "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
            width=384,
        ),
        "dinov2-base": Published(
            "facebook/dinov2-base",
            "f9e44c814b77203eaa57a6bdbbd535f21ede1415",
            "d73036b56966966d07975d696bde331762f37297e2f095de8cea0040c3aa0841",
            width=768,
        ),
    }

    def recognises(self, config: Config) -> bool:
        return config.get("model_type") == "dinov2"

    def width(self, config: Config) -> int:
        return int(config["hidden_size"])

    def network(self, folder: Path, config: Config, size: int, layered: bool) -> Network:
        from mbtool.encoders.transformer import TransformerWeights

        file = TransformerWeights(folder, PREFIX, config.get("layer_norm_eps", 1e-6))
        transformer = transformer_of(file, config, layered)

        def network(images: Array) -> list[LayerOutput]:
            outputs = transformer(images, DEPTHS if layered else [1])
            return [LayerOutput(tokens[:, 0], tokens[:, 1:]) for tokens in outputs]

        return network


def transformer_of(file: "TransformerWeights", config: Config, layered: bool) -> "Transformer":
    from mbtool.encoders import transformer as vit

    def layer(name: str) -> vit.Layer:
        attention = vit.Attention(
            [file.dense(f"{name}.attention.attention.{x}") for x in ("query", "key", "value")],
            out=file.dense(f"{name}.attention.output.dense", f"{name}.layer_scale1.lambda1"),
            heads=config["num_attention_heads"],
        )
        gated = config.get("use_swiglu_ffn")
        widen, narrow = ("weights_in", "weights_out") if gated else ("fc1", "fc2")
        mlp = vit.Mlp(
            file.norm(f"{name}.norm2"),
            file.dense(f"{name}.mlp.{widen}"),
            vit.ACTIVATIONS["swiglu" if gated else "gelu"],
            file.dense(f"{name}.mlp.{narrow}", f"{name}.layer_scale2.lambda1"),
        )
        return vit.Layer(file.norm(f"{name}.norm1"), attention, mlp)

    positions = file["embeddings.position_embeddings"][0]
    return vit.Transformer(
        file.patch_embedding(
            "embeddings.patch_embeddings.projection", IMAGENET_MEAN, IMAGENET_DEVIATION
        ),
        file["embeddings.cls_token"][0, 0] + positions[0],
        positions[1:],
        [layer(f"encoder.layer.{number}") for number in range(config["num_hidden_layers"])],
        file.norm("layernorm"),
        like_keras_hub=not layered,  # to change this would change every plain feature
    )
