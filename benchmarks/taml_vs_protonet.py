"""TAML against ProtoNet in the same training time, paired, for three seeds. Prints JSON.

Run it again to continue: finished runs and their predictions are reused.
"""

import json
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click
import h5py
import numpy as np
from scipy.special import log_softmax

from mbtool.metrics.classification import ClassPredictions
from mbtool.metrics.intervals import mean_interval

SEEDS = (1, 2, 3)
# A short run leaves ProtoNet few steps to learn its temperature, so it alone is given the best.
TEMPERATURES = {"taml": [1.0], "protonet": np.geomspace(0.5, 4, 60).tolist()}
# Both keep the network as the warm start leaves it.
HEAD_ALONE = ["--set=training.frozen_blocks=5", "--set=training.optimiser.learning_rate=3e-3"]


def mbtool(*arguments: object) -> Any:
    command = [sys.executable, "-m", "mbtool", *map(str, arguments), "--json"]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def train_and_score(method: str, seed: int, time: str, scoring: list[object]) -> Path:
    name = f"{method}-{time}-seed{seed}"
    validate_once = ("--set", "training.validations_per_phase=1")
    budget = ("--data", "omniglot", "--time", time, "--seed", seed, *validate_once)
    run = mbtool("train", method, "--name", name, *budget, *HEAD_ALONE, "--resume")
    mbtool("eval", name, "--approx", "mc", *scoring)
    return Path(run["path"])


def per_episode(run: Path, data: str, temperatures: Iterable[float]) -> dict[str, np.ndarray]:
    """`tempered_nll` takes the temperature that does best on these very episodes."""
    newest = max(run.glob(f"predictions/{data}-*.h5"), key=lambda path: path.stat().st_mtime)
    with h5py.File(newest) as file:
        logits, labels = file["log_probabilities"][:], file["labels"][:]
    tempered = (
        ClassPredictions(log_softmax(logits / each, axis=-1), labels).per_episode()["nll"]
        for each in temperatures
    )
    scores = ClassPredictions(logits, labels).per_episode()
    return scores | {"tempered_nll": min(tempered, key=np.mean)}


@click.command(help=__doc__)
@click.option("--time", default="90s")
@click.option("--episodes", default=300)
@click.option("--ood", multiple=True, default=["glyphs"])
def main(time: str, episodes: int, ood: tuple[str, ...]) -> None:
    scoring = ["--split", "val", "--episodes", episodes, *(f"--ood={name}" for name in ood)]
    report = []
    for seed in SEEDS:
        runs = {name: train_and_score(name, seed, time, scoring) for name in ("taml", "protonet")}
        logs = {name: json.loads((run / "log.json").read_text()) for name, run in runs.items()}
        row: dict[str, Any] = {"seed": seed}
        row |= {key: {name: log[key] for name, log in logs.items()} for key in ("step", "seconds")}
        for data in ("omniglot", *ood):
            taml, protonet = (per_episode(runs[name], data, TEMPERATURES[name]) for name in runs)
            row[data] = {
                score: {
                    "protonet": float(protonet[score].mean()),
                    "taml_minus_protonet": mean_interval(taml[score] - protonet[score]),
                }
                for score in taml
            }
        report.append(row)
    click.echo(json.dumps({"time": time, "episodes": episodes, "seeds": report}, indent=2))


if __name__ == "__main__":
    main()
