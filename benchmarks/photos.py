"""A built-in run for photographs, trained without each domain and scored on it. Prints JSON.

    python benchmarks/photos.py FOLDER photos|photos-large [--rival RUN]

FOLDER holds a folder of class folders for each domain. It works in the usual workspace, and goes
on where it stopped. Each baseline takes the setting with the least NLL on the other nine domains.
The ten heads of `photos` go into held_out/, for the other benchmarks.
"""

import json
import warnings
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
import numpy as np
from domains import NAMES, Domain, Task, folder_argument, head_file
from scipy.special import log_softmax
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import NearestCentroid

from mbtool.data.joining import join
from mbtool.data.prepare import PrepareOptions
from mbtool.encoders.features import prepare_features
from mbtool.head.arrays import unit
from mbtool.head.layered import FittedLayers
from mbtool.head.protocol import Labelled
from mbtool.inference import Model, load
from mbtool.metrics.classification import ClassPredictions
from mbtool.metrics.intervals import mean_interval
from mbtool.process import runtime
from mbtool.training.launch import TrainOptions, train
from mbtool.workspace import Workspace

ENCODERS = {"photos": ("dinov2-small", 196), "photos-large": ("siglip2-base+dinov2-small", 224)}
VALIDATION = "hebrew"  # which decides nothing: a run keeps its last weights
FACTORS = np.geomspace(0.5, 2, 29)  # on the logits, for each approximation's best temperature
WIDE_FACTORS = np.geomspace(0.01, 100, 41)  # for the baselines that have no scale of their own

Answers = dict[str, ClassPredictions]  # by head and setting


def trained_without(folder: Path, builtin: str, held_out: str) -> list[Model]:
    """The recipe as it is, and with z fixed at the best constant for the training domains."""
    workspace, (encoder, size) = Workspace.at(None), ENCODERS[builtin]
    name, options = f"{builtin}-without-{held_out}", PrepareOptions(size=size)
    *given, validation = (
        prepare_features(workspace, str(folder / x), encoder, options, layered=True, patches=True)
        for x in (*NAMES, VALIDATION)
        if x != held_out
    )
    join(workspace, given, PrepareOptions(name=name), {"val": [validation]})
    runs = {name: {}, f"{name}-constant-z": {"layers.adapt_z": False}}
    for run, overrides in runs.items():
        train(workspace, TrainOptions("taml", name, run, overrides=overrides, resume=True))
    return [load(run) for run in runs]


def as_predict_does(domain: Domain, task: Task) -> np.ndarray:
    return np.log(domain.answers(domain.fitted(task.support), task.queries).probabilities)


def with_its_own_bank(domain: Domain, task: Task) -> Domain:
    """The domain as `predict` sees it with no unlabelled images: the bank is of the examples."""
    in_order = sorted(task.support, key=lambda row: domain.pool.contents[row])
    return domain.against(domain.bank_among(in_order), np.concatenate(task))


def at_each_temperature(domain: Domain, task: Task) -> Iterator[tuple[str, np.ndarray]]:
    labels = domain.labels[task.support]
    support = Labelled(domain.pool.features[task.support], labels, trusted=labels >= 0)
    for name in ("mc", "naive"):
        fitted = FittedLayers(domain.model.head, support, naive=name == "naive")
        logs = np.log(fitted.answer(domain.pool.features[task.queries]).probabilities + 1e-30)
        for factor in FACTORS:
            yield f"{name} {factor:.3f}", log_softmax(factor * logs, axis=1)


def baselines(domain: Domain, task: Task) -> Iterator[tuple[str, np.ndarray]]:
    """Each block is centred on the mean of the class means and made unit, which helps them all."""
    labels, rows = domain.labels[task.support], np.concatenate(task)
    blocks = domain.pool.features[rows].reshape(len(rows), -1, domain.model.head.width)
    centre = np.mean([blocks[: len(labels)][labels == c].mean(0) for c in range(domain.ways)], 0)
    features = unit(unit(blocks - centre, np).reshape(len(rows), -1), np).astype(float)
    basis = np.linalg.qr(features[: len(labels)].T)[0]  # every solution lies in the support's span
    known, asked = np.split(features @ basis, [len(labels)])
    for c in (10, 30, 100, 300, 1000):
        fitted = LogisticRegression(C=c, class_weight="balanced", max_iter=500).fit(known, labels)
        yield f"logistic {c}", fitted.predict_log_proba(asked)
    even = np.full(domain.ways, 1 / domain.ways)
    logits = {"centroid": asked @ unit(NearestCentroid().fit(known, labels).centroids_, np).T}
    for shrinkage in (0.2, 0.5, 0.8, 0.95):
        fitted = LinearDiscriminantAnalysis("lsqr", shrinkage, even).fit(known, labels)
        logits[f"lda {shrinkage}"] = fitted.decision_function(asked)
    for name, each in logits.items():
        for factor in WIDE_FACTORS:
            yield f"{name} {factor:.3f}", log_softmax(factor * each, axis=1)


def answers_on(folder: Path, models: dict[str, Model], episodes: int) -> Answers:
    whole, logs = Domain.in_folder(models["ours"], folder), defaultdict(list)
    rival = Domain.in_folder(models["rival"], folder) if "rival" in models else None
    for task in whole.tasks(episodes):
        ours = with_its_own_bank(whole, task)
        logs["ours"].append(as_predict_does(ours, task))
        logs["constant-z"].append(as_predict_does(ours.under(models["constant-z"]), task))
        if rival:
            logs["rival"].append(as_predict_does(with_its_own_bank(rival, task), task))
        with warnings.catch_warnings(action="ignore"):  # of classes with one example
            for name, each in (*at_each_temperature(ours, task), *baselines(ours, task)):
                logs[name].append(each)
    truth = np.tile(ours.labels[task.queries], (len(logs["ours"]), 1))
    return {name: ClassPredictions(np.float32(each), truth) for name, each in logs.items()}


def best_setting(family: str, answers: list[Answers]) -> str:
    settings = [name for name in answers[0] if name.split()[0] == family]
    return min(settings, key=lambda n: sum(x[n].per_episode()["nll"].mean() for x in answers))


def summary(answers: dict[str, Answers]) -> dict[str, Any]:
    everywhere, heads, settings = list(answers.values()), defaultdict(dict), defaultdict(dict)
    for family in dict.fromkeys(name.split()[0] for name in everywhere[0]):
        for domain, own in answers.items():
            others = [each for each in everywhere if each is not own or family in ("mc", "naive")]
            settings[family][domain] = best_setting(family, others)
            heads[family][domain] = own[settings[family][domain]]

    def paired(first: str, second: str) -> dict[str, Any]:
        return {
            key: mean_interval(
                np.concatenate(
                    [
                        heads[first][x].per_episode()[key] - heads[second][x].per_episode()[key]
                        for x in answers
                    ]
                )
            )
            for key in ("accuracy", "nll")
        }

    def scores(family: str) -> dict[str, Any]:
        keys = ("accuracy", "nll", "ece")
        each = {x: [one.scores(15)[key] for key in keys] for x, one in heads[family].items()}
        means = dict(zip(keys, np.mean(list(each.values()), axis=0), strict=True))
        by_domain = {x: " ".join(f"{score:.4f}" for score in row) for x, row in each.items()}
        return means | {"settings": sorted(set(settings[family].values())), "domains": by_domain}

    pairs = [("mc", "naive"), *(("ours", x) for x in heads if x not in ("ours", "mc", "naive"))]
    return {
        "heads": {family: scores(family) for family in heads},
        "paired": {f"{first} - {second}": paired(first, second) for first, second in pairs},
    }


@click.command(help=__doc__)
@folder_argument
@click.argument("builtin", type=click.Choice(list(ENCODERS)))
@click.option("--rival", help="Another run to score on the same episodes.")
@click.option("--episodes", default=150, help="Of each domain.")
def main(folder: Path, builtin: str, rival: str | None, episodes: int) -> None:
    runtime.take_over_process()
    answers = {}
    for name in NAMES:
        ours, constant = trained_without(folder, builtin, name)
        if builtin == "photos":
            np.savez_compressed(head_file(name), **ours.run.best_weights())
        models = {"ours": ours, "constant-z": constant} | ({"rival": load(rival)} if rival else {})
        answers[name] = answers_on(folder / name, models, episodes)
        click.echo(f"{name}: {answers[name]['ours'].scores(15)['accuracy']:.1%}", err=True)
    click.echo(json.dumps({"run": builtin, "episodes": episodes, **summary(answers)}, indent=1))


if __name__ == "__main__":
    main()
