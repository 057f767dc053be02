"""`predict` beside nearest centroid and logistic regression on the same features. Prints JSON.

python benchmarks/own_images.py builtin:characters --fit omniglot:val mnist:test

Episodes are 8-way with 1 to 15 shots, and 2 more classes appear only among the queries. The
baselines' scale and C are those with the least NLL on the --fit sets.
"""

import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import click
import numpy as np
from scipy.special import log_softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import normalize

from mbtool.data.prepare import prepared
from mbtool.inference import Classifier, Model, load
from mbtool.metrics.classification import ClassPredictions
from mbtool.metrics.intervals import mean_interval

WAYS, STRANGERS, MOST_SHOTS, QUERIES = 8, 2, 15, 5
MOST_CLASSES = 100
SETTINGS = {"centroid": [5, 7, 10, 14, 20, 28, 40], "logistic": [10, 30, 100, 300, 1000]}


class Task(NamedTuple):
    classifier: Classifier
    queries: list[np.ndarray]  # class by class, the strangers last


def tasks(model: Model, name: str, episodes: int, images: int) -> Iterator[Task]:
    data, split = name.split(":")
    store, rng = prepared(model.workspace, data).store, np.random.RandomState(0)
    classes = store.classes_in(split)
    classes = classes[:: -(-len(classes) // MOST_CLASSES)]
    each = max(images // len(classes), MOST_SHOTS + QUERIES)
    pools = [store.read(one.start + np.arange(min(each, one.count))) for one in classes]
    ways = min(WAYS, len(pools) - STRANGERS)
    for _ in range(episodes):
        drawn = [
            rng.permutation(pools[at]) for at in rng.permutation(len(pools))[: ways + STRANGERS]
        ]
        support = {
            str(label): pool[QUERIES : QUERIES + rng.randint(1, MOST_SHOTS + 1)]
            for label, pool in enumerate(drawn[:ways])
        }
        yield Task(model.adapt(support), [image for pool in drawn for image in pool[:QUERIES]])


def baselines(task: Task, settings: dict[str, list[int]]) -> Iterator[tuple[str, np.ndarray]]:
    """On unit features, centred on the mean of the class means, which helps both."""
    embedder, examples = (
        task.classifier.predictor.embedder,
        task.classifier.predictor.training.examples,
    )
    labels, ways = examples.numbers, len(examples.classes)
    known = embedder.encoder_features(examples.pool)[examples.taught]
    members = task.queries[: ways * QUERIES]
    asked = np.stack([each.features for each in task.classifier.predict(members, features=True)])
    centre = np.mean([known[labels == label].mean(0) for label in range(ways)], axis=0)
    known, asked = normalize(known - centre), normalize(asked - centre)
    centroids = normalize([known[labels == label].mean(0) for label in range(ways)])
    for scale in settings["centroid"]:
        yield f"centroid {scale}", log_softmax(scale * asked @ centroids.T, axis=1)
    basis = np.linalg.qr(known.T)[0]  # the solution lies in the support's span
    for c in settings["logistic"]:
        fitted = LogisticRegression(C=c, class_weight="balanced", max_iter=500).fit(
            known @ basis, labels
        )
        yield f"logistic {c}", fitted.predict_log_proba(asked @ basis)


def measure(drawn: Iterator[Task], settings: dict[str, list[int]]) -> dict[str, Any]:
    logs, columns = defaultdict(list), defaultdict(list)
    for task in drawn:
        answers, ways = list(task.classifier.predict(task.queries)), len(task.classifier.classes)
        members, truth = answers[: ways * QUERIES], np.arange(ways).repeat(QUERIES)
        logs["predict"].append(np.log([list(each.probabilities.values()) for each in members]))
        for name, log_probabilities in baselines(task, settings):
            logs[name].append(log_probabilities)
        for each, label in zip(members, map(str, truth), strict=True):
            columns["coverage"].append(label in each.set)
            columns["set_size"].append(len(each.set))
            if task.classifier.report.classes[label].count <= 3:
                columns["coverage_of_small_classes"].append(label in each.set)
        columns["stranger"] += [index >= len(members) for index in range(len(answers))]
        columns["unknown"] += [each.unknown for each in answers]
        columns["top_probability"] += [-each.confidence for each in answers]
    labels = np.tile(truth, (len(logs["predict"]), 1))
    scored = {name: ClassPredictions(np.array(each), labels) for name, each in logs.items()}
    stranger, ours = columns.pop("stranger"), scored["predict"].per_episode()["accuracy"]
    return {
        "ways": ways,
        "auroc": {
            key: roc_auc_score(stranger, columns.pop(key)) for key in ("unknown", "top_probability")
        },
        **{key: np.mean(values) for key, values in columns.items()},
        "heads": {
            name: {key: each.scores(15)[key] for key in ("accuracy", "nll", "ece")}
            | {"predict_ahead_by": mean_interval(ours - each.per_episode()["accuracy"])}
            for name, each in scored.items()
        },
    }


@click.command(help=__doc__)
@click.argument("run")
@click.argument("sets", nargs=-1)
@click.option("--fit", multiple=True, required=True)
@click.option("--episodes", default=100)
@click.option("--images", default=400, help="Drawn on per data set; but 20 a class at least.")
def main(run: str, sets: tuple[str, ...], fit: tuple[str, ...], episodes: int, images: int) -> None:
    model = load(run)
    fitted = {name: measure(tasks(model, name, episodes // 2, images), SETTINGS) for name in fit}

    def nll(head: str) -> float:
        return sum(each["heads"][head]["nll"] for each in fitted.values())

    best = {
        name: [min(values, key=lambda v: nll(f"{name} {v}"))] for name, values in SETTINGS.items()
    }
    scored = {name: measure(tasks(model, name, episodes, images), best) for name in sets}
    report = {"run": run, "episodes": episodes, "settings": best, "fit": fitted, "sets": scored}
    click.echo(json.dumps(report, indent=1))


if __name__ == "__main__":
    main()
