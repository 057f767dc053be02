"""What 16-bit weights cost a TFLite export, on folders of class folders. Prints JSON.

    python benchmarks/half_precision.py builtin:photos FOLDER...

The first images of each class are its examples, and the next ones its queries.
"""

import json
import tempfile
from pathlib import Path

import click
import numpy as np
from ai_edge_litert.interpreter import Interpreter

from mbtool.images.decoding import read_input
from mbtool.images.folders import files_under, subfolders
from mbtool.inference import Model, load
from mbtool.process import runtime


def measure(model: Model, folder: Path, shots: int, queries: int) -> dict[str, object]:
    from mbtool.export.saved_model import export

    files = {each.name: list(files_under(each)) for each in subfolders(folder)}
    classifier = model.adapt({name: paths[:shots] for name, paths in files.items()})
    asked = [(name, path) for name in files for path in files[name][shots : shots + queries]]
    truth = np.array([classifier.classes.index(name) for name, _ in asked])
    images = np.stack([read_input(path, model.embedder.format) for _, path in asked])
    report, answers = {"data": folder.name, "queries": len(asked)}, []
    for name, half in (("float32", False), ("float16", True)):
        with tempfile.TemporaryDirectory() as scratch:
            export(classifier.predictor, out := Path(scratch, "model.tflite"), "tflite", half)
            run = Interpreter(str(out)).get_signature_runner()
            answers.append(np.concatenate([run(images=x[None])["probabilities"] for x in images]))
            report[name] = {
                "megabytes": out.stat().st_size / 1e6,
                "accuracy": np.mean(answers[-1].argmax(axis=1) == truth),
                "nll": -float(np.log(answers[-1][np.arange(len(truth)), truth]).mean()),
            }
    return report | {
        "labels_changed": int(np.sum(answers[0].argmax(axis=1) != answers[1].argmax(axis=1))),
        "largest_change_of_a_probability": float(np.abs(answers[0] - answers[1]).max()),
    }


@click.command(help=__doc__)
@click.argument("run")
@click.argument("folders", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--shots", default=5)
@click.option("--queries", default=15, help="Of each class.")
def main(run: str, folders: tuple[Path, ...], shots: int, queries: int) -> None:
    model = load(run)
    runtime.load_tensorflow()
    click.echo(json.dumps([measure(model, each, shots, queries) for each in folders], indent=1))


if __name__ == "__main__":
    main()
