"""How long steps take on this machine, found by timing a few."""

import logging
import math
import time
from collections.abc import Callable, Iterable

from mbtool.data.sampler import Stream
from mbtool.data.shards import read_episodes
from mbtool.episode import Episode
from mbtool.methods.base.tracing import seed_for
from mbtool.training.batches import read_batches
from mbtool.training.descent import Descent
from mbtool.training.step import PhaseStep

log = logging.getLogger(__name__)

FEWEST_CALLS, MOST_CALLS = 12, 100_000
TIMED_SHARE, MOST_TIMED_SECONDS = 0.06, 60


def steps_until(deadline: float, descent: Descent) -> int:
    """As many as end at that time of `time.monotonic`. A warm start of fixed steps comes on top."""
    recipe, phases = descent.settings.recipe, descent.phases
    training, free_steps = recipe.training, recipe.warm_start.steps if recipe.warm_start else 0
    timed_steps = descent.phase_steps[1:] if free_steps else descent.phase_steps
    timing = min(TIMED_SHARE * (deadline - time.monotonic()), MOST_TIMED_SECONDS)
    paces = [seconds_per_step(step, descent, timing / len(timed_steps)) for step in timed_steps]
    answers = len(phases) * training.validations_per_phase * training.validation_episodes
    validation_seconds = answers * _seconds_per_answer(descent, timing / 8)
    seconds = deadline - time.monotonic() - validation_seconds
    if free_steps:  # count them as meta-training steps, and add the time for those
        paces, seconds = [paces[0], *paces], seconds + free_steps * paces[0]
    steps = round(
        seconds / sum(each.share * pace for each, pace in zip(phases, paces, strict=True))
    )
    fewest = math.ceil((free_steps + 1) / (1 - training.calibration_share))
    if steps < fewest:
        log.warning(
            "--time is too short: this run will take longer, and still hardly train. "
            "Give it more, or lower training.validation_episodes%s.",
            " or training.calibration_share" if training.calibration_share else "",
        )
    return max(fewest, steps)


def seconds_per_step(step: PhaseStep, descent: Descent, seconds: float = 0.0) -> float:
    """Measured once, for at least that long. The steps are undone afterwards."""
    if step.pace is None:
        variables = list(step.state.values())
        for group in step.phase.groups.values():
            variables += group.variables.values()
        before = [variable.numpy() for variable in variables]
        step.pace = _mean_seconds(
            lambda batch: bool(step.run(batch, seed_for(0, 0), 0.0)[1]),
            read_batches(descent.dataset, step.phase, descent.settings, range(MOST_CALLS)),
            seconds,
        )
        for variable, value in zip(variables, before, strict=True):
            variable.assign(value)
    return step.pace


def _seconds_per_answer(descent: Descent, seconds: float) -> float:
    settings = descent.settings
    stream = Stream("val", settings.episodes, seed=0)
    return _mean_seconds(
        lambda episode: descent.predictor.answer(episode, seed_for(0, 0)),
        read_episodes(descent.dataset, stream, settings.inputs, 0, MOST_CALLS),
        seconds,
    )


def _mean_seconds(
    call: Callable[[Episode], object], episodes: Iterable[Episode], seconds: float
) -> float:
    """On new episodes, as in training: one that was met before is quicker the second time.

    The first third of the calls are left out, which trace the graph and fill the caches.
    """
    finished_at: list[float] = []
    for episode in episodes:
        call(episode)
        finished_at.append(time.perf_counter())
        if len(finished_at) >= FEWEST_CALLS and finished_at[-1] - finished_at[0] >= seconds:
            break
    steady = finished_at[len(finished_at) // 3 :]
    return (steady[-1] - steady[0]) / (len(steady) - 1)
