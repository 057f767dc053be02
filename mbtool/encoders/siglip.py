"""The image tower of SigLIP 2 (Tschannen et al. 2025), which was trained to match captions."""

from collections.abc import Mapping
from pathlib import Path

from mbtool.encoders.protocol import Config, LayerOutput, Network, Published
from mbtool.episode import Array

DEPTHS = (6 / 12, 8 / 12, 10 / 12, 1)  # of the layers that layered features come from
MEAN = DEVIATION = (0.5, 0.5, 0.5)
# A config.json lists only what differs from these.
BASE = {"hidden_size": 768, "num_hidden_layers": 12, "num_attention_heads": 12}


class SigLip:
    description = "a SigLIP or SigLIP 2 of fixed resolution"
    cache_version, default_size, summary_is_mean = 1, 224, False
    published: Mapping[str, Published] = {
        "siglip2-base": Published(
            "google/siglip2-base-patch16-224",
            "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
            "612923381c76ec5a9bed335d1c48827e3f2e506ac31b044b63b2031fadee6a0b",
            width=768,
        )
    }

    def recognises(self, config: Config) -> bool:
        return config.get("model_type") in ("siglip", "siglip_vision_model")

    def width(self, config: Config) -> int:
        return int(_image_tower(config)["hidden_size"])

    def network(self, folder: Path, config: Config, size: int, layered: bool) -> Network:
        import tensorflow as tf

        from mbtool.encoders import transformer as vit

        tower = _image_tower(config)
        heads = tower["num_attention_heads"]
        file = vit.TransformerWeights(folder, "vision_model.", tower.get("layer_norm_eps", 1e-6))

        def mlp(name: str, norm: str) -> vit.Mlp:
            widen, narrow = (file.dense(f"{name}.mlp.fc{number}") for number in (1, 2))
            return vit.Mlp(file.norm(f"{name}.{norm}"), widen, vit.ACTIVATIONS["tanh-gelu"], narrow)

        def layer(name: str) -> vit.Layer:
            *parts, out = (file.dense(f"{name}.self_attn.{x}_proj") for x in ("q", "k", "v", "out"))
            attention = vit.Attention(parts, out, heads)
            return vit.Layer(file.norm(f"{name}.layer_norm1"), attention, mlp(name, "layer_norm2"))

        transformer = vit.Transformer(
            file.patch_embedding("embeddings.patch_embedding", MEAN, DEVIATION),
            None,
            file["embeddings.position_embedding.weight"],
            [layer(f"encoder.layers.{number}") for number in range(tower["num_hidden_layers"])],
            file.norm("post_layernorm"),
        )
        # It has no class token. A learned probe attends to the patches instead.
        stacked = (tf.split(file[f"head.attention.in_proj_{x}"], 3) for x in ("weight", "bias"))
        out, probe = file.dense("head.attention.out_proj"), file["head.probe"]
        attend = vit.Attention(list(map(vit.Dense, *stacked)), out, heads)
        finish = mlp("head", "layernorm")

        def network(images: Array) -> list[LayerOutput]:
            outputs = transformer(images, DEPTHS if layered else [1])
            return [
                LayerOutput(finish(attend(vit.for_each_image(probe, each), each))[:, 0], each)
                for each in outputs
            ]

        return network


def _image_tower(config: Config) -> Config:
    return BASE | dict(config.get("vision_config", config))
