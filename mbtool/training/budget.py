"""How long steps take on this machine, found by timing a few."""

import logging
import math
import time
from collections.abc import Callable, Iterable
from functools import partial

import numpy as np

from mbtool.data.sampler import Stream
from mbtool.data.shards import read_episodes
from mbtool.episode import Episode
from mbtool.methods.base.tracing import seed_for
from mbtool.training.batches import read_batches
from mbtool.training.descent import Descent
from mbtool.training.step import Pace, PhaseStep

log = logging.getLogger(__name__)

FEWEST_CALLS, MOST_CALLS = 6, 100_000
TIMED_SHARE, MOST_TIMED_SECONDS = 0.15, 40
COLD_CALLS = 60  # after about this many calls, a graph has met most sizes of support set


def steps_until(deadline: float, descent: Descent) -> int:
    """Estimate how many steps a run can take before `deadline`, a `time.monotonic` value.

    The steps of a warm start of fixed length are included, but their time is not charged.
    """
    recipe, phases = descent.settings.recipe, descent.phases
    training, free_steps = recipe.training, recipe.warm_start.steps if recipe.warm_start else 0
    timed_steps = descent.phase_steps[1:] if free_steps else descent.phase_steps
    timing = min(TIMED_SHARE * (deadline - time.monotonic()), MOST_TIMED_SECONDS)
    paces = [pace_of(step, descent, timing / len(timed_steps)) for step in timed_steps]
    answers = len(phases) * training.validations_per_phase * training.validation_episodes
    validation = _validation_pace(descent, timing / 4)
    seconds = deadline - time.monotonic() - answers * validation.warm
    seconds -= min(training.validation_episodes, COLD_CALLS) * validation.excess
    cold_start = COLD_CALLS * sum(pace.excess for pace in paces)
    # Price the warm start's steps as meta-training steps, and grant extra time to cover them.
    if free_steps:
        paces, seconds = [paces[0], *paces], seconds + free_steps * paces[0].warm
    warm, excess = np.array([phase.share for phase in phases]) @ np.array(paces)
    # A very short run ends before it has paid for the whole cold start.
    steps = round(max((seconds - cold_start) / warm, seconds / (warm + excess)))
    fewest = math.ceil((free_steps + 1) / (1 - training.calibration_share))
    if steps < fewest:
        log.warning(
            "--time is too short: this run will take longer, and still hardly train. "
            "Give it more time, or lower training.validation_episodes%s.",
            " or training.calibration_share" if training.calibration_share else "",
        )
    return max(fewest, steps)


def pace_of(step: PhaseStep, descent: Descent, seconds: float = 0.0) -> Pace:
    """Time the phase's steps for about `seconds`, then undo them. The result is cached."""
    if step.pace is None:
        variables = list(step.state.values())
        for group in step.phase.groups.values():
            variables += group.variables.values()
        before = [variable.numpy() for variable in variables]
        step.pace = _timed(
            lambda batch, seed: bool(step.run(batch, seed, 0.0)[1]),
            lambda count: read_batches(descent.dataset, step.phase, descent.settings, range(count)),
            seconds,
        )
        for variable, value in zip(variables, before, strict=True):
            variable.assign(value)
    return step.pace


def _validation_pace(descent: Descent, seconds: float) -> Pace:
    settings = descent.settings
    stream = Stream("val", settings.episodes, seed=0)
    episodes = partial(read_episodes, descent.dataset, stream, settings.inputs, 0)
    return _timed(descent.predictor.answer, episodes, seconds)


def _timed(
    call: Callable[[Episode, np.ndarray], object],
    first_episodes: Callable[[int], Iterable[Episode]],
    seconds: float,
) -> Pace:
    """Time the same episodes twice, cold and then warm. The first call traces, and is left out."""

    def finishing_times(count: int, seconds: float) -> list[float]:
        times: list[float] = []
        for index, episode in enumerate(first_episodes(count)):
            call(episode, seed_for(0, index))
            times.append(time.perf_counter())
            if len(times) >= FEWEST_CALLS and times[-1] - times[0] >= seconds:
                break
        return times

    first = finishing_times(MOST_CALLS, seconds / 2)
    again = finishing_times(len(first), math.inf)
    cold, warm = (float(np.diff(times).mean()) for times in (first, again))
    return Pace(warm, excess=max(cold - warm, 0))
