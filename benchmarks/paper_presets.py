"""What a step of SImBa's `paper` preset costs, on one made-up task a step. Prints JSON.

python benchmarks/paper_presets.py points --steps 10
"""

import json
import resource
import statistics
import time

import click

from mbtool.process import runtime

runtime.configure()
runtime.load_tensorflow()

import numpy as np

from mbtool.episode import Episode, EpisodeSettings, Examples, InputFormat
from mbtool.methods import build_method, preset_for
from mbtool.methods.base.tracing import seed_for
from mbtool.settings.overrides import override
from mbtool.training.step import PhaseStep

ONE_SHOT = EpisodeSettings(ways=5, shots=(1, 1), queries=15)
SHAPES = {
    "points": (InputFormat(1, 1, False, "points"), EpisodeSettings(1, (5, 5), 15)),
    "features": (InputFormat(1, 768, False, "features"), ONE_SHOT),
    "photos": (InputFormat(84, 3, False), ONE_SHOT),
}


@click.command(help=__doc__)
@click.argument("domain", type=click.Choice(list(SHAPES)))
@click.option("--steps", default=10)
def main(domain: str, steps: int) -> None:
    (inputs, episodes), rng = SHAPES[domain], np.random.default_rng(0)
    recipe = override(preset_for("simba", "paper", inputs.domain), {"training.tasks_per_step": 1})
    method = build_method("simba", recipe, inputs, episodes, seed=0)
    step = PhaseStep(method, method.phases()[-1])

    def examples(count: int) -> Examples:
        labels = np.arange(episodes.ways).repeat(count)
        values = rng.random((len(labels), *inputs.example_shape))
        return Examples(values, np.sin(3 * values.ravel()) if domain == "points" else labels)

    task = Episode(examples(episodes.shots[0]), examples(episodes.queries))
    losses, seconds = [], []
    for _ in range(steps):
        start = time.perf_counter()
        losses.append(float(step.run(task, seed_for(0, 0), 0.0)[0]["loss"]))
        seconds.append(time.perf_counter() - start)
    report = {
        "domain": domain,
        "weights": sum(each.numpy().size for each in method.variables.by_name.values()),
        "losses": losses,
        "first_step_seconds": seconds[0],
        "step_seconds": statistics.median(seconds[1:]),
        "peak_gigabytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20,
    }
    click.echo(json.dumps(report))


if __name__ == "__main__":
    main()
