"""Exports a classifier for use without mbtool."""

import warnings
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from mbtool.errors import UsageError
from mbtool.export.features import embedded
from mbtool.export.half_weights import EXACT_SCOPE, with_half_weights
from mbtool.export.metadata import metadata_of
from mbtool.export.target import METADATA_FILE, SAVED_MODEL_FILES, metadata_beside
from mbtool.inference import Detector, Predictor
from mbtool.io.files import remove_scratch_beside, scratch_beside, write_json
from mbtool.io.outputs import output_file, through_link
from mbtool.io.replacing import replace_folder
from mbtool.process import runtime
from mbtool.runs.method_head import MethodHead


def export(predictor: Predictor, out: Path, style: str, half: bool = False) -> None:
    embedder, rule, head = predictor.embedder, predictor.rule(), predictor.model.head
    if embedder.framing.tile or predictor.options.group:
        cause = "A graph answers for whole, single images, and not for tiles or groups."
        raise UsageError(cause, "Export a bundle.")
    for part in embedder.encoding.parts if embedder.encoding else ():
        part.as_graph()  # loads the weights, which must happen before any tracing

    def classify(images: tf.Tensor) -> dict[str, tf.Tensor]:
        features, unusual = embedded(embedder, images)
        # A run with no encoder has its whole network in its head, and `half` must reach that.
        with tf.name_scope(EXACT_SCOPE if embedder.encoding else "network"):
            probabilities, sets, unknown = predictor.outputs(features, unusual, keras.ops)
            decision = rule.numbers(probabilities, unknown, keras.ops)
        if isinstance(predictor, Detector):
            return {"unknown": unknown, "decision": decision}
        return {
            "probabilities": probabilities,
            "sets": sets,
            "unknown": unknown,
            "decision": decision,
        }

    images = tf.TensorSpec([None, None, None, embedder.format.channels], tf.uint8, "images")
    module, metadata = tf.Module(), metadata_of(predictor)
    module.weights = [x.value for x in head.variables] if isinstance(head, MethodHead) else []
    module.classify = tf.function(classify, input_signature=[images], autograph=False)
    if style == "savedmodel":
        _save(module, metadata, out)
        return
    if style == "onnx":
        from mbtool.export.onnx_file import write_onnx

        with output_file(out) as draft, runtime.without_banners():
            write_onnx(module.classify, images, draft)
            write_json(metadata_beside(out), metadata | {"weights": "float32"})
        return
    with output_file(out) as draft, scratch_beside(out) as saved:
        _save(module, metadata, saved)
        content = tf.lite.TFLiteConverter.from_saved_model(str(saved)).convert()
        draft.write_bytes(with_half_weights(content) if half else content)
        write_json(metadata_beside(out), metadata | {"weights": "float16" if half else "float32"})


def _save(module: tf.Module, metadata: dict[str, Any], out: Path) -> None:
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    out = through_link(out)
    remove_scratch_beside(out)
    with scratch_beside(out) as draft, warnings.catch_warnings(action="ignore"):
        tf.saved_model.save(module, str(draft), module.classify, options)
        write_json(draft / METADATA_FILE, metadata)
        replace_folder(draft, out, SAVED_MODEL_FILES)
