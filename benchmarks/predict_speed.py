"""Time and peak memory of `mbtool predict`, start-up included. Prints JSON.

python benchmarks/predict_speed.py characters many-queries many-classes photos
"""

import json
import tempfile
from pathlib import Path

import click
import numpy as np
from costs import cost

from mbtool.data.images import from_pixels
from mbtool.data.prepare import prepared
from mbtool.workspace import Workspace

# What `predict builtin:photos` cannot do without: load the encoder, decode, and embed.
ENCODER_ALONE = """
import sys, pathlib, numpy
from mbtool import runtime
runtime.configure()
from mbtool.data.images import read_input
from mbtool.encoders import hub, registry
from mbtool.encoders.network import PretrainedNetwork
encoder = registry.encoder_named("dinov2-small", None)[0]
network = PretrainedNetwork(hub.weights_folder(encoder, None), encoder.size)
paths = sorted(pathlib.Path(sys.argv[1]).rglob("*.png"))
for start in range(0, len(paths), 64):
    batch = [read_input(path, encoder.images) for path in paths[start : start + 64]]
    network.encode(numpy.stack(batch))
"""


def write_images(folder: Path, data: str, classes: int, shots: int, queries: int) -> None:
    store = prepared(Workspace.at(None), data).store
    for label, stored in enumerate(store.classes_in("test")[:classes]):
        for number, pixels in enumerate(store.read(stored.start + np.arange(shots + queries))):
            place = folder / ("support" if number < shots else "queries") / str(label)
            place.mkdir(parents=True, exist_ok=True)
            from_pixels(pixels).save(place / f"{number}.png")


def predict(run: str, folder: Path, repeats: int = 1) -> dict[str, float]:
    paths = folder / "paths.txt"
    paths.write_text("".join(f"{path}\n" for path in folder.glob("queries/*/*")) * repeats)
    options = ["--support", folder / "support", "--workspace", folder / "empty", "--quiet"]
    return cost("-m", "mbtool", "predict", run, *options, "--csv", "-", stdin=paths)


def characters(folder: Path) -> object:
    write_images(folder, "mnist", classes=10, shots=10, queries=100)
    return [predict("builtin:characters", folder) for _ in range(3)]


def many_queries(folder: Path) -> object:
    write_images(folder, "mnist", classes=10, shots=10, queries=100)
    return {1000 * times: predict("builtin:characters", folder, times) for times in (10, 100)}


def many_classes(folder: Path) -> object:
    write_images(folder, "omniglot", classes=200, shots=15, queries=5)
    return predict("builtin:characters", folder)


def photos(folder: Path) -> object:
    write_images(folder, "mini_imagenet", classes=10, shots=10, queries=100)
    return {
        "predict": predict("builtin:photos", folder),
        "encoder": cost("-c", ENCODER_ALONE, folder),
    }


CASES = {
    case.__name__.replace("_", "-"): case
    for case in (characters, many_queries, many_classes, photos)
}


@click.command(help=__doc__)
@click.argument("cases", nargs=-1, type=click.Choice(list(CASES)))
def main(cases: tuple[str, ...]) -> None:
    report = {}
    for name in cases or CASES:
        with tempfile.TemporaryDirectory() as folder:
            report[name] = CASES[name](Path(folder))
    click.echo(json.dumps(report, indent=1))


if __name__ == "__main__":
    main()
