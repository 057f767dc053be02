"""How long steps take on this machine, found by timing a few."""

import logging
import math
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

log = logging.getLogger(__name__)

CALLS = 16
TIMED_SHARE, MOST_TIMED_SECONDS = 0.01, 10


def steps_within(seconds: float, descent: Descent) -> int:
    """A warm start of a fixed number of steps comes on top of the time."""
    method, phases = descent.method, descent.phases
    settings, dataset = descent.settings, descent.dataset
    training, warm_start = settings.recipe.training, settings.recipe.warm_start
    free_steps = warm_start.steps if warm_start else 0
    timed = min(TIMED_SHARE * seconds, MOST_TIMED_SECONDS)
    paces = [_steady_pace(s, descent, timed) for s in descent.phase_steps[bool(free_steps) :]]
    if free_steps:  # count them as meta-training steps, and add the time for those
        paces, seconds = [paces[0], *paces], seconds + free_steps * paces[0]
    per_step = sum(phase.share * pace for phase, pace in zip(phases, paces, strict=True))
    answer = Predictor(method, training.validation_samples).answer
    stream = Stream("val", settings.episodes, seed=0)
    per_answer = _mean_seconds(
        lambda episode: answer(episode, seed_for(0, 0)),
        lambda: read_episodes(dataset, stream, settings.inputs, 0, CALLS),
    )
    answers = len(phases) * training.validations_per_phase * training.validation_episodes
    fewest = math.ceil((free_steps + 1) / (1 - training.calibration_share))
    steps = round((seconds - answers * per_answer) / per_step)
    if steps < fewest:
        log.warning(
            "--time is too short: this run will take longer, and still hardly train. "
            "Give it more, or lower training.validation_episodes%s.",
            " or training.calibration_share" if training.calibration_share else "",
        )
    return max(fewest, steps)


def seconds_per_step(
    step: PhaseStep, settings: RunSettings, dataset: Dataset, calls: int = CALLS
) -> float:
    """The steps are undone afterwards."""
    variables = list(step.state.values())
    for group in step.phase.groups.values():
        variables += group.variables.values()
    before = [variable.numpy() for variable in variables]
    seconds = _mean_seconds(
        lambda batch: step.run(batch, seed_for(0, 0), 0.0),
        lambda: read_batches(dataset, step.phase, settings, range(calls)),
    )
    for variable, value in zip(variables, before, strict=True):
        variable.assign(value)
    return seconds


def _steady_pace(step: PhaseStep, descent: Descent, seconds: float) -> float:
    """A few quick steps are over in a moment, which may be a busy or a quiet one."""
    pace = seconds_per_step(step, descent.settings, descent.dataset)
    calls = round(seconds / pace)
    if calls < 2 * CALLS:
        return pace
    return seconds_per_step(step, descent.settings, descent.dataset, calls)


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
