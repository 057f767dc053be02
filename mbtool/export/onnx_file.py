"""An exported graph as an ONNX file. It needs the extra `mbtool[onnx]`."""

import logging
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import tensorflow as tf
import tf2onnx

from mbtool.errors import UsageError

OPSET = 18


def write_onnx(function: Any, images: tf.TensorSpec, out: Path) -> None:
    """Write a `tf.function` whose one argument is `images`.

    The converter copies a graph's constants dozens of times, so it gets the function's weights as
    further arguments. They are put back afterwards, as ONNX's initialisers.
    """
    traced = function.get_concrete_function()
    captured = traced.captured_inputs
    weights = {f"weight_{n}": x for n, x in enumerate(captured) if x.dtype != tf.resource}

    def with_weights(pixels: tf.Tensor, *arguments: tf.Tensor) -> Any:
        given = iter(arguments)
        traced.set_external_captures(
            [x if x.dtype == tf.resource else next(given) for x in captured]
        )
        return traced(pixels)

    signature = [images, *(tf.TensorSpec(x.shape, x.dtype, name) for name, x in weights.items())]
    model = _converted(tf.function(with_weights, autograph=False), signature)
    del model.graph.input[1:]
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(x.numpy(), name) for name, x in weights.items()
    )
    out.write_bytes(model.SerializeToString())


def _converted(function: Any, signature: list[tf.TensorSpec]) -> onnx.ModelProto:
    logging.getLogger("tf2onnx").setLevel(logging.CRITICAL)
    handlers: dict[str, Any] = {"Erfc": (_erfc, [])}
    model, _ = tf2onnx.convert.from_function(
        function, signature, opset=OPSET, custom_op_handlers=handlers
    )
    # The converter leaves any operation that it does not know in the file, with no error.
    if unknown := sorted({x.op_type for x in model.graph.node if not onnx.defs.has(x.op_type)}):
        cause = f"ONNX lacks operations that this run needs: {', '.join(unknown)}."
        raise UsageError(cause, "Export it as tflite or savedmodel.")
    return model


def _erfc(graph: Any, node: Any, name: str, _arguments: list[Any]) -> None:
    """Write TensorFlow's complementary error function, which its GELU uses, as 1 - erf."""
    one = graph.make_const(f"{name}/one", np.ones((), np.float32))
    erf = graph.make_node("Erf", list(node.input))
    node.type = "Sub"
    graph.replace_inputs(node, [one.output[0], erf.output[0]])
