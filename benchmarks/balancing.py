"""Do gamma, omega and z each do their job in a trained TAML run? Prints JSON.

python benchmarks/balancing.py RUN omniglot:val glyphs:train --episodes 300
"""

import json
from collections.abc import Iterable
from typing import Any

import click
import numpy as np

from mbtool import runtime

runtime.configure()
runtime.load_tensorflow()

import tensorflow as tf

from mbtool.data.dataset import Dataset
from mbtool.data.prepare import prepared
from mbtool.data.sampler import Stream
from mbtool.data.shards import read_episodes
from mbtool.episode import Episode
from mbtool.experiments.balance_probe import BalanceProbe, means_of
from mbtool.methods.base.distortions import shift_task
from mbtool.methods.base.tracing import SEED_SPEC, episode_spec, seed_for
from mbtool.methods.taml.inference_network import Latents
from mbtool.methods.taml.method import draw
from mbtool.metrics.intervals import mean_interval
from mbtool.nets.randomness import Randomness
from mbtool.runs.run import Run, open_run, own_data
from mbtool.workspace import Workspace

SHOTS_SHOWN = (1, 2, 4, 8, 15)
TASKS_AVERAGED = 300
TASKS_PER_SHOT = 30


class Probe:
    def __init__(self, run: Run) -> None:
        self.balance = BalanceProbe(run)
        self.method = method = self.balance.method
        self.means = self._traced(lambda task, _seed: means_of(method.read_task(task.support)[2]))
        self.shifted = self._traced(
            lambda task, seed: shift_task(task, method.inputs, Randomness(seed))
        )

    def stream(self, split: str) -> Stream:
        return Stream(split, self.method.episodes, seed=0)

    def episodes(self, dataset: Dataset, split: str, count: int) -> Iterable[Episode]:
        return read_episodes(dataset, self.stream(split), self.method.inputs, 0, count)

    def training_average(self, dataset: Dataset, shifted: bool) -> Latents:
        means = []
        for index, episode in enumerate(self.episodes(dataset, "train", TASKS_AVERAGED)):
            seed = seed_for(0, index)
            means.append(self.means(self.shifted(episode, seed) if shifted else episode, seed))
        gamma, omega, z = (np.mean(each, axis=0) for each in zip(*means, strict=True))
        return Latents(gamma, omega.mean(), z)

    def nll_changes(
        self, episodes: Iterable[Episode], averages: dict[str, Latents]
    ) -> dict[str, Any]:
        """The naive NLL, and how much each variant adds to it, paired: mean and half-width."""
        method = self.method

        def nlls(episode: Episode, seed: tf.Tensor) -> dict[str, tf.Tensor]:
            weights, task, beliefs = method.read_task(episode.support)
            means = draw(beliefs, seed, samples=0)
            variants = {"naive": means, "mc": draw(beliefs, seed, samples=10)}
            for origin, average in averages.items():
                for name in Latents._fields:
                    fixed = tf.zeros_like(getattr(means, name)) + getattr(average, name)
                    variants[f"{name} of {origin} tasks"] = means._replace(**{name: fixed})
            return {
                name: method.query_nll(method.posterior(weights, task, draws), episode.query)
                for name, draws in variants.items()
            }

        score = self._traced(nlls)
        rows = [score(episode, seed_for(0, index)) for index, episode in enumerate(episodes)]
        columns = {name: np.array([row[name] for row in rows]) for name in rows[0]}
        naive = columns.pop("naive")
        changes = {name: mean_interval(column - naive) for name, column in columns.items()}
        return {"naive_nll": float(naive.mean()), "nll_change": changes}

    def decay_by_shots(self, dataset: Dataset, split: str) -> dict[int, float]:
        decays = self.balance.step_decays(dataset, self.stream(split), SHOTS_SHOWN, TASKS_PER_SHOT)
        return dict(zip(SHOTS_SHOWN, decays.mean(axis=1).tolist(), strict=True))

    def weight_by_class_size(self, dataset: Dataset, split: str) -> dict[int, float]:
        episodes = list(self.episodes(dataset, split, 100))
        sizes = np.concatenate([np.bincount(episode.support.targets) for episode in episodes])
        weights = self.balance(dataset, self.stream(split), len(episodes))["class_weights"].ravel()
        return {size: float(weights[sizes == size].mean()) for size in SHOTS_SHOWN if size in sizes}

    def _traced(self, function: Any) -> Any:
        signature = [episode_spec(self.method.inputs), SEED_SPEC]
        return tf.function(function, input_signature=signature, autograph=False)


@click.command(help=__doc__)
@click.argument("run_name")
@click.argument("targets", nargs=-1, metavar="DATA:SPLIT...")
@click.option("--episodes", default=1000)
def main(run_name: str, targets: tuple[str, ...], episodes: int) -> None:
    workspace = Workspace.at(None)
    run = open_run(workspace, run_name)
    probe, training_data = Probe(run), own_data(workspace, run)
    averages = {
        "shifted": probe.training_average(training_data, shifted=True),
        "plain": probe.training_average(training_data, shifted=False),
    }
    report = {}
    for target in targets:
        name, split = target.split(":")
        dataset = prepared(workspace, name)
        report[target] = {
            **probe.nll_changes(probe.episodes(dataset, split, episodes), averages),
            "decay_by_shots": probe.decay_by_shots(dataset, split),
            "weight_by_class_size": probe.weight_by_class_size(dataset, split),
        }
    click.echo(json.dumps({"run": run.name, "episodes": episodes, "data": report}, indent=2))


if __name__ == "__main__":
    main()
