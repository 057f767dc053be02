"""Train a run that ships with mbtool, and copy it into the package.

python scripts/build_builtin.py characters|photos

It works in the usual workspace, and goes on where it stopped. See each run's CARD.md.
"""

import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import click
import numpy as np
from PIL import Image

from mbtool.data.prepare import prepared
from mbtool.runs.run import BUILTIN_FOLDER, Run, open_run
from mbtool.settings.overrides import override
from mbtool.workspace import Workspace

IMAGES_PER_CLASS = 22


def mbtool(*arguments: object) -> None:
    subprocess.run([sys.executable, "-m", "mbtool", *map(str, arguments)], check=True)


def train_characters(workspace: Workspace, name: str) -> None:
    mbtool("prepare", "omniglot")
    mbtool("train", "taml", "--data", "omniglot", "--name", name, "--resume")


def train_photos(workspace: Workspace, name: str) -> None:
    folder, store = workspace.root / "cifar_fs_sample", prepared(workspace, "cifar_fs").store
    for stored in store.classes_in("train"):
        (folder / stored.name).mkdir(parents=True, exist_ok=True)
        for number, pixels in enumerate(store.read(stored.start + np.arange(IMAGES_PER_CLASS))):
            Image.fromarray(pixels).save(folder / stored.name / f"{number}.png")
    mbtool("prepare", folder, "--encoder", "dinov2-small")
    config = Path(__file__).with_name("builtin_photos.toml")
    mbtool("train", "taml", "--ways", 8, "--config", config, "--name", name, "--resume")


def package(run: Run, folder: Path) -> None:
    recipe = override(run.settings.recipe, {"network.task_temperature": True})
    packaged = Run.create(folder, replace(run.settings, recipe=recipe), run.versions)
    packaged.record(run.history())
    shutil.copyfile(run.best_checkpoint, packaged.best_checkpoint)


TRAINERS = {"characters": train_characters, "photos": train_photos}


@click.command(help=__doc__)
@click.argument("builtin", type=click.Choice(list(TRAINERS)))
def main(builtin: str) -> None:
    workspace, name = Workspace.at(None), f"builtin-{builtin}"
    TRAINERS[builtin](workspace, name)
    package(open_run(workspace, name), BUILTIN_FOLDER / builtin)


if __name__ == "__main__":
    main()
