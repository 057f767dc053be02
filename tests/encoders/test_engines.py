"""Running a converted encoder."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

from mbtool.encoders import engines


def test_no_two_threads_meet_in_a_runtimes_first_inference():
    inside, met, is_set_up = [], [], threading.Event()

    def infer(image):
        if not is_set_up.is_set():
            inside.append(image)
            time.sleep(0.05)
            met.append(len(inside) > 1)
            is_set_up.set()
        return image.reshape(1, -1)

    pixels = np.arange(12, dtype=np.uint8).reshape(4, 1, 1, 3)
    both = [engines.Engine([infer, infer]) for _ in range(2)]
    with ThreadPoolExecutor(4) as threads:
        for found in threads.map(lambda engine: engine(pixels), 2 * both, timeout=60):
            np.testing.assert_array_equal(found, pixels.reshape(4, 3))
    assert met == [False]


@pytest.mark.parametrize(("choice", "expected"), [("f32", "float32"), ("bf16", "bfloat16")])
def test_bfloat16_is_used_only_where_openvino_chooses_it(monkeypatch, choice, expected):
    properties = {
        "OPTIMIZATION_CAPABILITIES": ["BF16", "FP32"],
        "INFERENCE_PRECISION_HINT": SimpleNamespace(get_type_name=lambda: choice),
    }
    core = SimpleNamespace(get_property=lambda _device, name: properties[name])
    monkeypatch.setattr(engines.importlib.util, "find_spec", lambda _name: True)
    monkeypatch.setattr(engines, "_openvino", lambda: core)
    monkeypatch.setattr(engines, "_has_bfloat16", engines._has_bfloat16.__wrapped__)
    assert engines.cpu_precision() == expected
