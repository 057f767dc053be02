"""Turn a time into a number of steps, by timing a throwaway copy of the method."""

import statistics
import time
from collections.abc import Callable, Iterable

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
TIMED_CALLS = 12


def steps_within(seconds: float, settings: RunSettings, dataset: Dataset) -> int:
    method = untrained_method(settings)
    phases, training = method.phases(), settings.recipe.training

    def seconds_per_call(
        call: Callable[..., object], episodes: EpisodeSettings, *rest: float
    ) -> float:
        stream = Stream("train", episodes, settings.seed)
        sample = read_episodes(dataset, stream, settings.inputs, 0, UNTIMED_CALLS + TIMED_CALLS)
        return _mean_seconds(lambda episode: call(episode, seed_for(0, 0), *rest), sample)

    step = sum(
        phase.share * seconds_per_call(PhaseStep(phase, method.inputs).run, phase.episodes, 0.0)
        for phase in phases
    )
    answer = seconds_per_call(Predictor(method, samples=0).answer, settings.episodes)
    validating = (
        answer * training.validation_episodes * training.validations_per_phase * len(phases)
    )
    return max(1, round((seconds - validating) / step))


def _mean_seconds(call: Callable[[Episode], object], episodes: Iterable[Episode]) -> float:
    """Reading each episode included."""
    durations, last = [], time.perf_counter()
    for episode in episodes:
        call(episode)
        durations.append(time.perf_counter() - last)
        last += durations[-1]
    return statistics.fmean(durations[UNTIMED_CALLS:])
