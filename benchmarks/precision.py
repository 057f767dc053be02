"""What bfloat16 and calibrated 8-bit numbers cost builtin:photos in accuracy. Prints JSON.

    python benchmarks/precision.py FOLDER --peer PYTHON

FOLDER is as for photos.py, and PYTHON has NNCF. The processor must have bfloat16. The 8-bit encoder
is calibrated on one image of each class, which can only flatter it.
"""

import json
import os
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path
from unittest.mock import patch

import click
import numpy as np
from domains import NAMES, Domain, folder_argument, held_out_model

from mbtool.images.decoding import read_input
from mbtool.inference import load

TASKS = 60
# The examples' precision, and the queries'.
PAIRS = [("float32",) * 2] + [(x, y) for y in ("bfloat16", "8 bits") for x in (y, "float32")]


def quantised(folder: Path, peer: str, scratch: Path) -> Path:
    embedder = load("builtin:photos").embedder
    firsts = (path for name in NAMES for path in sorted(folder.glob(f"{name}/*/000.jpg")))
    np.save(pixels := scratch / "pixels.npy", [read_input(x, embedder.format) for x in firsts])
    encoder, out = embedder.encoding.parts[0].converted_file(), scratch / "eight-bits.xml"
    script = Path(__file__).with_name("in_nncf.py")
    subprocess.run([peer, script, encoder, pixels, out], check=True, stdout=subprocess.DEVNULL)
    return out


def read_in(precision: str, folder: Path, eight_bits: Path) -> Domain:
    model = held_out_model(folder.name)
    if precision == "8 bits":
        model.embedder.encoding.parts[0].converted = eight_bits
        model.embedder.encoding.parts[0].is_bundled = True  # so that it needs no checksum
    with patch.dict(os.environ, MBTOOL_PRECISION="float32" if precision == "float32" else ""):
        return Domain.in_folder(model, folder)


@click.command(help=__doc__)
@folder_argument
@click.option("--peer", required=True)
def main(folder: Path, peer: str) -> None:
    figures = defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch:
        eight_bits = quantised(folder, peer, Path(scratch))
        for name in NAMES:
            read = {x: read_in(x, folder / name, eight_bits) for x in dict(PAIRS)}
            pools = {(x, y): read[x].embedder.adopt(read[y].pool) for x, y in PAIRS}
            for task in read["float32"].tasks(TASKS):
                answers = (
                    read[x].fitted(task.support).answer(pool.take(task.queries))
                    for (x, _), pool in pools.items()
                )
                labels = [each.probabilities.argmax(axis=1) for each in answers]
                truths = read["float32"].labels[task.queries]
                for pair, found in zip(PAIRS, labels, strict=True):
                    figures[pair].append([np.mean(found == truths), np.mean(found != labels[0])])
    keys = ("accuracy", "labels_changed")
    report = {
        " ".join(dict.fromkeys(x)): dict(zip(keys, np.mean(rows, 0), strict=True))
        for x, rows in figures.items()
    }
    click.echo(json.dumps(report, indent=1))


if __name__ == "__main__":
    main()
