"""How long steps take on this machine, found by timing a few."""

import statistics
import time
from collections.abc import Callable

from mbtool.data.dataset import Dataset
from mbtool.data.sampler import Stream
from mbtool.data.shards import read_episodes
from mbtool.episode import Episode, EpisodeSettings
from mbtool.evaluation.predictor import Predictor
from mbtool.methods.tracing import seed_for
from mbtool.runs.checkpoints import untrained_method
from mbtool.runs.run import RunSettings
from mbtool.training.step import PhaseStep

UNTIMED_CALLS = 3  # tracing and cold caches
TIMED_CALLS = 15


def steps_within(seconds: float, settings: RunSettings, dataset: Dataset) -> int:
    method, training = untrained_method(settings), settings.recipe.training
    phases = method.phases()
    per_step = sum(
        phase.share * seconds_per_step(PhaseStep(phase, method.inputs), settings, dataset)
        for phase in phases
    )
    answer = Predictor(method, samples=0).answer
    per_answer = _seconds_per_episode(
        lambda episode: answer(episode, seed_for(0, 0)), settings.episodes, settings, dataset
    )
    answers = len(phases) * training.validations_per_phase * training.validation_episodes
    return max(1, round((seconds - answers * per_answer) / per_step))


def seconds_per_step(step: PhaseStep, settings: RunSettings, dataset: Dataset) -> float:
    """The steps are undone afterwards."""
    variables = list(step.state.values())
    for group in step.phase.groups.values():
        variables += group.variables.values()
    before = [variable.numpy() for variable in variables]
    seconds = _seconds_per_episode(
        lambda episode: step.run(episode, seed_for(0, 0), 0.0),
        step.phase.episodes,
        settings,
        dataset,
    )
    for variable, value in zip(variables, before, strict=True):
        variable.assign(value)
    return seconds


def _seconds_per_episode(
    call: Callable[[Episode], object],
    shape: EpisodeSettings,
    settings: RunSettings,
    dataset: Dataset,
) -> float:
    """Reading the episode included."""
    stream = Stream("train", shape, settings.seed)
    durations, last = [], time.perf_counter()
    for episode in read_episodes(dataset, stream, settings.inputs, 0, UNTIMED_CALLS + TIMED_CALLS):
        call(episode)
        durations.append(time.perf_counter() - last)
        last += durations[-1]
    return statistics.fmean(durations[UNTIMED_CALLS:])
