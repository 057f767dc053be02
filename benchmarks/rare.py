"""Finding the rare: unusual patches, one class, `suggest` in dull folders, and "none of these".

    python benchmarks/rare.py FOLDER [CASE...] --out results/rare.json

FOLDER is as for trust.py. The cases are written as they end, and others in the file are kept.
"""

import json
from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np
from domains import (
    DULL_SHARE,
    NAMES,
    Domain,
    folder_argument,
    held_out_model,
    in_parallel,
    seeds,
    with_head_weights,
)
from sklearn.metrics import roc_auc_score

from mbtool.head.posterior import JOINT
from mbtool.inference import load
from mbtool.inference.scorers import ByResiduals

GOOD = {"solar_cells": (1, 3), "ultrasound": (2,), "brain_mri": (2,)}  # their classes' numbers
GOOD_EXAMPLES, PICKS, ROUND = 10, 48, 12
MOST_RARE_CLASSES = 4

Figures = Iterator[dict[str, float]]


def one_class(domain: Domain, name: str) -> Figures:
    """Ten good examples, and all the other images as queries."""
    is_good = np.isin(domain.labels, GOOD[name])
    for rng in map(np.random.RandomState, seeds(30, first=100)):
        examples = rng.choice(np.flatnonzero(is_good), GOOD_EXAMPLES, replace=False)
        rest = np.setdiff1d(np.arange(len(is_good)), examples)
        detector = domain.fitted(examples, 0 * domain.labels)
        unknown = domain.answers(detector, rest).unknown
        is_called = unknown > detector.cutoff
        pooled = domain.embedder.encoder_features(domain.pool)
        of_pooled = ByResiduals(pooled[examples], domain.bank.width).scores(pooled[rest], None, np)
        yield {
            "AUROC": roc_auc_score(~is_good[rest], unknown),
            "AUROC of pooled features": roc_auc_score(~is_good[rest], of_pooled),
            "good called unknown": is_called[is_good[rest]].mean(),
            "others called unknown": is_called[~is_good[rest]].mean(),
        }


def dull_folder(domain: Domain, name: str, rng: np.random.RandomState) -> np.ndarray:
    """The rows of a folder in random order, with no image twice. The first is of the dull class."""
    order = [0, 1] if name == "elpv" else rng.permutation(domain.ways)[: MOST_RARE_CLASSES + 1]
    dull, *rare = (rng.permutation(np.flatnonzero(domain.labels == c))[:850] for c in order)
    each = max(round(len(dull) * (1 - DULL_SHARE) / DULL_SHARE / len(rare)), 1)
    others = np.concatenate([dull[1:], *(rows[:each] for rows in rare)])
    return np.append(dull[0], rng.permutation(others))


def seeking(domain: Domain, name: str) -> Figures:
    """48 picks in rounds of 12. The ten domains make folders of 47 images, and get 12 in fours."""
    count, at_once = (PICKS, ROUND) if name not in NAMES else (12, 4)
    for rng in map(np.random.RandomState, seeds(20, first=100)):
        folder, picked = dull_folder(domain, name, rng), {}
        labels, truths = domain.labels, domain.labels[folder]
        own = domain.against(domain.bank_among(folder), folder)
        while len(picked) < count or len({*labels[list(picked)]}) < len({*truths}):
            rest = [row for row in folder if row not in picked]
            picked |= own.suggested(rest, picked, at_once)
        found = labels[list(picked)]
        unaided = labels[list(own.suggested(list(folder), {}, count))]
        yield {
            "rare picks": np.sum(found[:count] != truths[0]),
            "rare picks, with no labels": np.sum(unaided != truths[0]),
            "rare picks by chance": count * np.mean(truths != truths[0]),
            "labels until every class": _until_every_class(found),
            "by chance": np.mean([_until_every_class(rng.permutation(truths)) for _ in range(200)]),
        }


def _until_every_class(labels: np.ndarray) -> int:
    return int(np.unique(labels, return_index=True)[1].max()) + 1


def none_of_these(domain: Domain, name: str) -> Figures:
    """One class has no name, and three of its images are marked. The others have 5 to 15 labels."""
    for seed, rng in enumerate(map(np.random.RandomState, seeds(30))):
        shots, unnamed = rng.randint(5, 16, domain.ways), seed % domain.ways
        shots[unnamed] = 3
        task = domain.task(shots, rng)
        is_marked, is_like = (domain.labels[rows] == unnamed for rows in task)
        figures = {}
        for when, marked in (("before", []), ("after", task.support[is_marked])):
            classifier = domain.fitted(task.support[~is_marked], outsiders=marked)
            is_called = domain.answers(classifier, task.queries).unknown > classifier.cutoff
            figures[f"like them, {when}"] = is_called[is_like].mean()
            figures[f"named, {when}"] = is_called[~is_like].mean()
        yield figures


def blocks(domain: Domain, name: str) -> Figures:
    """The tasks of photos.py, with the blocks of unusual patches and with their weight at zero."""
    weights, rows = domain.model.head.prior.weights, range(len(domain.labels))
    banks = (domain.bank_among(np.random.RandomState(n).permutation(rows)) for n in seeds(3))
    folders = [domain.against(each, rows) for each in banks]
    muted = weights | {"z/relative_mean": weights["z/relative_mean"] - 20 * (weights[JOINT] > 0)}
    models = {
        "without": with_head_weights(domain.model, muted),
        "with the folder's bank": domain.model,
    }
    for number, task in enumerate(domain.tasks(150)):
        figures = {}
        for column, model in models.items():
            own = folders[number % len(folders)].under(model)
            guesses = own.answers(own.fitted(task.support), task.queries).probabilities.argmax(
                axis=1
            )
            figures[column] = np.mean(guesses == domain.labels[task.queries])
        yield figures


CASES = {
    "blocks": (blocks, NAMES),
    "one_class": (one_class, [*GOOD]),
    "seeking": (seeking, ["elpv", "mini_imagenet", *NAMES]),
    "none_of_these": (none_of_these, NAMES),
}
DOMAINS: dict[str, Domain] = {}


def means_of(job: tuple[str, str]) -> dict[str, float]:
    case, name = job
    tasks = list(CASES[case][0](DOMAINS[name], name))
    return {key: round(float(np.mean([each[key] for each in tasks])), 4) for key in tasks[0]}


@click.command(help=__doc__)
@folder_argument
@click.argument("cases", nargs=-1, type=click.Choice(list(CASES)))
@click.option("--out", type=click.Path(path_type=Path), required=True)
def main(folder: Path, cases: tuple[str, ...], out: Path) -> None:
    for case in cases or CASES:
        names = CASES[case][1]
        for name in (each for each in names if each not in DOMAINS):
            unseen = {"elpv": "solar_cells"}.get(name, name)
            model = held_out_model(unseen) if unseen in NAMES else load("builtin:photos")
            DOMAINS[name] = Domain.in_folder(model, folder / name)
        figures = dict(zip(names, in_parallel(means_of, [(case, x) for x in names]), strict=True))
        report = json.loads(out.read_text()) if out.exists() else {}
        out.write_text(json.dumps(report | {case: figures}, indent=1) + "\n")


if __name__ == "__main__":
    main()
