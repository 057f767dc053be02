"""The text tower of SigLIP 2. It reads a few short texts, so it runs in NumPy."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import sentencepiece

from mbtool.encoders.registry import family_in
from mbtool.encoders.siglip import BASE
from mbtool.encoders.weights_file import WeightsFile
from mbtool.errors import UsageError
from mbtool.head.arrays import softmax, unit

TOKENIZER_FILE = "tokenizer.model"
LENGTH, AT_ONCE = 64, 16  # tokens, to which every text was padded in training, and texts


def text_vectors(folder: Path, tokenizer: Path, texts: Sequence[str]) -> np.ndarray:
    """[texts, width], of unit length. Each points the way of the images that it describes."""
    try:
        pieces = sentencepiece.SentencePieceProcessor(model_proto=tokenizer.read_bytes())
    except (OSError, RuntimeError) as error:
        raise UsageError(f"{tokenizer} cannot be read.", "Delete it, or fetch it again.") from error
    tokens = np.full((len(texts), LENGTH), pieces.pad_id())
    for row, text in zip(tokens, texts, strict=True):
        if len(own := [*pieces.encode(text.lower()), pieces.eos_id()]) > LENGTH:
            cause = f"The text that begins '{text[:30]}' is too long."
            raise UsageError(cause, "Give at most about 40 words.")
        row[: len(own)] = own
    config = BASE | dict(family_in(folder)[1].get("text_config", {}))
    tower = _Tower(WeightsFile(folder, "text_model."), config["num_attention_heads"])
    lots = np.split(tokens, range(AT_ONCE, len(tokens), AT_ONCE))
    return np.concatenate([tower.vectors(each, config["num_hidden_layers"]) for each in lots])


class _Tower:
    def __init__(self, file: WeightsFile, heads: int) -> None:
        self.file, self.heads = file, heads

    def vectors(self, tokens: np.ndarray, layers: int) -> np.ndarray:
        states = self.file.rows("embeddings.token_embedding.weight", tokens)
        states += self.file["embeddings.position_embedding.weight"]
        for name in (f"encoder.layers.{number}" for number in range(layers)):
            states += self._attended(f"{name}.self_attn", self._norm(f"{name}.layer_norm1", states))
            wide = self._dense(f"{name}.mlp.fc1", self._norm(f"{name}.layer_norm2", states))
            gelu = (
                wide * (1 + np.tanh((2 / np.pi) ** 0.5 * wide * (1 + 0.044715 * wide * wide))) / 2
            )
            states += self._dense(f"{name}.mlp.fc2", gelu)
        return np.asarray(
            unit(self._dense("head", self._norm("final_layer_norm", states[:, -1])), np)
        )

    def _attended(self, name: str, states: np.ndarray) -> np.ndarray:
        parts = (self._dense(f"{name}.{each}_proj", states) for each in "qkv")
        queries, keys, values = (
            x.reshape(len(x), LENGTH, self.heads, -1).swapaxes(1, 2) for x in parts
        )
        shares = softmax(queries @ keys.swapaxes(2, 3) / queries.shape[-1] ** 0.5, np)
        return self._dense(
            f"{name}.out_proj", (shares @ values).swapaxes(1, 2).reshape(states.shape)
        )

    def _dense(self, name: str, inputs: np.ndarray) -> np.ndarray:
        rows = inputs.reshape(-1, inputs.shape[-1]) @ self.file[f"{name}.weight"].T
        return np.asarray(rows.reshape(*inputs.shape[:-1], -1) + self.file[f"{name}.bias"])

    def _norm(self, name: str, states: np.ndarray) -> np.ndarray:
        centred = states - states.mean(axis=-1, keepdims=True)
        standard = centred / np.sqrt(centred.var(axis=-1, keepdims=True) + 1e-6)
        return np.asarray(standard * self.file[f"{name}.weight"] + self.file[f"{name}.bias"])
