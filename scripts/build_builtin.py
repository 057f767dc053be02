"""Train a run that ships with mbtool, and copy it into the package.

python scripts/build_builtin.py characters
python scripts/build_builtin.py photos|photos-large DOMAIN... --val DOMAIN

Each DOMAIN is a folder or archive of class folders. It works in the usual workspace, and goes on
where it stopped. See each run's CARD.md.
"""

import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import click

from mbtool.runs.run import BUILTIN_FOLDER, Run, open_run
from mbtool.settings.overrides import override
from mbtool.workspace import Workspace

ENCODERS = {"photos": ("dinov2-small", 196), "photos-large": ("siglip2-base+dinov2-small", 224)}


def mbtool(*arguments: object) -> None:
    subprocess.run([sys.executable, "-m", "mbtool", *map(str, arguments)], check=True)


def package(run: Run, folder: Path) -> None:
    recipe = run.settings.recipe
    if recipe.network:
        recipe = override(recipe, {"network.task_temperature": True})
    packaged = Run.create(folder, replace(run.settings, recipe=recipe), run.versions)
    packaged.record(run.history())
    shutil.copyfile(run.best_checkpoint, packaged.best_checkpoint)


@click.command(help=__doc__)
@click.argument("builtin", type=click.Choice(["characters", *ENCODERS]))
@click.argument("domains", nargs=-1)
@click.option("--val", help="The domain whose scores go into the run's log.")
def main(builtin: str, domains: tuple[str, ...], val: str | None) -> None:
    data, name = builtin if builtin in ENCODERS else "omniglot", f"builtin-{builtin}"
    if builtin in ENCODERS:
        encoder, size = ENCODERS[builtin]
        held_out = ["--val", val] if val else []
        mbtool("prepare", *domains, *held_out, "--encoder", encoder, "--size", size, "--name", data)
    else:
        mbtool("prepare", data)
    mbtool("train", "taml", "--data", data, "--name", name, "--resume")
    package(open_run(Workspace.at(None), name), BUILTIN_FOLDER / builtin)


if __name__ == "__main__":
    main()
