"""One second-order step in mbtool, PyTorch and JAX, taking turns. Prints JSON.

python benchmarks/meta_gradient/race.py --peers .venv-peers/bin/python

Conv4-64 on a 10-way episode of 80 support and 50 query images, with five inner steps. Nothing is
timed until every meta-gradient has been found equal to ours.
"""

import json
import math
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import TextIO

import click
import numpy as np
from worker import BLOCKS, INNER_STEPS

SHOTS, QUERIES, SIDE, CHANNELS = (1, 3, 5, 6, 7, 9, 10, 11, 13, 15), 5, 28, 64
PEERS = {
    "torch": ["in_torch.py", "eager"],
    "torch.compile": ["in_torch.py", "compiled"],
    "jax.jit": ["in_jax.py"],
}
# mbtool sets these itself, so the peers get them too.
KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(1 << 28), "MALLOC_TRIM_THRESHOLD_": str(1 << 29)}
TOLERANCE = 0.02  # a rounding error can tip a ReLU or a maximum, and five steps spread that


class Racer:
    def __init__(self, python: str, script: list[str], case: Path, out: Path) -> None:
        command = [python, Path(__file__).with_name(script[0]), case, out, *script[1:]]
        self.process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | KEEP_MEMORY,
        )
        self.first_seconds = float(self.process.stdout.readline())
        self.gradients = dict(np.load(out))

    def ask(self, request: str) -> float:
        time.sleep(0.1)  # the last one's threads may still be spinning
        print(request, file=self.process.stdin, flush=True)
        return float(self.process.stdout.readline())


def write_case(path: Path, stride: int) -> None:
    rng, ways = np.random.RandomState(0), len(SHOTS)
    weights = {"head/kernel": 0.006 * rng.randn(4 * CHANNELS, ways), "head/bias": np.zeros(ways)}
    for name, width in zip(BLOCKS, (1, *[CHANNELS] * 3), strict=True):
        weights[f"{name}/kernel"] = rng.randn(3, 3, width, CHANNELS) / math.sqrt(9 * width)
        weights[f"{name}/scale"], weights[f"{name}/shift"] = np.ones(CHANNELS), np.zeros(CHANNELS)
    patterns, episode = rng.rand(ways, SIDE, SIDE, 1), []
    for counts in (SHOTS, QUERIES):
        labels = np.arange(ways, dtype=np.int32).repeat(counts)
        episode += [np.float32(patterns[labels] + rng.rand(len(labels), SIDE, SIDE, 1)) / 2, labels]
    np.savez(path, *episode, stride=stride, **{k: np.float32(v) for k, v in weights.items()})


def direct_flops(stride: int) -> float:
    """Of convolutions done directly. An inner step takes 3 of each, and its gradient 6 more."""
    flops, side, support, queries = 0, SIDE, sum(SHOTS), QUERIES * len(SHOTS)
    for width in (1, *[CHANNELS] * 3):
        inner, outer = (9, 3) if width > 1 else (4, 2)  # the images need no gradient
        passes = inner * INNER_STEPS * support + outer * (support + queries)
        flops += passes * 2 * math.ceil(side / stride) ** 2 * 9 * width * CHANNELS
        side = math.ceil(side / 2)
    return flops


def matmul_rate(size: int = 2048) -> float:
    matrix, seconds = np.ones((size, size), np.float32), []
    for _ in range(10):
        start = time.perf_counter()
        matrix @ matrix
        seconds.append(time.perf_counter() - start)
    return 2 * size**3 / min(seconds)


def race(python: str, stride: int, rounds: int, folder: Path) -> dict[str, dict[str, float]]:
    case, out = folder / "case.npz", folder / "gradients.npz"
    write_case(case, stride)
    racers = {"mbtool": Racer(sys.executable, ["in_mbtool.py"], case, out)}
    racers |= {name: Racer(python, script, case, out) for name, script in PEERS.items()}
    ours = racers["mbtool"].gradients
    flat = {
        name: np.concatenate([racers[name].gradients[k].ravel() for k in ours]) for name in racers
    }
    errors = {
        name: float(np.linalg.norm(each - flat["mbtool"]) / np.linalg.norm(each))
        for name, each in flat.items()
    }
    click.echo(f"Stride {stride}: the relative errors are {errors}.", err=True)
    if not max(errors.values()) < TOLERANCE:
        raise click.ClickException("The meta-gradients differ.")
    turns = [[racer.ask("step") for racer in racers.values()] for _ in range(rounds + 2)][2:]
    report = {}
    for (name, racer), seconds in zip(racers.items(), np.transpose(turns), strict=True):
        report[name] = {
            "milliseconds_quartiles": np.percentile(1000 * seconds, [25, 50, 75]).tolist(),
            "ratio_quartiles": np.percentile(
                seconds / np.array(turns)[:, 0], [25, 50, 75]
            ).tolist(),
            "direct_gigaflops": direct_flops(stride) / np.median(seconds) / 1e9,
            "first_step_seconds": racer.first_seconds,
            "peak_gigabytes": racer.ask("memory"),
            "gradient_error": errors[name],
        }
        racer.process.communicate()
    return report


@click.command(help=__doc__)
@click.option("--peers", required=True, help="The Python of the peers' environment.")
@click.option("--rounds", default=15)
@click.option("--out", type=click.File("w", lazy=True), default="-")
def main(peers: str, rounds: int, out: TextIO) -> None:
    with tempfile.TemporaryDirectory() as folder:
        report = {
            name: race(peers, stride, rounds, Path(folder))
            for name, stride in (("max-pooling", 1), ("stride 2", 2))
        }
    click.echo(json.dumps(report | {"matmul_gigaflops": matmul_rate() / 1e9}, indent=1), out)


if __name__ == "__main__":
    main()
