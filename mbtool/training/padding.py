"""Support sets padded to a few sizes, since XLA compiles anew for each."""

import math

import numpy as np

from mbtool.episode import Episode, EpisodeSettings, Examples
from mbtool.nets.kernels import PADDING

BUCKETS = 6


def bucket_sizes(settings: EpisodeSettings) -> list[int]:
    least, most = (settings.ways * shots for shots in settings.shots)
    spacing = max(1, math.ceil((most - least + 1) / BUCKETS))
    return list(range(most, least - 1, -spacing))[::-1]


def padded(episode: Episode, settings: EpisodeSettings) -> Episode:
    """Pad the support set to the next bucket's size. Tasks may be stacked along a first axis."""
    inputs, labels = map(np.asarray, episode.support)
    count, axis = labels.shape[-1], labels.ndim - 1
    rows = np.arange(next((size for size in bucket_sizes(settings) if size >= count), count))
    inputs, labels = (each.take(rows, axis, mode="wrap") for each in (inputs, labels))
    return Episode(Examples(inputs, np.where(rows < count, labels, PADDING)), episode.query)
