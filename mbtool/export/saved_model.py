"""Exports a run, or a classifier made from one, for use without mbtool."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from mbtool.encoders.bank import BANK_IMAGES
from mbtool.export.features import seen_by
from mbtool.export.half_weights import EXACT_SCOPE, with_half_weights
from mbtool.export.layered_graphs import LayeredGraphs
from mbtool.export.metadata import of_classifier, of_run
from mbtool.export.target import METADATA_FILE, SAVED_MODEL_FILES, metadata_beside
from mbtool.inference.classifier import Classifier
from mbtool.inference.heads.graphs import Graphs
from mbtool.inference.heads.one_class import OneClass
from mbtool.inference.loaded_run import LoadedRun
from mbtool.io.files import remove_scratch_beside, scratch_beside, write_json
from mbtool.io.outputs import output_file, through_link
from mbtool.io.replacing import replace_folder
from mbtool.process import runtime

Outputs = dict[str, tf.Tensor]


def export_adaptable(model: LoadedRun, out: Path) -> None:
    """A SavedModel that takes the support set with each call."""
    graphs = _graphs_of(model)

    def classify(
        support_images: tf.Tensor, support_labels: tf.Tensor, images: tf.Tensor
    ) -> Outputs:
        known, asked = (seen_by(model.reader, each) for each in (support_images, images))
        bank = None if known.patches is None else _evenly_from(known.patches, BANK_IMAGES)
        posterior = graphs.posterior(known.compared(bank)[0], support_labels)
        probabilities, unknown = graphs.answer(posterior, asked.compared(bank)[0])
        return {"probabilities": probabilities, "unknown": unknown}

    labels = tf.TensorSpec([None], tf.int32, "support_labels")
    signature = [_images_spec(model, "support_images"), labels, _images_spec(model, "images")]
    _save(_module(graphs, classify, signature), of_run(model), out)


def export_fixed(classifier: Classifier, out: Path, style: str, half: bool = False) -> None:
    model, learned = classifier.model, classifier.learned
    graphs, limits = _graphs_of(model), learned.support.choices.limits
    # Fill these caches now, since they need cross-validation, which cannot run during tracing.
    _, rule = (learned.thresholds, learned.outsiders), learned.rule(limits)

    def classify(images: tf.Tensor) -> Outputs:
        bank = tf.constant(learned.bank.patches) if learned.bank else None
        inputs, unusual = seen_by(model.reader, images).compared(bank)
        # A run with no encoder has its whole network in its head, and `half` must reach that.
        with tf.name_scope(EXACT_SCOPE if model.reader.encoding else "network"):
            if isinstance(learned.adapted, OneClass):
                unknown = learned.adapted.unknown(inputs if unusual is None else unusual, keras.ops)
                even = tf.ones_like(unknown)[:, None]
            else:
                posterior = {name: tf.constant(x) for name, x in learned.adapted.posterior.items()}
                even, unknown = graphs.answer(posterior, inputs)
            probabilities, sets, unknown = learned.completed(even, unknown, inputs, keras.ops)
            decision = rule.numbers(probabilities, unknown, keras.ops)
        return {
            "probabilities": probabilities,
            "sets": sets,
            "unknown": unknown,
            "decision": decision,
        }

    module = _module(graphs, classify, [_images_spec(model, "images")])
    metadata = of_classifier(model, learned)
    if style == "savedmodel":
        _save(module, metadata, out)
        return
    if style == "onnx":
        from mbtool.export.onnx_file import write_onnx

        with output_file(out) as draft, runtime.without_banners():
            write_onnx(module.classify, _images_spec(model, "images"), draft)
            write_json(metadata_beside(out), metadata | {"weights": "float32"})
        return
    with output_file(out) as draft, scratch_beside(out) as saved:
        _save(module, metadata, saved)
        content = tf.lite.TFLiteConverter.from_saved_model(str(saved)).convert()
        draft.write_bytes(with_half_weights(content) if half else content)
        write_json(metadata_beside(out), metadata | {"weights": "float16" if half else "float32"})


def _images_spec(model: LoadedRun, name: str) -> tf.TensorSpec:
    return tf.TensorSpec([None, None, None, model.reader.format.channels], tf.uint8, name)


def _graphs_of(model: LoadedRun) -> Graphs | LayeredGraphs:
    for part in model.reader.encoding.parts if model.reader.encoding else ():
        part.as_graph()  # loads the weights, which must happen before any tracing
    return (LayeredGraphs if model.run.settings.recipe.layers else Graphs)(model.run)


def _evenly_from(rows: tf.Tensor, most: int) -> tf.Tensor:
    count = tf.minimum(tf.shape(rows)[0], most)
    return tf.gather(rows, tf.range(count) * tf.shape(rows)[0] // count)


def _module(
    graphs: Graphs | LayeredGraphs, classify: Callable[..., Outputs], signature: list[tf.TensorSpec]
) -> tf.Module:
    module = tf.Module()
    module.weights = [variable.value for variable in graphs.variables]
    module.classify = tf.function(classify, input_signature=signature, autograph=False)
    return module


def _save(module: tf.Module, metadata: dict[str, Any], out: Path) -> None:
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    out = through_link(out)
    remove_scratch_beside(out)
    with scratch_beside(out) as draft, warnings.catch_warnings(action="ignore"):
        tf.saved_model.save(module, str(draft), module.classify, options)
        write_json(draft / METADATA_FILE, metadata)
        replace_folder(draft, out, SAVED_MODEL_FILES)
