"""The memory that each export of builtin:photos takes, and how far its answers move. Prints JSON.

    python benchmarks/exports.py FOLDER

FOLDER has class folders. The first images of each class are its examples. The next ones are the
queries, and also the unlabelled images. The processor must have bfloat16.
"""

import itertools
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import click
import numpy as np
import onnxruntime
from ai_edge_litert.interpreter import Interpreter
from costs import cost
from PIL import Image

from mbtool.images.folders import files_under, subfolders
from mbtool.process import runtime

PRECISIONS = ("float32", "bfloat16")
FORMATS = ("savedmodel", "tflite", "tflite --half", "onnx")
CASES = list(itertools.product(PRECISIONS, (False, True)))  # whether it learns from the queries too


def opened(out: Path, style: str) -> Callable[[np.ndarray], np.ndarray]:
    """The export in its users' runtime, as a function from images to probabilities."""
    if style == "onnx":
        session = onnxruntime.InferenceSession(out)
        return lambda images: session.run(["probabilities"], {"images": images})[0]
    if style == "savedmodel":
        runtime.load_tensorflow()
        import tensorflow as tf

        model = tf.saved_model.load(out)
        return lambda images: model.classify(images)["probabilities"]
    runner = Interpreter(str(out)).get_signature_runner()
    return lambda images: runner(images=images)["probabilities"]


def predicted(precision: str, *arguments: object) -> np.ndarray:
    command = [sys.executable, "-m", "mbtool", "predict", *map(str, arguments), "--json"]
    printed = subprocess.check_output(command, env=os.environ | {"MBTOOL_PRECISION": precision})
    return np.array([[*x["probabilities"].values()] for x in json.loads(printed)["predictions"]])


def differences(found: np.ndarray, expected: np.ndarray) -> dict[str, float]:
    """Of each image's probabilities, the one that moved most counts."""
    moved = np.abs(found - expected).max(axis=1)
    return {"largest_difference": float(moved.max()), "median_difference": float(np.median(moved))}


def measure(precision: str, options: list[object], queries: list[Path]) -> dict[str, object]:
    """Compare with `predict`'s answers, for a classifier that is learned in that precision."""
    (other,) = set(PRECISIONS) - {precision}
    expected = predicted(precision, *options, *queries, "--save", "kept", "--force")
    report = {
        "saved, and read in the other precision": differences(
            predicted(other, "kept", *queries), expected
        ),
        "learned again in the other precision": differences(
            predicted(other, *options, *queries), expected
        ),
    }
    os.environ["MBTOOL_PRECISION"] = precision
    for style in FORMATS:
        with tempfile.TemporaryDirectory() as scratch:  # a new workspace, with nothing cached
            target = ["--out", out := Path(scratch, "model"), "--workspace", Path(scratch, "work")]
            spent = cost("-m", "mbtool", "export", *options, "--format", *style.split(), *target)
            classify = opened(out, style)
            images = (np.array(Image.open(path).convert("RGB"))[None] for path in queries)
            found = np.concatenate([classify(each) for each in images])
        report[style] = {"peak_gigabytes": spent["peak_gigabytes"]} | differences(found, expected)
    return report


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, path_type=Path))
@click.option("--shots", default=5)
@click.option("--queries", default=15, help="Of each class.")
def main(folder: Path, shots: int, queries: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        examples, pile = Path(scratch, "examples"), Path(scratch, "pile")
        pile.mkdir()
        for each in subfolders(folder):
            (examples / each.name).mkdir(parents=True)
            for number, path in enumerate(list(files_under(each))[: shots + queries]):
                place = examples / each.name if number < shots else pile
                shutil.copy(path, place / f"{each.name}-{path.name}")
        os.environ["MBTOOL_WORKSPACE"] = str(Path(scratch, "work"))
        os.environ["MBTOOL_ENCODERS"] = str(Path(scratch, "encoders"))
        options, asked = ["builtin:photos", "--support", examples], sorted(pile.iterdir())
        converting = cost("-m", "mbtool", "predict", *options, asked[0])["peak_gigabytes"]
        cases = [
            {"precision": precision, "unlabelled": unlabelled}
            | measure(precision, options + ["--unlabelled", pile] * unlabelled, asked)
            for precision, unlabelled in CASES
        ]
    report = {"data": folder.name, "queries": len(asked), "gigabytes_to_convert_once": converting}
    click.echo(json.dumps(report | {"cases": cases}, indent=1))


if __name__ == "__main__":
    main()
