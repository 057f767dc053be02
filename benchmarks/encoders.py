"""How far mbtool's encoders, in LiteRT, are from Transformers on PyTorch. Prints JSON.

    python benchmarks/encoders.py FOLDER --peer PYTHON

FOLDER holds a few photographs, and PYTHON has torch, transformers and pillow.
"""

import json
import os
import subprocess
import tempfile
from pathlib import Path

import click
import numpy as np

from mbtool.encoders.encoding import Encoding
from mbtool.encoders.registry import PUBLISHED, encoder_named
from mbtool.head.arrays import unit
from mbtool.images.decoding import read_input
from mbtool.workspace import Workspace

CASES = [
    ("dinov2-small", 196),
    ("dinov2-base", 112),
    ("siglip2-base", 224),
    ("siglip2-base", 128),
    ("vit-base", 224),
]
LAYERS = 4  # whose summaries come first among the blocks


def largest_difference(name: str, size: int, folder: Path, peer: str) -> float:
    encoder, _ = encoder_named(name, size, layered=True)
    pixels = np.stack([read_input(path, encoder.images) for path in sorted(folder.iterdir())])
    encoded = Encoding.in_workspace(Workspace.at(None), encoder, None).encode(pixels)
    features = np.stack([each.features for each in encoded])
    ours = features.reshape(len(pixels), -1, encoder.block_width)[:, LAYERS - 1]
    with tempfile.TemporaryDirectory() as scratch:
        script, out = Path(__file__).with_name("in_transformers.py"), Path(scratch, "theirs.npy")
        arguments = [peer, script, PUBLISHED[name].repository, str(size), folder, out]
        subprocess.run(arguments, check=True, capture_output=True)
        return float(np.abs(ours - unit(np.load(out), np)).max())


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, path_type=Path))
@click.option("--peer", required=True)
def main(folder: Path, peer: str) -> None:
    os.environ["MBTOOL_PRECISION"] = "float32"  # which LiteRT runs
    report = {f"{x} at {size} px": largest_difference(x, size, folder, peer) for x, size in CASES}
    click.echo(json.dumps(report, indent=1))


if __name__ == "__main__":
    main()
