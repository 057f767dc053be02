"""Time and peak memory of `predict` and of the labelling page. Prints JSON.

    python benchmarks/predict_speed.py FOLDER [--earlier TREE] [CASE...]

FOLDER is as for photos.py. TREE is a checkout of another release, which then takes turns with this
one. Whole commands include their start-up. The photographs are 256 px JPEG files.
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

import click
import numpy as np
import requests
from costs import cost
from domains import folder_argument
from PIL import Image

from mbtool.images.decoding import read_input
from mbtool.inference import load
from mbtool.inference.embedder import SETTLED_SECONDS

RUN, DOMAINS = ["builtin:photos"], ("aerial", "butterflies", "waste", "batik")
PHOTOGRAPHS, COPIES, REPEATS = 1100, 10, 5  # every eleventh photograph is labelled
VISIBLE = 12  # cards

Figures = dict[str, float]


class Release:
    """Runs one release's commands, with a workspace and converted encoders of its own."""

    def __init__(self, name: str, tree: Path | None) -> None:
        self.name, self.settings = name, {"MBTOOL_WORKSPACE": f"{name}-work"}
        if tree:
            self.settings |= {"PYTHONPATH": str(tree), "MBTOOL_ENCODERS": f"{name}-encoders"}
        self.predict(*RUN, "--support", "support", "support/0", "--save", "saved")  # and converts

    @contextmanager
    def chosen(self) -> Iterator[None]:
        with patch.dict(os.environ, self.settings):
            os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
            yield

    def predict(self, *arguments: object) -> Figures:
        with self.chosen():
            return cost("-m", "mbtool", "predict", *arguments, "--quiet", "--csv")


def new(release: Release) -> Figures:
    """All the queries, in an empty cache."""
    shutil.rmtree(f"{release.name}-work/cache")
    return release.predict("saved", "queries")


def cached(release: Release) -> Figures:
    command = [*RUN, "--support", "support", "queries"]
    release.predict(*command)
    return median_of(lambda _: release.predict(*command))


def saved(release: Release) -> Figures:
    def one_new(number: int) -> Figures:
        Image.open(next(Path("queries").glob("*/*"))).rotate(number + 1).save("new.jpg")
        return release.predict("saved", "new.jpg")

    return median_of(one_new)


def page(release: Release) -> Figures:
    """From a label beside 200 until the visible cards have their new guesses, over HTTP."""
    queries = sorted(Path("queries").glob("*/*"))
    for copy in () if Path("many").exists() else range(COPIES):
        shutil.copytree("queries", f"many/{copy}")
    labelled = queries[::9][:100]
    rows = [f"many/0/{path.parent.name}/{path.name},{path.parent.name}" for path in labelled]
    (labels := Path(f"{release.name}.csv")).write_text("\n".join(["path,label", *rows]))
    truths = {path.name: path.parent.name for path in queries}
    with served(release, "many", "--support", "support", "--labels", labels) as ask:

        def label(_: int) -> Figures:
            while (state := ask("state"))["read"] < state["total"] or state.get("is_renewing"):
                time.sleep(0.5)
            card, *others = cards = ask("next")[:VISIBLE]
            time.sleep(1)  # as a person looks
            started, mark = time.perf_counter(), [truths[card["name"]], "labelled"]
            ask("change", {"changes": [[card["id"], mark, None]]})
            ask("state")
            _, *renewed = ask("cards", [each["id"] for each in cards])
            seconds = time.perf_counter() - started
            assert [x["guesses"] for x in renewed] != [x["guesses"] for x in others]
            while ask("state").get("is_renewing"):
                time.sleep(0.05)
            return {"seconds": seconds, "seconds_for_all": time.perf_counter() - started}

        return median_of(label)


@contextmanager
def served(release: Release, *arguments: object) -> Iterator[Callable[..., Any]]:
    command = [sys.executable, "-m", "mbtool", "label", *arguments, "--run", *RUN, "--no-browser"]
    with release.chosen(), subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = server.stdout.readline().strip().replace("?token=", "")
            yield lambda action, body=None: requests.post(
                f"{address}/api/{action}", json.dumps(body), timeout=600
            ).json()
        finally:
            server.kill()


def encoder_alone() -> Figures:
    """The limit for new photographs: the encoder on images that are already decoded."""
    embedder = load(*RUN, cache=False).embedder
    pixels = np.stack([read_input(x, embedder.format) for x in Path("queries").glob("*/*")])
    engine = embedder.encoding.parts[0]._fastest
    engine(pixels[:4])
    started = time.perf_counter()
    engine(pixels)
    return {"seconds": time.perf_counter() - started}


def median_of(measure: Callable[[int], Figures]) -> Figures:
    rows = [measure(number) for number in range(REPEATS)]
    return {name: round(statistics.median(row[name] for row in rows), 3) for name in rows[0]}


def write_photographs(domains: Path) -> None:
    paths = [path for name in DOMAINS for path in sorted(domains.glob(f"{name}/*/*"))]
    for number, path in enumerate(paths[:PHOTOGRAPHS]):
        folder = Path("queries" if number % 11 else "support", str(10 * number // PHOTOGRAPHS))
        folder.mkdir(parents=True, exist_ok=True)
        Image.open(path).convert("RGB").resize((256, 256)).save(folder / f"{number}.jpg")
    time.sleep(SETTLED_SECONDS)  # a file that is only just written is not trusted to stay


CASES = {case.__name__: case for case in (new, cached, saved, page)}


@click.command(help=__doc__)
@folder_argument
@click.argument("cases", nargs=-1, type=click.Choice(list(CASES)))
@click.option("--earlier", type=click.Path(exists=True, resolve_path=True, path_type=Path))
def main(folder: Path, cases: tuple[str, ...], earlier: Path | None) -> None:
    domains, report = folder.resolve(), {}
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        write_photographs(domains)
        releases = [Release("mbtool", None), *([Release("earlier", earlier)] if earlier else [])]
        for case in cases or CASES:
            report[case] = {each.name: CASES[case](each) for each in releases}
            click.echo(f"{case}: {report[case]}", err=True)
        if "new" in report:
            report["new"]["encoder alone"] = encoder_alone()
    click.echo(json.dumps(report, indent=1))


if __name__ == "__main__":
    main()
