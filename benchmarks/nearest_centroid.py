"""The accuracy of a nearest centroid on stored features, over the episodes that `eval` uses.

python benchmarks/nearest_centroid.py FEATURES --shots 1 --episodes 300
"""

import json
from dataclasses import replace

import click
import numpy as np

from mbtool.data.dataset import open_dataset
from mbtool.data.sampler import Stream, sample_episode
from mbtool.metrics.intervals import mean_interval
from mbtool.workspace import Workspace


@click.command(help=__doc__)
@click.argument("name")
@click.option("--split", default="test")
@click.option("--shots", default=1)
@click.option("--episodes", default=300)
def main(name: str, split: str, shots: int, episodes: int) -> None:
    dataset = open_dataset(Workspace.at(None), name)
    settings = replace(dataset.default_episodes(), shots=(shots, shots))
    classes, stream = dataset.store.classes_in(split), Stream(split, settings, seed=0)
    accuracies = []
    for index in range(episodes):
        episode = sample_episode(classes, stream, index)
        support, queries = (
            dataset.inputs(rows, dataset.input_format)
            for rows in (episode.support_indices, episode.query_indices)
        )
        centroids = support.reshape(settings.ways, shots, -1).mean(axis=1)
        nearest = np.linalg.norm(queries[:, None] - centroids, axis=-1).argmin(axis=1)
        accuracies.append(np.mean(nearest == episode.query_labels))
    accuracy = mean_interval(np.array(accuracies))
    setup = {"data": name, "split": split, "shots": shots, "episodes": episodes}
    click.echo(json.dumps(setup | {"accuracy": accuracy.mean, "accuracy_ci95": accuracy.ci95}))


if __name__ == "__main__":
    main()
