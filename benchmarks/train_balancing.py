"""Meta-train the network that balances the classes for a folder.

    python benchmarks/train_balancing.py FOLDER

FOLDER is as for photos.py. Each domain is answered by the head that was trained without it, as a
user's images are. It writes the network that mbtool ships, and into held_out/ one without each
domain, for the other benchmarks. That takes about 10 minutes.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np
from domains import (
    NAMES,
    Domain,
    balancing_file,
    folder_argument,
    held_out_model,
    in_parallel,
    shares_of,
)

from mbtool.head.unlabelled import FEWEST_IMAGES, SelfTraining
from mbtool.heuristics import balancing
from mbtool.inference import FittedClassifier
from mbtool.inference.training_set import MOST_UNLABELLED
from mbtool.process import runtime

# How the examples come about, and how often: as a few or as more of each class, by drawing from the
# folder, or by asking for its doubtful images.
SOURCES = {"few": 0.5, "more": 0.2, "drawn": 0.15, "asked": 0.15}
LOSS_WEIGHTS = {"even": 0.6, "uneven": 3.0, "dull": 0.6}  # uneven folders are the hardest to win
MERGED, WITHOUT_SECOND_OPINION = 0.2, 0.1  # shares of the tasks
SPARED = 12  # images of each class, which never become examples
WAYS, QUERIES, WIDTH = 10, 96, 24
STEPS, BATCH, RATE, DECAY = 2000, 128, 0.01, 1e-3


class Episode(NamedTuple):
    """Padded to `WAYS` classes."""

    clues: np.ndarray
    is_class: np.ndarray
    first: np.ndarray  # the queries' logits
    second: np.ndarray
    truths: np.ndarray
    weight: np.ndarray


def relabelled(domain: Domain, rng: np.random.Generator) -> np.ndarray:
    """Some of its classes, or all of them merged into fewer. The other images get -1."""
    ways = domain.ways if rng.random() < 0.6 else rng.integers(2, domain.ways + 1)
    labels = rng.permutation(domain.ways)[domain.labels]
    return labels % ways if rng.random() < MERGED else np.where(labels < ways, labels, -1)


def taught(
    domain: Domain, labels: np.ndarray, source: str, shares: np.ndarray, rng: np.random.Generator
) -> FittedClassifier:
    ways = len(shares)
    spare = [rng.permutation(np.flatnonzero(labels == c))[SPARED:] for c in range(ways)]
    shots = rng.integers(1, {"few": 6, "more": 16, "drawn": 2, "asked": 4}[source], ways)
    drawn = np.zeros(ways, int)
    if source in ("drawn", "asked"):
        most = (12 if source == "drawn" else 2) * ways
        drawn = rng.multinomial(rng.integers(ways, most + 1), shares)
        shots = np.maximum(shots - drawn, 0)
    rows = np.concatenate([each[:n] for each, n in zip(spare, shots + drawn, strict=True)])
    for _ in range(2 * (source == "asked")):
        rest = np.setdiff1d(np.concatenate(spare), rows)
        answers = domain.answers(domain.fitted(rows, labels), rest)
        second, first = np.sort(answers.probabilities).T[-2:]
        odds = shares[labels[rest]] * (1.001 - first + second) ** 3
        asked = np.argsort(rng.exponential(size=len(rest)) / odds)[
            : rng.integers(ways, 3 * ways + 4)
        ]
        rows = np.concatenate([rows, rest[asked[: len(rest) // 2]]])
    on_record = {row for each, n in zip(spare, drawn, strict=True) for row in each[:n]}
    weights = dict.fromkeys(on_record, 1.0) if rng.random() < 0.6 else {}
    return domain.fitted(rows, labels, weights=weights)


def episode_of(
    domain: Domain,
    classifier: FittedClassifier,
    rest: list[np.ndarray],
    kind: str,
    shares: np.ndarray,
    rng: np.random.Generator,
) -> Episode | None:
    """Images repeat where a class has too few, so that a folder's size does not betray its kind."""
    size = min(int(np.exp(rng.uniform(np.log(12), np.log(900)))), MOST_UNLABELLED)
    counts = np.ceil(shares * size) if rng.random() < 0.6 else rng.multinomial(size, shares)
    by_class = [np.resize(rng.permutation(x), int(n)) for x, n in zip(rest, counts, strict=True)]
    distinct, folder = np.unique(np.concatenate(by_class), return_inverse=True)
    opinions = SelfTraining(classifier.tested, domain.pool.features[distinct])
    if opinions.belongs.sum() < FEWEST_IMAGES:
        return None
    if rng.random() < WITHOUT_SECOND_OPINION:
        opinions.second = opinions.first
    asked, lacking = np.resize(rng.permutation(len(folder)), QUERIES), (0, WAYS - len(shares))
    return Episode(
        np.pad(opinions.clues(folder, classifier.drawn), [lacking, (0, 0)]),
        np.pad(np.ones((len(shares), 1), np.float32), [lacking, (0, 0)]),
        *(
            np.pad(x.of_folder[folder[asked]], [(0, 0), lacking])
            for x in (opinions.first, opinions.second)
        ),
        truths=np.arange(len(shares)).repeat(counts.astype(int))[asked],
        weight=np.float32(LOSS_WEIGHTS[kind]),
    )


def episodes_of(domain: Domain, tasks: int) -> Iterator[Episode | None]:
    """Examples that came from a folder are tried only on folders of the same shares."""
    for rng in (np.random.default_rng([1, task]) for task in range(tasks)):
        labels = relabelled(domain, rng)
        source, ways = rng.choice(list(SOURCES), p=list(SOURCES.values())), labels.max() + 1
        kinds = ["even", "uneven", "uneven", "dull"]
        folders = [(x, shares_of(x, ways, rng, top=rng.uniform(0.7, 0.95))) for x in kinds]
        if source in ("drawn", "asked"):
            folders = [folders[rng.integers(len(kinds))]] * 3
        classifier = taught(domain, labels, source, folders[0][1], rng)
        examples = [int(each.path) for each in classifier.training.examples.pool.images]
        rest = [np.setdiff1d(np.flatnonzero(labels == c), examples) for c in range(ways)]
        yield from (episode_of(domain, classifier, rest, *each, rng) for each in folders)


def episodes_in(folder: Path, tasks: int, name: str) -> list[Episode]:
    domain = Domain.in_folder(held_out_model(name), folder / name)
    return [each for each in episodes_of(domain, tasks) if each]


def fitted(episodes: list[Episode]) -> dict[str, np.ndarray]:
    import keras
    import tensorflow as tf

    data, rng = Episode(*map(np.stack, zip(*episodes, strict=True))), np.random.default_rng(0)
    shapes = {f"{name}/kernel": (WIDTH, WIDTH) for name in ("mean", "most", "hidden")}
    shapes |= {"own/kernel": (data.clues.shape[2], WIDTH), "out/kernel": (WIDTH, 3)}
    first = {name: rng.normal(0, 0.5 / shape[0] ** 0.5, shape) for name, shape in shapes.items()}
    first |= {f"{name}/bias": np.zeros(WIDTH) for name in ("own", "hidden")}
    weights = {name: tf.Variable(each, dtype=tf.float32) for name, each in first.items()}
    optimiser = keras.optimizers.Adam(keras.optimizers.schedules.CosineDecay(RATE, STEPS))

    @tf.function
    def step(batch: Episode) -> None:
        with tf.GradientTape() as tape:
            balance = balancing.balance_from(weights, batch.clues, batch.is_class, keras.ops)
            logits = balancing.blended(batch.first, batch.second, balance)
            logits += 99 * (tf.linalg.matrix_transpose(batch.is_class) - 1)
            nll = tf.nn.sparse_softmax_cross_entropy_with_logits(batch.truths, logits)
            size = sum(tf.reduce_sum(each * each) for each in weights.values())
            loss = tf.reduce_mean(batch.weight[:, None] * nll) + DECAY * size
        optimiser.apply(tape.gradient(loss, [*weights.values()]), [*weights.values()])

    for rows in rng.integers(len(episodes), size=(STEPS, BATCH)):
        step(Episode(*(each[rows] for each in data)))
    return {name: each.numpy() for name, each in weights.items()}


@click.command(help=__doc__)
@folder_argument
@click.option("--tasks", default=500, help="Support sets of each domain.")
def main(folder: Path, tasks: int) -> None:
    runtime.take_over_process()
    episodes = dict(
        zip(NAMES, in_parallel(partial(episodes_in, folder, tasks), NAMES), strict=True)
    )
    runtime.load_tensorflow()
    for held_out in (None, *NAMES):
        weights = fitted([x for name in NAMES if name != held_out for x in episodes[name]])
        path = balancing_file(held_out) if held_out else balancing.WEIGHTS_FILE
        np.savez_compressed(path, **weights)


if __name__ == "__main__":
    main()
