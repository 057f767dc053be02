"""Does a `paper` preset lower its loss on one fixed episode, and at what cost? Prints JSON.

python benchmarks/paper_presets.py simba sine_line --steps 10
"""

import json
import resource
import statistics
import time

import click

from mbtool import runtime

runtime.configure()
runtime.load_tensorflow()

from mbtool.data.dataset import open_dataset
from mbtool.methods.tracing import seed_for
from mbtool.runs.checkpoints import untrained_method
from mbtool.training.batches import read_batches
from mbtool.training.launch import TrainOptions, resolve
from mbtool.training.step import PhaseStep
from mbtool.workspace import Workspace


@click.command(help=__doc__)
@click.argument("method")
@click.argument("data")
@click.option("--steps", default=10)
def main(method: str, data: str, steps: int) -> None:
    dataset = open_dataset(Workspace.at(None), data)
    shots = {} if dataset.input_format.kind == "points" else {"shots": (1, 1)}
    one_task = {"training.tasks_per_step": 1}
    options = TrainOptions(method, preset="paper", overrides=one_task, episode_changes=shots)
    settings = resolve(options, dataset)
    built = untrained_method(settings)
    step = PhaseStep(built, built.phases()[-1])
    batch = next(read_batches(dataset, step.phase, settings, range(1)))
    losses, seconds = [], []
    for _ in range(steps):
        start = time.perf_counter()
        losses.append(float(step.run(batch, seed_for(0, 0), 0.0)[0]["loss"]))
        seconds.append(time.perf_counter() - start)
    report = {
        "method": method,
        "data": data,
        "episodes": str(settings.episodes),
        "weights": sum(each.numpy().size for each in built.variables.by_name.values()),
        "losses": losses,
        "first_step_seconds": seconds[0],
        "step_seconds": statistics.median(seconds[1:]),
        "peak_gigabytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20,
    }
    click.echo(json.dumps(report))


if __name__ == "__main__":
    main()
