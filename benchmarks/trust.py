"""Whether the figures of trust hold, on even, uneven and dull folders. Writes JSON.

    python benchmarks/trust.py FOLDER [CASE...] --out FILE

FOLDER is as for photos.py, and each domain is answered by the networks in held_out/ that never saw
it. It also holds `elpv` and `mini_imagenet`, the two large sets: see README.md. A case that FILE
already has is replaced, and the others are kept.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path

import click
import numpy as np
from domains import (
    DULL_SHARE,
    KINDS,
    NAMES,
    Domain,
    folder_argument,
    held_out_model,
    in_parallel,
    seeds,
)
from folders import Folder, Labels, answered, checked
from sklearn.metrics import roc_auc_score

from mbtool.inference import Answers, Pool, Predictor, load
from mbtool.metrics.calibration import reliability
from mbtool.uncertainty.decisions import Limits

LARGE = ("elpv", "mini_imagenet")
LIMITS, MAX_MISS, VERDICTS = Limits(max_error=0.1), 0.2, 60
SUGGESTED, SUGGESTED_IN_LARGE, SUGGESTED_CELLS = 36, 120, 48  # labels

# For each task, the name of a row and some figures. The report has their means.
Figures = Iterator[tuple[str, dict[str, float]]]


def outcome(
    folder: Folder, predictor: Predictor, labels: Labels, limits: Limits
) -> dict[str, float]:
    rows, weights = folder.weighed(labels)
    answers = folder.domain.answers(predictor, rows)
    probabilities, unknown = answers.probabilities, answers.unknown
    truths = folder.domain.labels[rows]
    wrong = np.array(predictor.classes, int)[probabilities.argmax(axis=1)] != truths
    accepted = predictor.rule(limits).accepts(probabilities, unknown)
    figures = {"accuracy": 1 - weights @ wrong, "accepted": weights @ accepted}
    if limits.max_miss:
        missed = np.bincount(truths, accepted & wrong) / np.bincount(truths)
        return figures | {"missed": missed.mean(), "rarest missed": missed[folder.shares.argmin()]}
    return figures | {"over": weights @ (accepted & wrong) > limits.max_error * figures["accepted"]}


def given(domain: Domain, name: str) -> Figures:
    """Examples in class folders, whose sizes say nothing of the classes' shares."""
    for kind, fewest, seed in product(KINDS, (1, 8), seeds(40)):
        labels = (folder := Folder(domain, kind, seed)).examples(fewest, 15)
        for learned, unlabelled in (("", False), (", with the folder", True)):
            predictor = folder.fitted(labels, unlabelled)
            yield f"{fewest} to 15{learned}; {kind}", outcome(folder, predictor, labels, LIMITS)


def bound(domain: Domain, name: str) -> Figures:
    count = SUGGESTED_IN_LARGE if name in LARGE else SUGGESTED
    for kind, seed in product(KINDS, seeds(20)):
        yield from _suggested(Folder(domain, kind, seed), kind, count)


def _suggested(folder: Folder, kind: str, count: int) -> Figures:
    domain, labels = folder.domain, folder.suggested(count)
    if not (predictor := folder.fitted(labels)):
        return
    yield f"suggested; {kind}", outcome(folder, predictor, labels, LIMITS)
    rows = folder.repeated(labels, spared=0)
    answers, truths = answered(domain, predictor, rows), domain.labels[rows]
    sample, verdicts = checked(predictor, answers, truths, VERDICTS, seed=0)
    rule = predictor.with_certificate(sample.certificate(verdicts)).rule(LIMITS)
    accepted = rule.accepts(answers.probabilities, answers.unknown)
    wrong = np.array(sample.classes, int)[answers.probabilities.argmax(axis=1)] != truths
    over = np.sum(accepted & wrong) > LIMITS.max_error * accepted.sum()
    figures = {"accuracy": 1 - wrong.mean(), "accepted": accepted.mean(), "over": over}
    yield f"checked; {kind}", figures
    if 0.94 <= figures["accuracy"] <= 0.96:
        yield "checked, and 94% to 96% right", figures
    rows = folder.repeated(labels)  # so that teaching leaves some images to measure on
    sample, _ = checked(
        predictor, answered(domain, predictor, rows), domain.labels[rows], VERDICTS, 0
    )
    taught = {**labels, **dict(zip(rows[sample.rows].tolist(), sample.weights, strict=True))}
    yield f"checked, then taught; {kind}", outcome(folder, folder.fitted(taught), taught, LIMITS)


def misses(domain: Domain, name: str) -> Figures:
    for kind in KINDS:
        for seed in seeds(30):
            labels = (folder := Folder(domain, kind, seed)).examples(5, 15)
            yield kind, outcome(folder, folder.fitted(labels), labels, Limits(max_miss=MAX_MISS))


def checks(domain: Domain, name: str) -> Figures:
    """One folder of each kind, with no image twice. A third of it is judged, or else 100 images."""
    for kind in KINDS:
        labels = (folder := Folder(domain, kind, seed=0)).examples(1, 5)
        predictor, rows = folder.fitted(labels, unlabelled=False), folder.dropped(labels)
        answers, truths = answered(domain, predictor, rows), domain.labels[rows]
        guesses, counts = answers.probabilities.argmax(axis=1), np.bincount(truths)
        hits, size = np.bincount(truths, guesses == truths), min(len(rows) // 3, 100)
        covered, squares = defaultdict(list), np.zeros(2)
        for seed in seeds(500):
            sample, verdicts = checked(predictor, answers, truths, size, seed)
            report = sample.report(verdicts)
            rule = sample.best_look(verdicts).rule
            errors = (guesses != truths)[rule.accepts(answers.probabilities, answers.unknown)]
            pairs = [(report.error, np.mean(guesses != truths))]
            pairs += [(report.accepted_error, errors.sum() / max(len(errors), 1))]
            for c, each in enumerate(report.per_class.values()):
                pairs += [(each.count, counts[c]), (each.recall, hits[c] / counts[c])]
                pairs += [(each.precision, hits[c] / max(np.sum(guesses == c), 1))]
            for place, (figure, truth) in enumerate(pairs):
                low, high = figure.interval or (truth, truth)
                covered[place].append(low - 1e-9 <= truth <= high + 1e-9)
            simple = np.bincount(folder.rng.choice(truths, size, False), minlength=len(counts))
            ours = [each.count.estimate for each in report.per_class.values()]
            squares += np.sum((np.array([ours, simple * len(rows) / size]) - counts) ** 2, axis=1)
        coverages = np.mean(list(covered.values()), axis=1)
        figures = {"least coverage": coverages.min(), "mean coverage": coverages.mean()}
        yield kind, figures | {"count error against simple": np.sqrt(squares[0] / squares[1])}


def strangers(domain: Domain, name: str) -> Figures:
    """Ten images of each other domain, and each class in turn left out."""
    others = [each for other, each in DOMAINS.items() if other in NAMES and other != name]
    for seed in seeds(40 * (name in NAMES)):
        labels = (folder := Folder(domain, "even", seed)).examples(1, 15)
        predictor, (rows, _) = folder.fitted(labels, unlabelled=False), folder.weighed(labels)
        picks = (x.pool.take(folder.rng.choice(len(x.pool), 10, False)) for x in others)
        foreign = Pool.joined(*map(predictor.embedder.adopt, picks))
        level, lone = predictor.cutoff, seed % domain.ways
        without = domain.fitted([row for row in labels if domain.labels[row] != lone])
        unknown = domain.answers(without, rows).unknown
        yield (
            "1 to 15 examples",
            {
                "other domains called unknown": np.mean(predictor.answer(foreign).unknown > level),
                "members called unknown": np.mean(domain.answers(predictor, rows).unknown > level),
                "AUROC for a left-out class": roc_auc_score(domain.labels[rows] == lone, unknown),
            },
        )


def unlabelled(domain: Domain, name: str) -> Figures:
    """What learning from the folder changes, on that same folder."""
    for kind in KINDS:
        for seed in seeds(60):
            labels = (folder := Folder(domain, kind, seed)).examples(1, 5)
            rows = folder.dropped(labels)
            before, after = (
                scores(domain.answers(folder.fitted(labels, each), rows), domain.labels[rows])
                for each in (False, True)
            )
            yield kind, before | {f"change of {key}": after[key] - before[key] for key in before}


def solar(domain: Domain, name: str) -> Figures:
    """85% good cells, and 48 labels from `suggest`. Then a check of 100."""
    for seed in seeds(20 * (name == "elpv")):
        folder = Folder(domain, "even", seed)
        folder.shares = np.array([DULL_SHARE, 1 - DULL_SHARE])
        rows = folder.dropped(labels := folder.suggested(SUGGESTED_CELLS))
        pool, truths = domain.pool.take(rows), domain.labels[rows]
        yield "the examples alone", scores(folder.fitted(labels, False).answer(pool), truths)
        predictor = folder.fitted(labels)
        sample, verdicts = checked(predictor, answered(domain, predictor, rows), truths, 100, seed)
        report = sample.report(verdicts)
        accepted = {"accepted after the check": report.accepted / report.images}
        yield "with the folder", scores(predictor.answer(pool), truths) | accepted


def scores(answers: Answers, truths: np.ndarray) -> dict[str, float]:
    probabilities, places = answers.probabilities, np.arange(len(truths))
    correct = probabilities.argmax(axis=1) == truths
    return {
        "accuracy": correct.mean(),
        "balanced accuracy": np.mean(np.bincount(truths, correct) / np.bincount(truths)),
        "NLL": -np.log(probabilities[places, truths] + 1e-12).mean(),
        "ECE": reliability(probabilities.max(axis=1), correct, 15).ece,
        "coverage": answers.in_set[places, truths].mean(),
    }


CASES = {
    case.__name__: case for case in (given, bound, misses, checks, strangers, unlabelled, solar)
}
DOMAINS: dict[str, Domain] = {}


def tasks_of(case: str, name: str) -> list[tuple[str, dict[str, float]]]:
    return list(CASES[case](DOMAINS[name], name))


def means_of(tasks: list[dict[str, float]]) -> dict[str, float]:
    means = {key: round(float(np.mean([each[key] for each in tasks])), 4) for key in tasks[0]}
    return means | {"tasks": len(tasks)}


@click.command(help=__doc__)
@folder_argument
@click.argument("cases", nargs=-1, type=click.Choice(list(CASES)))
@click.option("--out", type=click.Path(path_type=Path), required=True)
def main(folder: Path, cases: tuple[str, ...], out: Path) -> None:
    models = {name: held_out_model(name) for name in NAMES}
    models |= {"elpv": models["solar_cells"], "mini_imagenet": load("builtin:photos")}
    DOMAINS.update({name: Domain.in_folder(model, folder / name) for name, model in models.items()})
    for case in cases or CASES:
        rows = defaultdict(lambda: defaultdict(list))
        for name, tasks in zip(DOMAINS, in_parallel(partial(tasks_of, case), DOMAINS), strict=True):
            for row, figures in tasks:
                for group in (name, "large sets" if name in LARGE else "ten domains"):
                    rows[row][group].append(figures)
        click.echo(f"{case} is done.", err=True)
        report = json.loads(out.read_text()) if out.exists() else {}
        report[case] = {row: {x: means_of(each[x]) for x in each} for row, each in rows.items()}
        # A line for each group keeps the file short enough to read.
        text = json.dumps(report, indent=1)
        out.write_text(re.sub(r"\{[^{}]*\}", lambda x: " ".join(x[0].split()), text) + "\n")


if __name__ == "__main__":
    main()
