"""Prediction sets, suspects and suggestions, on ten domains of photographs. Prints JSON.

    python benchmarks/decisions.py FOLDER [sets bursts suspects suggesting]

FOLDER is as for photos.py, and each domain is answered by the networks in held_out/ that never saw
it. Figures are means over the domains.
"""

import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np
from domains import NAMES, Domain, folder_argument, held_out_model, seeds
from PIL import Image, ImageEnhance

TASKS = 40
FRAMES, SCENES = 5, 3  # in a burst, and bursts in a class
ASKED = 30  # images of each class, of a classifier that learned bursts
PLANTED = 0.06

# Named sums, of which a figure is a mean or a ratio.
Counts = Iterator[dict[str, float]]
RATIOS = {
    "sets": {"coverage of classes of 1 to 3": ("small and covered", "small")},
    "suspects": {"precision": ("found", "suspected"), "recall": ("found", "planted")},
    "suggesting": {
        f"errors against random at {n}": (f"suggested {n}", f"random {n}") for n in (2, 4, 8)
    },
}


def sets(domain: Domain) -> Counts:
    """Ordinary tasks, and one image against 30 of each other class."""
    for number, task in enumerate(domain.tasks(TASKS)):
        truth, lone = domain.labels[task.queries], number % domain.ways
        shots = np.where(np.arange(domain.ways) == lone, 1, 30)
        uneven = domain.task(shots, np.random.RandomState(number))
        classifier = domain.fitted(task.support)
        in_set = domain.answers(classifier, task.queries).in_set
        lone_sets = domain.answers(domain.fitted(uneven.support), uneven.queries).in_set
        covered = in_set[np.arange(len(truth)), truth]
        is_small = np.bincount(domain.labels[task.support])[truth] <= 3
        yield {
            "coverage": covered.mean(),
            "small": is_small.mean(),
            "small and covered": np.mean(is_small & covered),
            "set size": in_set.sum(axis=1).mean(),
            "coverage of a class of 1 against 30": lone_sets[truth == lone, lone].mean(),
            "false near-duplicates": 1 - classifier.tested.distinct.mean(),
        }


def bursts(domain: Domain) -> Counts:
    """Each labelled image comes with copies that are moved, turned and lit a little differently."""
    rng = np.random.RandomState(0)

    def frame(path: Path) -> Image.Image:
        image = Image.open(path).convert("RGB").rotate(rng.normal(0, 1), Image.Resampling.BILINEAR)
        margins = rng.uniform(0.015, 0.045, 4) * np.tile(image.size, 2)
        cropped = image.crop((*margins[:2], *(image.size - margins[2:])))
        return ImageEnhance.Brightness(cropped).enhance(rng.uniform(0.93, 1.07))

    task = domain.task([SCENES] * domain.ways, rng, asked=ASKED)
    by_class = task.support.reshape(domain.ways, SCENES)
    frames = [[frame(domain.images[x]) for x in rows for _ in range(FRAMES)] for rows in by_class]
    taken = Domain(domain.model, frames, domain.bank)
    classifier = taken.fitted(range(len(taken.labels)))
    answers = domain.answers(classifier, task.queries)
    truth, held_out = domain.labels[task.queries], classifier.tested
    hits = held_out.probabilities.argmax(axis=1) == held_out.labels
    yield {
        "leave-one-out accuracy": hits[held_out.judged].mean(),
        "true accuracy": np.mean(answers.probabilities.argmax(axis=1) == truth),
        "coverage": answers.in_set[np.arange(len(truth)), truth].mean(),
        "groups for each burst": held_out.distinct.sum() / len(task.support),
    }


def suspects(domain: Domain) -> Counts:
    """Of 15 labels a class, 6% are changed at random."""
    for rng in map(np.random.RandomState, seeds(TASKS // 2)):
        rows, labels = domain.task([15] * domain.ways, rng).support, domain.labels.copy()
        planted = rng.choice(rows, round(PLANTED * len(rows)), replace=False)
        labels[planted] = (
            labels[planted] + rng.randint(1, domain.ways, len(planted))
        ) % domain.ways
        reports = domain.fitted(rows, labels).report().classes.values()
        named = {int(path) for each in reports for path in each.suspect_paths}
        yield {"planted": len(planted), "suspected": len(named), "found": len(named & {*planted})}


def suggesting(domain: Domain) -> Counts:
    """The share of a folder that is still wrong. A round has a label for each class."""
    for rng in map(np.random.RandomState, seeds(8, first=100)):
        folder = rng.permutation(len(domain.labels))[: int(0.9 * len(domain.labels))]
        suggested, counts = [], {}
        for shots in range(1, 9):
            rest = [row for row in folder if row not in suggested]
            suggested += domain.suggested(rest, dict.fromkeys(suggested), domain.ways)
            if shots in (2, 4, 8):
                counts[f"suggested {shots}"] = _still_wrong(domain, folder, suggested)
                at_random = [rng.permutation(folder)[: len(suggested)] for _ in range(3)]
                counts[f"random {shots}"] = np.mean(
                    [_still_wrong(domain, folder, x) for x in at_random]
                )
        yield counts


def _still_wrong(domain: Domain, folder: np.ndarray, labelled: list[int]) -> float:
    rest, classes = np.setdiff1d(folder, labelled), np.unique(domain.labels[labelled])
    guesses = classes[0]
    if len(classes) > 1:
        answers = domain.answers(domain.fitted(labelled), rest)
        guesses = classes[answers.probabilities.argmax(axis=1)]
    return np.sum(guesses != domain.labels[rest]) / len(folder)


CASES = {case.__name__: case for case in (sets, bursts, suspects, suggesting)}


def with_ratios(case: str, means: dict[str, float]) -> dict[str, float]:
    ratios = {name: means[a] / (means[b] or 1) for name, (a, b) in RATIOS.get(case, {}).items()}
    return {name: round(float(value), 4) for name, value in (means | ratios).items()}


def mean_of(rows: list[dict[str, float]]) -> dict[str, float]:
    return {name: np.mean([row[name] for row in rows]) for name in rows[0]}


@click.command(help=__doc__)
@folder_argument
@click.argument("cases", nargs=-1, type=click.Choice(list(CASES)))
def main(folder: Path, cases: tuple[str, ...]) -> None:
    means = defaultdict(dict)
    for name in NAMES:
        domain = Domain.in_folder(held_out_model(name), folder / name)
        for case in cases or CASES:
            means[case][name] = mean_of(list(CASES[case](domain)))
    report = {
        case: {"all": with_ratios(case, mean_of(list(by_domain.values())))}
        | {name: with_ratios(case, each) for name, each in by_domain.items()}
        for case, by_domain in means.items()
    }
    click.echo(json.dumps(report, indent=1))


if __name__ == "__main__":
    main()
