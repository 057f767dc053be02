"""An encoder's embeddings of a data set, stored as a data set of their own."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from mbtool import runtime
from mbtool.data.dataset import Dataset
from mbtool.data.prepare import PrepareOptions, prepare, prepared
from mbtool.data.sampler import Stream
from mbtool.data.sources.source import LabelledImages, Source, split_at_random
from mbtool.episode import EpisodeSettings, InputFormat
from mbtool.errors import UsageError, unknown_name
from mbtool.evaluation.encoding import Encoding
from mbtool.evaluation.lone_image import results_for
from mbtool.evaluation.plan import check_trained, own_data
from mbtool.evaluation.stored import Tracker
from mbtool.files import digest, file_digest
from mbtool.nets.hub import ENCODERS, encoder_named
from mbtool.runs.run import Run, builtin_names, open_run
from mbtool.workspace import Workspace, name_from

REFERENCE_WAYS, REFERENCE_SHOTS = 32, 8
BATCH = 64

Embed = Callable[[np.ndarray], np.ndarray]  # rows of the store to their features


def prepare_features(
    workspace: Workspace, name: str, encoder: str, options: PrepareOptions, track: Tracker
) -> Dataset:
    """`encoder` names a run, a published encoder, or a folder that holds one."""
    if encoder not in workspace.run_names() and (found := encoder_named(encoder, options.size)):
        return _from_pretrained(workspace, name, Encoding(workspace, *found), options, track)
    if encoder not in workspace.run_names() + builtin_names() and not Path(encoder).is_dir():
        raise unknown_name("encoder", encoder, [*ENCODERS, *workspace.run_names()])
    run = open_run(workspace, encoder)
    check_trained(run)
    if run.settings.inputs.kind != "images" or run.settings.recipe.transductive:
        raise UsageError(
            f"'{run.name}' cannot embed single images.",
            "Name a run that was trained on images, and is not transductive.",
        )
    images = _images(workspace, name, run.settings.inputs, options)
    identity = file_digest(run.best_checkpoint)
    source = _source(
        images,
        run.name,
        identity,
        lambda: _embedder(run, own_data(workspace, run), images),
        track,
    )
    return prepare(workspace, source, replace(options, folder=None))


def _from_pretrained(
    workspace: Workspace, name: str, encoding: Encoding, options: PrepareOptions, track: Tracker
) -> Dataset:
    encoder = encoding.encoder
    wanted = encoder.images
    images = _images(workspace, name, wanted, options)

    def embed(rows: np.ndarray) -> np.ndarray:
        return encoding.encode(images.pixels(rows, wanted))

    source = _source(images, encoder.name, encoding.identity, lambda: embed, track)
    options = replace(options, folder=None, size=None)
    return prepare(workspace, replace(source, pretrained=encoder), options)


def _images(
    workspace: Workspace, name: str, wanted: InputFormat, options: PrepareOptions
) -> Dataset:
    if options.folder:
        prepare(workspace, name, PrepareOptions(folder=options.folder))
    images = prepared(workspace, name, wanted, options.value_range)
    images.check_readable_as(wanted)
    return images


def _source(
    images: Dataset, encoder: str, identity: str, load: Callable[[], Embed], track: Tracker
) -> Source:
    def vectors(_scratch: Path, _folder: Path | None) -> LabelledImages:
        embed = load()
        names = [stored.name for stored in images.store.classes for _ in range(stored.count)]
        batches = np.split(np.arange(len(names)), range(BATCH, len(names), BATCH))
        for rows in track(batches, len(batches), f"Embedding {len(names):,} images"):
            yield from zip((names[row] for row in rows), embed(rows), strict=True)

    splits = {stored.name: stored.split for stored in images.store.classes}
    unsplit = images.info.uneven and not images.has_split("train")
    return Source(
        name=name_from(f"{images.name}-{encoder}"),
        size=1,
        channels=0,  # the store finds out
        episodes=images.info.episodes,
        split_rule=split_at_random if unsplit else lambda _names: splits,
        fetch=vectors,
        kind="features",
        digest=digest(images.info.store.fingerprint, identity),
        encoder=identity,
        reduced=images.info.reduced,
        uneven=images.info.uneven,
    )


def _embedder(run: Run, training_data: Dataset, images: Dataset) -> Embed:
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

    def embed(rows: np.ndarray) -> np.ndarray:
        batch = images.inputs(rows, inputs)
        return results_for(lambda each: method.embed(posterior, tf.constant(each)), batch)

    return embed
