"""What training and evaluation cost on Omniglot, and how that grows. Prints JSON.

python benchmarks/throughput.py [steps] [evaluation] [waiting] [scaling] [time-to-accuracy]
"""

import json
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TextIO

import click
import numpy as np
from costs import cost
from PIL import Image

from mbtool.process import runtime

runtime.configure()
runtime.load_tensorflow()

from mbtool.data.prepare import prepared
from mbtool.data.sampler import Stream
from mbtool.data.shards import read_episodes
from mbtool.evaluation.predictor import Predictor
from mbtool.methods.base.tracing import seed_for
from mbtool.runs.run import open_run
from mbtool.training.batches import read_batches
from mbtool.training.descent import Descent
from mbtool.training.distributed.replicas import Replicas
from mbtool.training.launch import TrainOptions, resolve
from mbtool.workspace import Workspace

WORKSPACE, SEED = Workspace.at(None), seed_for(0, 0)
TRAIN = ["-m", "mbtool", "train", "taml", "--quiet", "--force", "--name", "benchmark"]
# How many steps or episodes each case times.
PAPER_STEPS, TUNED_STEPS, EPISODES, WAITED_STEPS = 17, 100, 100, 300
SMALL_STEPS, SMALL_EPISODES, SMALL_FOLDER, SCALES = 100, 200, 2000, (1, 10)
SHORT_RUN, VALIDATION_EPISODES = 700, 300


def descent(method: str, data: str = "omniglot", **options: Any) -> Descent:
    dataset = prepared(WORKSPACE, data)
    return Descent(resolve(TrainOptions(method, **options), dataset), dataset, Replicas())


def in_turns(calls: dict[str, Callable[[Any], object]], episodes: list) -> dict[str, Any]:
    """Each call's median milliseconds, and the quartiles of the first's time over the second's."""

    def timed(call: Callable[[Any], object], episode: Any) -> float:
        start = time.perf_counter()
        call(episode)
        return time.perf_counter() - start

    seconds = np.array([[timed(call, each) for call in calls.values()] for each in episodes])[2:]
    return {
        "milliseconds": dict(zip(calls, 1000 * np.median(seconds, axis=0), strict=True)),
        "ratio_quartiles": np.percentile(seconds[:, 0] / seconds[:, 1], [25, 50, 75]).tolist(),
    }


def steps() -> object:
    """TAML's meta-training step against MAML's, with the same blocks frozen."""
    report = {}
    for preset, frozen, count in (("paper", 0, PAPER_STEPS), ("tuned", 5, TUNED_STEPS)):
        overrides = {"training.frozen_blocks": frozen}
        both = {
            name: descent(name, preset=preset, overrides=overrides) for name in ("taml", "maml")
        }
        first = both["taml"]
        episodes = list(read_batches(first.dataset, first.phases[-1], first.settings, range(count)))
        calls = {
            name: lambda episode, step=each.phase_steps[-1]: step.run(episode, SEED, 0.5)
            for name, each in both.items()
        }
        report[preset] = in_turns(calls, episodes)
    return report


def evaluation() -> object:
    """An episode under MC with 10 samples, against naive."""
    report = {}
    for name in ("taml", "simba"):
        built = descent(name)
        stream = Stream("val", built.settings.episodes, seed=0)
        episodes = list(read_episodes(built.dataset, stream, built.method.inputs, 0, EPISODES))
        answers = {"mc": Predictor(built.method, 10), "naive": Predictor(built.method, 0)}
        calls = {key: lambda e, by=each: by.answer(e, SEED) for key, each in answers.items()}
        report[name] = in_turns(calls, episodes)
    return report


def waiting() -> object:
    """The share of each phase spent waiting for input, on episodes that have no shards yet."""
    report = {}
    for name, data in (("taml", "omniglot"), ("simba", "sine_line")):
        built = descent(name, data, seed=int(time.time()))
        for step in built.phase_steps:
            waits, works, done = [], [], time.perf_counter()
            for episode in read_batches(
                built.dataset, step.phase, built.settings, range(WAITED_STEPS)
            ):
                ready = time.perf_counter()
                step.run(episode, SEED, 0.5)
                waits.append(ready - done)
                works.append((done := time.perf_counter()) - ready)
            report[f"{name} {step.phase.name}"] = sum(waits[1:]) / sum(waits[1:] + works[1:])
    return report


def scaling() -> object:
    """Whole commands, at one size and at ten times that."""
    rng, report = np.random.RandomState(0), {"steps": {}, "episodes": {}, "images": {}}
    for times in SCALES:
        count, episodes, images = (times * x for x in (SMALL_STEPS, SMALL_EPISODES, SMALL_FOLDER))
        report["steps"][count] = cost(*TRAIN, "--data", "omniglot", "--steps", count)
        scoring = ["--split", "val", "--approx", "mc", "--episodes", episodes, "--quiet"]
        report["episodes"][episodes] = cost("-m", "mbtool", "eval", "benchmark", *scoring)
        with tempfile.TemporaryDirectory() as scratch:
            for number in range(images):
                (folder := Path(scratch, "images", str(number % 40))).mkdir(
                    parents=True, exist_ok=True
                )
                Image.fromarray(rng.randint(0, 256, (84, 84, 3), np.uint8)).save(
                    folder / f"{number}.bmp"
                )
            elsewhere = ["--workspace", Path(scratch, "work"), "--quiet"]
            report["images"][images] = cost("-m", "mbtool", "prepare", folder.parent, *elsewhere)
    return report


def time_to_accuracy() -> object:
    """Validation accuracy of a short run of `train taml`, by seconds of training."""
    changes = [
        f"training.validation_episodes={VALIDATION_EPISODES}",
        "training.validations_per_phase=1",
    ]
    flags = [
        "--steps",
        SHORT_RUN,
        "--seed",
        int(time.time()),
        *(f"--set={each}" for each in changes),
    ]
    whole = cost(*TRAIN, "--data", "omniglot", *flags)
    validations = open_run(WORKSPACE, "benchmark").history().validations
    return whole | {
        "validations": [(each.step, each.seconds, each.accuracy) for each in validations]
    }


CASES = {
    case.__name__.replace("_", "-"): case
    for case in (steps, evaluation, waiting, scaling, time_to_accuracy)
}


@click.command(help=__doc__)
@click.argument("cases", nargs=-1, type=click.Choice(list(CASES)))
@click.option("--out", type=click.File("w", lazy=True), default="-")
def main(cases: tuple[str, ...], out: TextIO) -> None:
    report = {}
    for name in cases or CASES:
        report[name] = CASES[name]()
        click.echo(f"{name}: {report[name]}", err=True)
    click.echo(json.dumps(report, indent=1), out)


if __name__ == "__main__":
    main()
