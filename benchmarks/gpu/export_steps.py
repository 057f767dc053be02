"""Write the training steps as StableHLO, each with its inputs and its results on this CPU.

    python benchmarks/gpu/export_steps.py FOLDER [--tasks 16]

`check_steps.py` then runs them on a GPU, with jaxlib alone.
"""

from pathlib import Path

import click

from mbtool.process import runtime

runtime.configure()
runtime.load_tensorflow()

import numpy as np
import tensorflow as tf

from mbtool.episode import Episode, EpisodeSettings, Examples, InputFormat, Scales
from mbtool.methods import build_method, preset_for
from mbtool.methods.base.contract import Method, Phase
from mbtool.training.gradients import MetaGradient
from mbtool.training.padding import padded

DRAWINGS = InputFormat(28, 1, drawings=True), EpisodeSettings(10, (1, 15), 5)
POINTS = InputFormat(1, 1, False, "points", Scales((0, 0), (3, 4))), EpisodeSettings(1, (5, 5), 15)
STEPS = {
    "taml-tuned": ("taml", "tuned", *DRAWINGS),
    "taml-paper": ("taml", "paper", *DRAWINGS),
    "maml-paper": ("maml", "paper", *DRAWINGS),
    "simba-tuned": ("simba", "tuned", *DRAWINGS),
    "simba-regression": ("simba", "tuned", *POINTS),
}


def made_up_tasks(inputs: InputFormat, episodes: EpisodeSettings, tasks: int) -> Episode:
    rng = np.random.default_rng(0)
    patterns = rng.random((tasks, episodes.ways, *inputs.example_shape), "f4")

    def examples(counts: np.ndarray) -> Examples:
        labels = np.arange(episodes.ways, dtype="i4").repeat(counts)
        noise = rng.random((tasks, len(labels), *inputs.example_shape), "f4")
        if inputs.is_regression:
            return Examples(10 * noise - 5, 3 * np.sin(10 * noise[:, :, 0]))
        return Examples((patterns[:, labels] + noise) / 2, np.tile(labels, (tasks, 1)))

    shots = rng.integers(episodes.shots[0], episodes.shots[1] + 1, episodes.ways)
    episode = Episode(examples(shots), examples(np.full(episodes.ways, episodes.queries)))
    return episode if inputs.is_regression else padded(episode, episodes)


def export(method: Method, phase: Phase, tasks: int, stem: Path) -> None:
    gradient, seeds = MetaGradient(method, phase), np.arange(2 * tasks).reshape(tasks, 2)
    nest = (
        method.variables.read(),
        made_up_tasks(method.inputs, phase.episodes, tasks),
        seeds,
        0.5,
    )
    arguments = [tf.constant(each) for each in tf.nest.flatten(nest)]

    @tf.function(jit_compile=True, autograph=False)
    def step(flat: list[tf.Tensor]) -> tf.Tensor:
        outcome = gradient.with_fixed_shapes(*tf.nest.pack_sequence_as(nest, flat))
        return tf.concat([tf.reshape(each, [-1]) for each in tf.nest.flatten(outcome)], 0)

    program = step.experimental_get_compiler_ir(arguments)(stage="stablehlo")
    stem.with_suffix(".mlir").write_text(program)
    np.savez_compressed(stem.with_suffix(".npz"), *arguments, expected=step(arguments))


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--only", multiple=True, type=click.Choice(list(STEPS)))
@click.option("--tasks", default=1, help="In each step.")
def main(folder: Path, only: tuple[str, ...], tasks: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name in only or STEPS:
        method_name, preset, inputs, episodes = STEPS[name]
        with tf.device("CPU"):
            recipe = preset_for(method_name, preset, inputs.domain)
            method = build_method(method_name, recipe, inputs, episodes, seed=0)
            for phase in method.phases():
                export(method, phase, tasks, stem := folder / f"{name}-{phase.name}")
                click.echo(stem)


if __name__ == "__main__":
    main()
