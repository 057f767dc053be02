"""The original vision transformer (Dosovitskiy et al. 2021), trained on ImageNet's labels."""

from collections.abc import Mapping
from pathlib import Path

from mbtool.encoders.protocol import Config, LayerOutput, Network, Published
from mbtool.episode import Array

DEPTHS = (6 / 12, 8 / 12, 10 / 12, 1)  # of the layers that layered features come from
MEAN = DEVIATION = (0.5, 0.5, 0.5)


class Vit:
    description = "a ViT"
    cache_version, default_size, summary_is_mean = 1, 224, False
    published: Mapping[str, Published] = {
        "vit-base": Published(
            "google/vit-base-patch16-224",
            "3f49326eb077187dfe1c2a2bb15fbd74e6ab91e3",
            "1cea07110a4a47edc51420b2dda6f3b8b58e7256e8f44b4ea6aa9696162ccb5d",
            width=768,
        )
    }

    def recognises(self, config: Config) -> bool:
        return config.get("model_type") == "vit" and config.get("hidden_act", "gelu") == "gelu"

    def width(self, config: Config) -> int:
        return int(config["hidden_size"])

    def network(self, folder: Path, config: Config, size: int, layered: bool) -> Network:
        from mbtool.encoders import transformer as vit

        file = vit.TransformerWeights(folder, "vit.", config.get("layer_norm_eps", 1e-12))

        def layer(name: str) -> vit.Layer:
            attention = vit.Attention(
                [file.dense(f"{name}.attention.attention.{x}") for x in ("query", "key", "value")],
                out=file.dense(f"{name}.attention.output.dense"),
                heads=config["num_attention_heads"],
            )
            mlp = vit.Mlp(
                file.norm(f"{name}.layernorm_after"),
                file.dense(f"{name}.intermediate.dense"),
                vit.ACTIVATIONS["gelu"],
                file.dense(f"{name}.output.dense"),
            )
            return vit.Layer(file.norm(f"{name}.layernorm_before"), attention, mlp)

        positions = file["embeddings.position_embeddings"][0]
        transformer = vit.Transformer(
            file.patch_embedding("embeddings.patch_embeddings.projection", MEAN, DEVIATION),
            file["embeddings.cls_token"][0, 0] + positions[0],
            positions[1:],
            [layer(f"encoder.layer.{number}") for number in range(config["num_hidden_layers"])],
            file.norm("layernorm"),
        )

        def network(images: Array) -> list[LayerOutput]:
            outputs = transformer(images, DEPTHS if layered else [1])
            return [LayerOutput(tokens[:, 0], tokens[:, 1:]) for tokens in outputs]

        return network
