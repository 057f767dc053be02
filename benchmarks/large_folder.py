"""What a folder of 100,000 images costs in memory and in the cache. Prints JSON.

    python benchmarks/large_folder.py [--count 100000]

The images are small and made up, and random numbers stand in for the encoder's output, since
encoding them would take most of an hour. The real encoder is loaded all the same. All else is real:
decoding, the patches' codes, the cache, the bank, the head, and the page's server.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
import numpy as np
from PIL import Image

from mbtool.encoders.engines import Engine
from mbtool.images.labels_file import opened_labels
from mbtool.inference import load
from mbtool.labelling import overview, views
from mbtool.labelling.project import Project
from mbtool.process import runtime


def stand_in_for_the_encoder() -> None:
    real, rng, noise = Engine.__call__, np.random.default_rng(0), []

    def quickly(engine: Engine, pixels: np.ndarray) -> np.ndarray:
        if not noise:  # several threads may find it so
            width = real(engine, pixels).shape[1]
            noise[:] = width, rng.normal(0, 0.05, 10 * width).astype(np.float32)
        width, numbers = noise
        return np.stack(
            [numbers[at : at + width] for at in rng.integers(9 * width, size=len(pixels))]
        )

    Engine.__call__ = quickly


def on_the_page(scratch: Path) -> dict[str, float]:
    runtime.take_over_process()
    stand_in_for_the_encoder()
    model = load("builtin:photos", workspace=scratch)
    folders = [str(scratch / "folder")], [scratch / "support"]
    with (
        opened_labels(scratch / "labels.csv") as labels,
        Project(model, *folders, labels) as project,
    ):
        while project.folder.unfinished:
            time.sleep(0.5)
        project.final()
        overview.state(project)
        views.next_cards(project, 12)
        views.grid(project, views.Selection())
    return {
        "peak_gigabytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20,
        "cache_gigabytes": sum(x.stat().st_size for x in scratch.glob("cache/*/*")) / 2**30,
    }


@click.command(help=__doc__)
@click.option("--count", default=100_000)
@click.option("--within", type=click.Path(path_type=Path), hidden=True)
def main(count: int, within: Path | None) -> None:
    if within:
        click.echo(json.dumps({"images": count, **on_the_page(within)}, indent=1))
        return
    with tempfile.TemporaryDirectory() as scratch:
        for number in range(count + 100):
            place = f"folder/{number // 1000}" if number < count else f"support/{number % 5}"
            (folder := Path(scratch, place)).mkdir(parents=True, exist_ok=True)
            Image.frombytes("RGB", (4, 4), os.urandom(48)).save(folder / f"{number}.bmp")
        command = [sys.executable, __file__, "--count", str(count), "--within", scratch]
        subprocess.run(command, check=True)


if __name__ == "__main__":
    main()
