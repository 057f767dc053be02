"""Time and peak memory of `predict` and of the labelling page. Prints JSON.

    python benchmarks/predict_speed.py FOLDER [--peer PYTHON] [CASE...]

FOLDER is as for photos.py, and PYTHON has torch, transformers and pillow. Whole commands include
their start-up. The photographs are 256 px JPEG files.
"""

import json
import os
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from unittest.mock import patch

import click
import numpy as np
from costs import cost
from domains import folder_argument
from PIL import Image

from mbtool.data.prepare import prepared
from mbtool.encoders.engines import cpu_precision
from mbtool.images.decoding import from_pixels
from mbtool.inference import load
from mbtool.labelling import overview, views
from mbtool.labelling.changes import Change
from mbtool.labelling.labels_file import Mark, opened_labels
from mbtool.labelling.project import Project
from mbtool.workspace import Workspace

REPEATS = 5
EARLIER_RUN = Path(__file__).parents[1] / "tests/stored/v1-15884e6/runs/photos"


class Bench:
    """100 labelled and 1,000 other images of each kind, in a workspace of their own."""

    def __init__(self, domains: Path, scratch: Path, peer: str | None) -> None:
        self.scratch, self.workspace, self.peer = scratch, scratch / "work", peer
        names = ("aerial", "butterflies", "waste", "batik")
        paths = [path for name in names for path in sorted(domains.glob(f"{name}/*/*"))][:1100]
        photographs = (Image.open(path).convert("RGB").resize((256, 256)) for path in paths)
        digits = prepared(Workspace.at(None), "mnist").store
        rows = np.concatenate([each.start + np.arange(110) for each in digits.classes])
        kinds = {"photos": photographs, "characters": map(from_pixels, digits.read(rows))}
        for kind, images in kinds.items():
            for number, image in enumerate(images):
                part = "queries" if number % 11 else "support"
                (folder := scratch / kind / part / str(number // 110)).mkdir(
                    parents=True, exist_ok=True
                )
                image.save(folder / f"{number}.{'jpg' if kind == 'photos' else 'png'}")
        self.predict("photos", scratch / "photos/support/0", "--save", "saved")  # and converts
        # The same classifier without patches: a head that an earlier release shipped.
        support = ["--support", scratch / "photos/support", "--workspace", self.workspace]
        cost("-m", "mbtool", "predict", EARLIER_RUN, *support, "--save", "plain", "--quiet")

    def predict(self, kind: str, *arguments: object) -> dict[str, float]:
        run = [kind]
        if kind not in ("saved", "plain"):
            run = [f"builtin:{kind}", "--support", self.scratch / kind / "support"]
        options = ["--workspace", self.workspace, "--quiet", "--csv"]
        return cost("-m", "mbtool", "predict", *run, *options, *arguments)

    def new(self) -> object:
        """1,000 new photographs, each time in an empty cache. The peer has its faster precision."""
        queries, report = self.scratch / "photos/queries", {}
        self.predict("plain", self.scratch / "photos/support/0")  # which converts its encoder
        for name, run, precision in (
            ("float32, without patches", "plain", "float32"),
            ("float32", "saved", "float32"),
            ("without patches", "plain", ""),
            ("mbtool", "saved", ""),
        ):
            shutil.rmtree(self.workspace / "cache")
            with patch.dict(os.environ, MBTOOL_PRECISION=precision):
                report[name] = self.predict(run, queries)
        if self.peer:
            script = Path(__file__).with_name("in_transformers.py")
            arguments = ["facebook/dinov2-small", 196, queries]
            arguments += ["--bfloat16"] * (cpu_precision() == "bfloat16")
            report["transformers"] = cost(script, *arguments, python=self.peer)
        return report

    def cached(self) -> object:
        self.predict("photos", self.scratch / "photos/queries")
        return median_of(lambda _: self.predict("photos", self.scratch / "photos/queries"))

    def saved(self) -> object:
        def one_new(number: int) -> dict[str, float]:
            photograph = Image.open(self.scratch / "photos/queries/0/1.jpg").rotate(number + 1)
            photograph.save(path := self.scratch / "new.jpg")
            return self.predict("saved", path)

        return median_of(one_new)

    def characters(self) -> object:
        return median_of(lambda _: self.predict("characters", self.scratch / "characters/queries"))

    def add(self) -> object:
        return {kind: self._add_and_answer(kind) for kind in ("photos", "characters")}

    def _add_and_answer(self, kind: str) -> object:
        """One more label beside 200, and then all answers again."""
        many, labelled = self._ten_thousand(kind)
        more = [{path.parent.name: [path]} for path in labelled]
        model = load(f"builtin:{kind}", workspace=self.workspace)
        classifier = model.adapt(self.scratch / kind / "support", *more[:100])
        list(classifier.predict([many]))
        return median_of(timed(lambda n: list(classifier.add(more[100 + n]).predict([many]))))

    def page(self) -> object:
        """The server's work from a key press until every guess is renewed, and for a round."""
        many, labelled = self._ten_thousand("photos")
        model, support = (
            load("builtin:photos", workspace=self.workspace),
            self.scratch / "photos/support",
        )
        with opened_labels(self.scratch / "labels.csv") as labels:
            project = Project(model, [str(many)], [support], labels)
            project.pictures.start(project.given)
            while project.pictures.unfinished:
                time.sleep(1)

            def label(number: int) -> None:
                picture = project.pictures.include(str(many / "0" / labelled[number].name))
                project.change(
                    [Change(picture.id, Mark(labelled[number].parent.name, "labelled"), None)]
                )
                overview.state(project)
                views.cards(project, project.pictures.all[:12])

            for number in range(100):
                label(REPEATS + number)
            return {
                "label": median_of(timed(label)),
                "round": median_of(timed(lambda _: views.next_cards(project, 12))),
            }

    def _ten_thousand(self, kind: str) -> tuple[Path, list[Path]]:
        """Ten copies of the queries, and some of those to label."""
        many, queries = (
            self.scratch / kind / "many",
            sorted(self.scratch.glob(f"{kind}/queries/*/*")),
        )
        for copy in () if many.exists() else range(10):
            (many / str(copy)).mkdir(parents=True)
            for path in queries:
                shutil.copy(path, many / str(copy))
        return many, queries[::9]


def timed(work: Callable[[int], object]) -> Callable[[int], dict[str, float]]:
    def measure(number: int) -> dict[str, float]:
        start = time.perf_counter()
        work(number)
        return {"seconds": time.perf_counter() - start}

    return measure


def median_of(measure: Callable[[int], dict[str, float]]) -> dict[str, float]:
    rows = [measure(number) for number in range(REPEATS)]
    return {name: statistics.median(row[name] for row in rows) for name in rows[0]}


CASES = ("new", "cached", "saved", "characters", "add", "page")


@click.command(help=__doc__)
@folder_argument
@click.argument("cases", nargs=-1, type=click.Choice(CASES))
@click.option("--peer")
def main(folder: Path, cases: tuple[str, ...], peer: str | None) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(folder, Path(scratch), peer)
        click.echo(json.dumps({name: getattr(bench, name)() for name in cases or CASES}, indent=1))


if __name__ == "__main__":
    main()
