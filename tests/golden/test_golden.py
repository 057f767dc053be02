"""The answers of the three built-in runs, which no change may move by accident.

A fixed random projection stands in for each pretrained encoder, so that nothing is downloaded. To
change the answers on purpose, run these tests with RECORD_GOLDEN=1, and say so in the changelog.
"""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from mbtool.encoders.encoding import SingleEncoding
from mbtool.inference import Detection, load
from tests.sources import write_class_folders

TOLERANCE = 2e-3  # features are rounded to 16 bits, and another processor may round the other way


def projection(encoding):
    encoder, rng = encoding.encoder, np.random.default_rng(0)
    width, side = encoder.block_width, encoder.size // 14
    of_image = np.float32(rng.normal(0, 0.1, (100, 12 * width)))
    of_patch = np.float32(rng.normal(0, 1, (4, width)))

    def encode(pixels):
        grey = Image.fromarray(pixels).convert("L")
        whole, cells = (np.float32(grey.resize((n, n))) / 128 for n in (10, 2 * side))
        pooled = np.tanh((whole - whole.mean()).ravel() @ of_image)
        patches = cells.reshape(side, 2, side, 2).swapaxes(1, 2).reshape(side * side, 4) - 1
        return np.append(pooled, np.tanh(patches @ of_patch)) if encoder.patches else pooled

    return lambda pixels: np.stack([encode(each) for each in pixels])


def answers_of(classifier):
    def figures(x):
        heat = None if x.unusual is None else float(x.unusual.max())
        if isinstance(x, Detection):
            return [x.path, x.label, x.decision, x.unknown, heat]
        return [x.path, x.label, x.set, x.decision, x.unknown, [*x.probabilities.values()], heat]

    answers = classifier.predict(sorted(Path("folder").glob("*/*"))[::3])
    return list(map(figures, answers))


def outcomes(model):
    outsider = "folder/bow/020.png"
    Path("none.csv").write_text(f"path,label,how\n{outsider},,none")
    plain = model.adapt("examples")
    taught = model.adapt("examples", "none.csv", unlabelled="folder", max_error=0.2)
    check = taught.draw_check("folder", count=20)
    report = check.report({path: Path(path).parent.name for path in check.paths})
    return {
        "plain": answers_of(plain),
        "leave-one-out": [each.loo_accuracy for each in plain.report.classes.values()],
        "with one more class": answers_of(plain.add({"bow": [outsider]})),
        "with the folder": answers_of(taught),
        "one class": answers_of(model.adapt("examples/arc")),
        "sample": check.paths,
        "report": [report.accepted, report.threshold, report.error.estimate],
        "first suggestions": [x.path for x in model.suggest("folder", count=4)],
        "suggestions": [[x.path, x.label] for x in model.suggest("folder", "examples", count=4)],
    }


def leaves(value):
    if isinstance(value, list | tuple):
        return [leaf for each in value for leaf in leaves(each)]
    return [value]


@pytest.mark.parametrize("run", ["characters", "photos", "photos-large"])
def test_a_built_in_run_answers_as_recorded(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(SingleEncoding, "_fastest", property(projection))
    write_class_folders(Path("examples"), {"arc": 12, "hook": 6, "zigzag": 2})
    write_class_folders(Path("folder"), {"arc": 18, "hook": 8, "zigzag": 4, "bow": 4}, first=20)
    now, golden = outcomes(load(f"builtin:{run}")), Path(__file__).with_name(f"{run}.json")
    if os.environ.get("RECORD_GOLDEN"):
        rounded = json.loads(json.dumps(now), parse_float=lambda text: round(float(text), 5))
        lines = (f"{json.dumps(name)}: {json.dumps(each)}" for name, each in rounded.items())
        golden.write_text("{" + ",\n".join(lines) + "}\n")
    for name, then in json.loads(golden.read_text()).items():
        assert leaves(now[name]) == pytest.approx(leaves(then), abs=TOLERANCE), name
