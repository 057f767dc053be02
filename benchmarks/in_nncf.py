"""Quantise a converted encoder to 8 bits, for a Python that has NNCF and no mbtool.

    python in_nncf.py ENCODER.tflite PIXELS.npy OUT.xml

It takes NNCF's mode for transformers, and calibrates on those images.
"""

import sys

import numpy as np

# Both would send usage data.
sys.modules["openvino.tools.ovc"] = sys.modules["openvino_telemetry"] = None
import nncf
import openvino

encoder, pixels, out = sys.argv[1:]
images = list(np.load(pixels)[:, None])
model, kind = openvino.Core().read_model(encoder), nncf.ModelType.TRANSFORMER
quantised = nncf.quantize(model, nncf.Dataset(images), model_type=kind, subset_size=len(images))
openvino.save_model(quantised, out, compress_to_fp16=False)
