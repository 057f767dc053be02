"""A TFLite model with its network's weights in 16 bits.

The converter's own option rounds every constant. That would move the thresholds that a check has
proved, and the head's small differences between nearly equal numbers.
"""

import numpy as np
from tensorflow.lite.python import schema_py_generated as schema
from tensorflow.lite.tools import flatbuffer_utils

EXACT_SCOPE = "exact"  # the name scope of the operations whose constants are left as they are
FEWEST_HALVED = 1024  # numbers in a tensor: smaller ones would save next to nothing
LARGEST = float(np.finfo(np.float16).max)
DEQUANTIZE, ITS_VERSION = schema.BuiltinOperator.DEQUANTIZE, 3  # the first to read 16 bits


def with_half_weights(content: bytes) -> bytes:
    model = flatbuffer_utils.read_model_from_bytearray(content)
    model.operatorCodes.append(
        schema.OperatorCodeT(DEQUANTIZE, version=ITS_VERSION, builtinCode=DEQUANTIZE)
    )
    graph = model.subgraphs[0]
    for number in _weights_among(graph, model.buffers):
        tensor = graph.tensors[number]
        values = model.buffers[tensor.buffer].data.view("<f4").clip(-LARGEST, LARGEST)
        model.buffers.append(schema.BufferT(values.astype("<f2").view(np.uint8)))
        halved = schema.TensorT(tensor.shape, schema.TensorType.FLOAT16, len(model.buffers) - 1)
        halved.name = tensor.name + b"/half"
        graph.tensors.append(halved)
        widening = schema.OperatorT(
            len(model.operatorCodes) - 1, [len(graph.tensors) - 1], [number]
        )
        graph.operators.insert(0, widening)
        tensor.buffer = 0  # the empty one, of every tensor that is computed
    # Equal constants share a buffer, so only now is it known which are no longer needed.
    in_use = {x.buffer for each in model.subgraphs for x in each.tensors}
    for number in set(range(len(model.buffers))) - in_use - {x.buffer for x in model.metadata}:
        model.buffers[number].data = None
    return bytes(flatbuffer_utils.convert_object_to_bytearray(model))


def _weights_among(graph: schema.SubGraphT, buffers: list[schema.BufferT]) -> list[int]:
    """The numbers of the graph's large constants of 32 bits, other than the exact ones."""
    exact = {
        number
        for operator in graph.operators
        if f"{EXACT_SCOPE}/".encode() in graph.tensors[operator.outputs[0]].name
        for number in operator.inputs
    }
    return [
        number
        for number, tensor in enumerate(graph.tensors)
        if tensor.type == schema.TensorType.FLOAT32
        and buffers[tensor.buffer].data is not None
        and np.prod(tensor.shape) >= FEWEST_HALVED
        and number not in exact
    ]
