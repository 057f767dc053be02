"""A run's embeddings of a data set, stored as a data set of their own."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from mbtool import runtime
from mbtool.data.dataset import Dataset
from mbtool.data.prepare import PrepareOptions, prepare, prepared
from mbtool.data.sampler import Stream
from mbtool.data.sources.source import LabelledImages, Source
from mbtool.episode import EpisodeSettings
from mbtool.errors import UsageError
from mbtool.evaluation.plan import check_trained, own_data
from mbtool.files import digest, file_digest
from mbtool.runs.run import Run
from mbtool.workspace import Workspace

REFERENCE_WAYS, REFERENCE_SHOTS = 32, 8
BATCH = 256


def prepare_features(workspace: Workspace, name: str, run: Run, options: PrepareOptions) -> Dataset:
    check_trained(run)
    if run.settings.inputs.kind != "images" or run.settings.recipe.transductive:
        raise UsageError(
            f"'{run.name}' cannot embed single images.",
            "Name a run that was trained on images, and is not transductive.",
        )
    if options.folder:
        prepare(workspace, name, PrepareOptions(folder=options.folder))
    images, encoder = prepared(workspace, name), file_digest(run.best_checkpoint)
    images.check_readable_as(run.settings.inputs)

    def embed(_scratch: Path, _folder: Path | None) -> LabelledImages:
        return _embeddings(run, own_data(workspace, run), images)

    source = Source(
        name=f"{images.name}-{run.name}",
        size=1,
        channels=0,  # the store finds out
        episodes=images.info.episodes,
        split_rule=lambda _names: {each.name: each.split for each in images.store.classes},
        fetch=embed,
        kind="features",
        digest=digest(images.info.store.fingerprint, encoder),
        encoder=encoder,
        reduced=images.info.reduced,
    )
    return prepare(workspace, source, replace(options, folder=None))


def _embeddings(run: Run, training_data: Dataset, images: Dataset) -> LabelledImages:
    """The network is normalised, once and for all, by one episode of its own training classes."""
    runtime.load_tensorflow()
    import tensorflow as tf

    from mbtool.data.shards import read_episodes
    from mbtool.methods.tracing import seed_for
    from mbtool.runs.checkpoints import trained_method

    method, inputs = trained_method(run), run.settings.inputs
    classes = training_data.store.classes_in("train")
    fixed_ways = run.settings.recipe.fixed_ways
    ways = run.settings.episodes.ways if fixed_ways else min(REFERENCE_WAYS, len(classes))
    shots = min(REFERENCE_SHOTS, *(stored.count - 1 for stored in classes))
    stream = Stream("train", EpisodeSettings(ways, (shots, shots), queries=1), seed=0)
    reference = next(read_episodes(training_data, stream, inputs, 0, 1)).support
    support = reference._replace(
        inputs=tf.constant(reference.inputs), targets=tf.constant(reference.targets, tf.int32)
    )
    posterior = method.adapt(support, tf.constant(seed_for(0, 0)), samples=0)
    names = [stored.name for stored in images.store.classes for _ in range(stored.count)]
    for start in range(0, len(names), BATCH):
        rows = np.arange(start, min(start + BATCH, len(names)))
        features = method.embed(posterior, tf.constant(images.inputs(rows, inputs))).numpy()
        yield from zip(names[start : start + BATCH], features, strict=True)
