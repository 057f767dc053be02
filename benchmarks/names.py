"""What the classes' names give builtin:photos-large, with no examples and with some. Prints JSON.

    python benchmarks/names.py FOLDER

FOLDER holds the ten domains. A name is its folder's own, and a description also says what kind of
image it is. The weights of the names were chosen on these same domains.
"""

import json
from dataclasses import replace
from pathlib import Path

import click
import numpy as np
from domains import NAMES, Domain, folder_argument, in_parallel, seeds

from mbtool.images.folders import subfolders
from mbtool.inference import Examples, Label, Options, Pool, TrainingSet, load
from mbtool.inference.class_names import ClassNames
from mbtool.metrics.calibration import reliability

KINDS = {
    "seedlings": "a photo of a {} seedling",
    "steel": "a photo of a steel surface with {}",
    "solar_cells": "an electroluminescence image of a {} solar cell",
    "ultrasound": "a {} breast ultrasound image",
    "brain_mri": "a brain mri scan with {}",
    "waste": "a photo of {} waste",
    "butterflies": "a photo of a {} butterfly",
    "aerial": "an aerial photo of {}",
    "coins": "a photo of a {} euro coin",
    "batik": "a photo of batik with the {} motif",
}
SHOTS, TASKS, BINS = (1, 3, 10), 12, 10

DOMAINS: dict[str, tuple[Domain, list[str], dict[str, ClassNames]]] = {}


def measure(name: str) -> dict[str, dict[str, float]]:
    (domain, classes, kinds), report = DOMAINS[name], {}

    def scores(rows: np.ndarray, names: ClassNames, folder: Pool) -> tuple[float, float]:
        labels = [Label(domain.pool.images[row], classes[domain.labels[row]]) for row in rows]
        training = TrainingSet(domain.embedder, Examples(domain.pool.take(rows), labels), folder)
        predictor = domain.model.fit(replace(training, names=names), Options())
        rest = np.setdiff1d(np.arange(len(domain.labels)), rows)
        found = predictor.answer(domain.pool.take(rest)).probabilities
        is_right = (
            np.array(predictor.classes)[found.argmax(1)] == np.array(classes)[domain.labels[rest]]
        )
        return is_right.mean(), reliability(found.max(axis=1), is_right, BINS).ece

    for kind, names in kinds.items():
        for suffix, folder in (("", Pool()), (", and the folder", domain.pool)):
            report[kind + suffix] = scores(np.zeros(0, int), names, folder)
    for shots in SHOTS:
        rngs = map(np.random.RandomState, seeds(TASKS))
        tasks = [domain.task([shots] * domain.ways, rng).support for rng in rngs]
        for suffix, names in (("", ClassNames()), (", and names", kinds["names"])):
            report[f"{shots} a class{suffix}"] = np.mean(
                [scores(x, names, Pool()) for x in tasks], 0
            )
    return {key: {"accuracy": round(a, 4), "ECE": round(b, 4)} for key, (a, b) in report.items()}


@click.command(help=__doc__)
@folder_argument
def main(folder: Path) -> None:
    model = load("builtin:photos-large")
    for name in NAMES:
        classes = [each.name for each in subfolders(folder / name)]
        described = {x: KINDS[name].format(x.replace("_", " ")) for x in classes}
        given = {"names": classes, "descriptions": described}
        kinds = {x: ClassNames().plus(y, [], model.embedder.encoding) for x, y in given.items()}
        DOMAINS[name] = Domain.in_folder(model, folder / name), classes, kinds
    click.echo(json.dumps(dict(zip(NAMES, in_parallel(measure, NAMES), strict=True)), indent=1))


if __name__ == "__main__":
    main()
