"""How long steps take on this machine, found by timing a few."""

import time
from collections.abc import Callable, Iterable

from mbtool.data.dataset import Dataset
from mbtool.data.sampler import Stream
from mbtool.data.shards import read_episodes
from mbtool.episode import Episode
from mbtool.evaluation.predictor import Predictor
from mbtool.methods.tracing import seed_for
from mbtool.runs.run import RunSettings
from mbtool.training.batches import read_batches
from mbtool.training.descent import Descent
from mbtool.training.step import PhaseStep

CALLS = 16


def steps_within(seconds: float, descent: Descent) -> int:
    method, phases, settings, dataset = (
        descent.method,
        descent.phases,
        descent.settings,
        descent.dataset,
    )
    training = settings.recipe.training
    per_step = sum(
        step.phase.share * seconds_per_step(step, settings, dataset) for step in descent.phase_steps
    )
    answer = Predictor(method, training.validation_samples).answer
    stream = Stream("val", settings.episodes, seed=0)
    per_answer = _mean_seconds(
        lambda episode: answer(episode, seed_for(0, 0)),
        lambda: read_episodes(dataset, stream, settings.inputs, 0, CALLS),
    )
    answers = len(phases) * training.validations_per_phase * training.validation_episodes
    return max(1, round((seconds - answers * per_answer) / per_step))


def seconds_per_step(step: PhaseStep, settings: RunSettings, dataset: Dataset) -> float:
    """The steps are undone afterwards."""
    variables = list(step.state.values())
    for group in step.phase.groups.values():
        variables += group.variables.values()
    before = [variable.numpy() for variable in variables]
    seconds = _mean_seconds(
        lambda batch: step.run(batch, seed_for(0, 0), 0.0),
        lambda: read_batches(dataset, step.phase, settings, range(CALLS)),
    )
    for variable, value in zip(variables, before, strict=True):
        variable.assign(value)
    return seconds


def _mean_seconds(
    call: Callable[[Episode], object], read: Callable[[], Iterable[Episode]]
) -> float:
    """Reading the episode included."""
    for episode in read():  # untimed: each new size of support set is slow once
        call(episode)
    finished_at = []
    for episode in read():
        call(episode)
        finished_at.append(time.perf_counter())
    return (finished_at[-1] - finished_at[0]) / (len(finished_at) - 1)
