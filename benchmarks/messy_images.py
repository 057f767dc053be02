"""Accuracy on images as they are, in a form's box, and as an instrument's. Prints JSON.

    python benchmarks/messy_images.py builtin:characters FOLDER...

Each folder has a folder per class. The first five images of each class are its examples, left as
they are; the next ones are its queries, which are changed.
"""

import json
from pathlib import Path

import click
import numpy as np
from PIL import Image, ImageDraw

from mbtool.images.decoding import upright
from mbtool.images.folders import files_under, subfolders
from mbtool.inference import load

SHOTS = 5


def in_a_box(image: Image.Image) -> Image.Image:
    inset, boxed = round(0.02 * image.width), image.copy()
    corners = [inset, inset, image.width - 1 - inset, image.height - 1 - inset]
    ImageDraw.Draw(boxed).rectangle(corners, outline=0, width=max(1, inset))
    return boxed


CHANGES = {
    "as they are": lambda image: image,
    "in a box": in_a_box,
    "12 bits in 16": lambda image: np.uint16(np.asarray(image) / 255 * 4095),
    "floats around 0": lambda image: np.float32(np.asarray(image) / 127.5 - 1),
}


@click.command(help=__doc__)
@click.argument("run")
@click.argument("folders", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
def main(run: str, folders: tuple[Path, ...]) -> None:
    model, report = load(run), {}
    for folder in folders:
        images = {
            each.name: [upright(path).convert("L") for path in files_under(each)]
            for each in subfolders(folder)
        }
        classifier = model.adapt({name: each[:SHOTS] for name, each in images.items()})
        asked = [(name, image) for name, each in images.items() for image in each[SHOTS:]]
        report[folder.name] = {"queries": len(asked)}
        for label, change in CHANGES.items():
            answers = classifier.predict(change(image) for _, image in asked)
            right = [each.label == name for each, (name, _) in zip(answers, asked, strict=True)]
            report[folder.name][label] = np.mean(right)
    click.echo(json.dumps(report, indent=1))


if __name__ == "__main__":
    main()
