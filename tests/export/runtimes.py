"""Each format of export, in the runtime that its users have."""

import json
import os

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from mbtool.export.target import METADATA_FILE, metadata_beside


def in_tensorflow(path, images):
    import tensorflow as tf

    model = tf.saved_model.load(path)  # its variables last only as long as it does
    found = model.classify(images)
    return {name: np.asarray(each) for name, each in found.items()}


def in_litert(path, images):
    return Interpreter(str(path)).get_signature_runner()(images=images)


def in_onnxruntime(path, images):
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # it is read as the library loads
    import onnxruntime

    session = onnxruntime.InferenceSession(path)
    assert [each.name for each in session.get_inputs()] == ["images"]
    names = [each.name for each in session.get_outputs()]
    return dict(zip(names, session.run(names, {"images": images}), strict=True))


RUNTIMES = {"savedmodel": in_tensorflow, "tflite": in_litert, "onnx": in_onnxruntime}


def metadata_of(path):
    return json.loads(
        (path / METADATA_FILE if path.is_dir() else metadata_beside(path)).read_text()
    )
