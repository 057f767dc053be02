"""Several views of each image: as groups, and as more examples. Prints JSON.

    python benchmarks/views.py FOLDER

FOLDER holds the ten domains, each of which is scored by the networks that never saw it. An image's
other views are its mirror, its turns by 90 and 180 degrees, and its middle 70%.
"""

import json
from dataclasses import replace
from pathlib import Path

import click
import numpy as np
from domains import NAMES, Domain, folder_argument, held_out_model, in_parallel, seeds
from PIL import Image

from mbtool.head.experts import Experts
from mbtool.head.fitting import Prior
from mbtool.head.layered import LayeredHead
from mbtool.head.protocol import Labelled
from mbtool.heuristics.near_duplicates import Repeats
from mbtool.inference import Examples, Label, Options, Pool, TrainingSet
from mbtool.inference.groups import merged

TURNS = (Image.Transpose.FLIP_LEFT_RIGHT, Image.Transpose.ROTATE_90, Image.Transpose.ROTATE_180)
VIEWS, TASKS, SHOTS = len(TURNS) + 2, 20, 8

DOMAINS: dict[str, tuple[Domain, Pool]] = {}


def views_of(path: Path) -> list[Image.Image]:
    image = Image.open(path).convert("RGB")
    middle = image.crop(np.outer([0.15, 0.85], image.size).ravel().tolist())
    return [image, *map(image.transpose, TURNS), middle]


def as_groups(domain: Domain, views: Pool) -> dict[str, float]:
    """The stated and the true accuracy, if every object comes in all its views."""
    whole = merged(views, np.arange(len(views)).reshape(-1, VIEWS).tolist())
    figures = []
    for rng in map(np.random.RandomState, seeds(TASKS)):
        task, own = domain.task([SHOTS] * domain.ways, rng), []
        for pool, each in ((whole, 1), (views, VIEWS)):
            taught, asked = (np.add.outer(each * x, np.arange(each)).ravel() for x in task)
            labels = [Label(pool.images[x], f"{domain.labels[x // each]:02d}") for x in taught]
            training = TrainingSet(domain.embedder, Examples(pool.take(taught), labels))
            predictor = domain.model.fit(training, Options())
            guesses = predictor.answer(pool.take(asked)).probabilities.argmax(axis=1)
            own += [
                predictor.report().loo_accuracy,
                np.mean(guesses == domain.labels[asked // each]),
            ]
        figures.append(own)
    names = "stated, with --group", "true, with --group", "stated, without", "true, without"
    return dict(zip(names, np.mean(figures, axis=0), strict=True))


def as_examples(domain: Domain, views: Pool) -> dict[str, float]:
    """The accuracy on plain queries. The views shape the experts, and are never left out alone."""
    figures = []
    for support, queries in domain.tasks(TASKS):
        count, labels = len(support), domain.labels[support].astype(np.int32)

        class ForViews(Prior):
            def experts(
                self, features: np.ndarray, members: np.ndarray, ops: object, plain: int = count
            ) -> Experts:
                own = Prior(*self)._replace(shrinkage=self.shrinkage * len(features) / plain)
                return own.experts(features, members, np)

        rows = np.add.outer(np.arange(VIEWS), VIEWS * support).ravel()
        copies = np.column_stack([np.arange(len(rows)) % count, np.arange(len(rows))])
        heads = domain.model.head, LayeredHead(ForViews(*domain.model.head.prior))
        plain = Labelled(views.features[rows[:count]], labels, np.ones(count, bool))
        more = Labelled(
            views.features[rows],
            np.tile(labels, VIEWS),
            np.ones(len(rows), bool),
            Repeats(0, copies),
        )
        answers = (
            x.fit(y).answer(views.features[VIEWS * queries])
            for x, y in zip(heads, (plain, more), strict=True)
        )
        figures.append(
            [np.mean(x.probabilities.argmax(1) == domain.labels[queries]) for x in answers]
        )
    return dict(zip(("plain examples", "with their views"), np.mean(figures, axis=0), strict=True))


def measure(name: str) -> dict[str, float]:
    found = as_groups(*DOMAINS[name]) | as_examples(*DOMAINS[name])
    return {key: round(float(each), 4) for key, each in found.items()}


@click.command(help=__doc__)
@folder_argument
def main(folder: Path) -> None:
    for name in NAMES:
        domain = Domain.in_folder(held_out_model(name), folder / name)
        images = (view for path in domain.images for view in views_of(path))
        DOMAINS[name] = domain, replace(domain.model.embedder, bank=domain.bank).embed(images).pool
    click.echo(json.dumps(dict(zip(NAMES, in_parallel(measure, NAMES), strict=True)), indent=1))


if __name__ == "__main__":
    main()
