"""How long steps take on this machine, found by timing a few."""

import statistics
import time
from collections.abc import Callable, Iterable

from mbtool.data.dataset import Dataset
from mbtool.data.sampler import Stream
from mbtool.data.shards import read_episodes
from mbtool.episode import Episode
from mbtool.evaluation.predictor import Predictor
from mbtool.methods.tracing import seed_for
from mbtool.runs.checkpoints import untrained_method
from mbtool.runs.run import RunSettings
from mbtool.training.batches import read_batches
from mbtool.training.step import PhaseStep

CALLS = 35
UNTIMED_CALLS = 3  # tracing and cold caches


def steps_within(seconds: float, settings: RunSettings, dataset: Dataset) -> int:
    method, training = untrained_method(settings), settings.recipe.training
    phases = method.phases()
    per_step = sum(
        phase.share * seconds_per_step(PhaseStep(phase, method.inputs), settings, dataset)
        for phase in phases
    )
    answer = Predictor(method, training.validation_samples).answer
    stream = Stream("val", settings.episodes, seed=0)
    episodes = read_episodes(dataset, stream, settings.inputs, 0, CALLS)
    per_answer = _mean_seconds(lambda episode: answer(episode, seed_for(0, 0)), episodes)
    answers = len(phases) * training.validations_per_phase * training.validation_episodes
    return max(1, round((seconds - answers * per_answer) / per_step))


def seconds_per_step(step: PhaseStep, settings: RunSettings, dataset: Dataset) -> float:
    """The steps are undone afterwards."""
    variables = list(step.state.values())
    for group in step.phase.groups.values():
        variables += group.variables.values()
    before = [variable.numpy() for variable in variables]
    batches = read_batches(dataset, step.phase, settings, range(CALLS))
    seconds = _mean_seconds(lambda batch: step.run(batch, seed_for(0, 0), 0.0), batches)
    for variable, value in zip(variables, before, strict=True):
        variable.assign(value)
    return seconds


def _mean_seconds(call: Callable[[Episode], object], episodes: Iterable[Episode]) -> float:
    """Reading the episode included."""
    durations, last = [], time.perf_counter()
    for episode in episodes:
        call(episode)
        durations.append(time.perf_counter() - last)
        last += durations[-1]
    return statistics.fmean(durations[UNTIMED_CALLS:])
