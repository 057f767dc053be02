"""Train a run that ships with mbtool, and copy it into the package.

python scripts/build_builtin.py characters
python scripts/build_builtin.py photos|photos-large DOMAIN... --val DOMAIN

Each DOMAIN is a folder or archive of class folders. It works in the usual workspace, and goes on
where it stopped. See each run's CARD.md.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import click
import numpy as np

from mbtool.data.prepare import prepared
from mbtool.images.decoding import from_pixels
from mbtool.runs.run import BUILTIN_FOLDER, Run, open_run
from mbtool.workspace import Workspace

ENCODERS = {"photos": ("dinov2-small", 196), "photos-large": ("siglip2-base+dinov2-small", 224)}
ROTATIONS = 4  # Omniglot stores each character as this many classes


def mbtool(*arguments: object) -> None:
    subprocess.run([sys.executable, "-m", "mbtool", *map(str, arguments)], check=True)


def package(run: Run, folder: Path) -> None:
    packaged = Run.create(folder, run.settings, run.versions)
    packaged.record(run.history())
    shutil.copyfile(run.best_checkpoint, packaged.best_checkpoint)


def prepare_drawings(name: str) -> None:
    """Join drawings that are new to the encoder. Familiar ones would make the head too sure."""
    store = prepared(Workspace.at(None), "omniglot").store
    with tempfile.TemporaryDirectory() as scratch:
        unseen = Path(scratch, "omniglot_validation")
        for number, stored in enumerate(store.classes_in("val")[::ROTATIONS]):
            (unseen / str(number)).mkdir(parents=True)
            for index, pixels in enumerate(store.read(stored.start + np.arange(stored.count))):
                from_pixels(pixels).save(unseen / f"{number}/{index}.png")
        domains = [unseen, "digits", "--val", "glyphs"]
        mbtool("prepare", *domains, "--encoder", "strokes", "--name", name)


@click.command(help=__doc__)
@click.argument("builtin", type=click.Choice(["characters", *ENCODERS]))
@click.argument("domains", nargs=-1)
@click.option("--val", help="The domain whose scores go into the run's log.")
def main(builtin: str, domains: tuple[str, ...], val: str | None) -> None:
    data, name, settings = builtin, f"builtin-{builtin}", []
    if builtin in ENCODERS:
        encoder, size = ENCODERS[builtin]
        held_out = ["--val", val] if val else []
        features = ["--encoder", encoder, "--size", size, "--patches"]
        mbtool("prepare", *domains, *held_out, *features, "--name", data)
    else:
        prepare_drawings(data)
        settings = ["--set", "layers.shrinkage=0.3"]
    mbtool("train", "taml", "--data", data, "--name", name, *settings, "--resume")
    package(open_run(Workspace.at(None), name), BUILTIN_FOLDER / builtin)


if __name__ == "__main__":
    main()
