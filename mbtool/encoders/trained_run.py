"""One of the user's own runs as an encoder."""

from collections.abc import Callable
from functools import partial

import numpy as np
import tensorflow as tf

from mbtool.data.dataset import Dataset
from mbtool.data.sampler import Stream
from mbtool.data.shards import read_episodes
from mbtool.episode import EpisodeSettings
from mbtool.methods.base.tracing import seed_for
from mbtool.process.batching import results_for
from mbtool.runs.checkpoints import trained_method
from mbtool.runs.run import Run

REFERENCE_WAYS, REFERENCE_SHOTS = 32, 8


def encoder_of(run: Run, training_data: Dataset) -> Callable[[np.ndarray], np.ndarray]:
    """A function from the run's inputs to features, normalised by one fixed training episode."""
    method, inputs = trained_method(run), run.settings.inputs
    classes = training_data.store.classes_in("train")
    fixed_ways = run.settings.fixed_ways
    ways = run.settings.episodes.ways if fixed_ways else min(REFERENCE_WAYS, len(classes))
    shots = min(REFERENCE_SHOTS, *(stored.count - 1 for stored in classes))
    stream = Stream("train", EpisodeSettings(ways, (shots, shots), queries=1), seed=0)
    reference = next(read_episodes(training_data, stream, inputs, 0, 1)).support
    support = reference._replace(
        inputs=tf.constant(reference.inputs), targets=tf.constant(reference.targets, tf.int32)
    )
    posterior = method.adapt(support, tf.constant(seed_for(0, 0)), samples=0)

    return partial(results_for, lambda images: method.embed(posterior, tf.constant(images)))
