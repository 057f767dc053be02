"""The episodes that each training step takes."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from mbtool.data.dataset import Dataset
from mbtool.data.sampler import Stream, draw_shots
from mbtool.data.shards import read_episodes
from mbtool.episode import Episode, Examples
from mbtool.methods.base.contract import Phase
from mbtool.runs.run import RunSettings
from mbtool.training.prefetch import prefetched

STEPS_AHEAD = 16


def read_batches(
    dataset: Dataset, phase: Phase, settings: RunSettings, steps: range
) -> Iterator[Episode]:
    """Yield each step's episode. Several tasks are stacked, and share one draw of the shots."""
    return prefetched(_batches(dataset, phase, settings, steps), STEPS_AHEAD)


def _batches(
    dataset: Dataset, phase: Phase, settings: RunSettings, steps: range
) -> Iterator[Episode]:
    most = phase.episodes.shots[1]
    shape = (
        phase.episodes
        if phase.tasks == 1
        else replace(phase.episodes, shots=(most, most), imbalanced=False)
    )
    first, last = phase.tasks * steps.start, phase.tasks * steps.stop
    stream = Stream(phase.split, shape, settings.seed, phase.any_ways, phase.even_share)
    dataset.check(stream, whole_shots=phase.tasks > 1)
    episodes = read_episodes(dataset, stream, settings.inputs, first, last, phase.global_labels)
    if phase.tasks == 1:
        yield from episodes
        return
    for step in steps:
        supports, queries = zip(*itertools.islice(episodes, phase.tasks), strict=True)
        rng = np.random.RandomState([settings.seed, step])
        shots = draw_shots(phase.episodes, rng, phase.even_share)
        kept = (np.arange(most) < shots[:, None]).ravel()
        yield Episode(
            Examples(*(np.stack(part)[:, kept] for part in zip(*supports, strict=True))),
            Examples(*(np.stack(part) for part in zip(*queries, strict=True))),
        )
