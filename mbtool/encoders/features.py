"""An encoder's embeddings of a data set, stored as a data set of their own."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from mbtool.data.dataset import Dataset
from mbtool.data.prepare import PrepareOptions, prepare, prepared
from mbtool.data.sources.source import LabelledImages, Source, split_at_random
from mbtool.encoders import strokes
from mbtool.encoders.bank import BANK_IMAGES
from mbtool.encoders.encoding import Encoding
from mbtool.encoders.registry import PUBLISHED, encoder_named, with_patches
from mbtool.episode import InputFormat
from mbtool.errors import UsageError, unknown_name
from mbtool.io.files import digest, file_digest
from mbtool.process import runtime
from mbtool.process.batching import Encode
from mbtool.process.progress import track
from mbtool.runs.run import Run, builtin_names, open_run, own_data
from mbtool.workspace import Workspace, name_from

BATCH = 64

Embed = Callable[[np.ndarray], np.ndarray]  # rows of the store to their features


def prepare_features(
    workspace: Workspace,
    name: str,
    encoder: str,
    options: PrepareOptions,
    layered: bool | None = False,
    patches: bool = False,
) -> Dataset:
    """Store a data set's features. `encoder` is a run, a published encoder, or its folder.

    If `layered` is None, the features are layered if the encoder has layers to give. `patches`
    adds blocks of each image's unusual patches to layered features.
    """
    is_own = encoder in workspace.run_names()
    if not is_own and (found := encoder_named(encoder, options.size, layered is not False)):
        pretrained, folder = (with_patches(*found), found[1]) if patches else found
        return _from_pretrained(
            workspace, name, Encoding.in_workspace(workspace, pretrained, folder), options
        )
    if encoder not in workspace.run_names() + builtin_names() and not Path(encoder).is_dir():
        raise unknown_name("encoder", encoder, [*PUBLISHED, strokes.NAME, *workspace.run_names()])
    if layered:
        raise UsageError(f"The run '{encoder}' has no layers to give.", "Leave out --layers.")
    run = open_run(workspace, encoder)
    run.check_usable(workspace)
    if not run.settings.inputs.has_images or run.settings.transductive:
        remedy = "Name a run that was trained on images, and is not transductive."
        if its_own := run.settings.inputs.pretrained:
            remedy = f"Name its encoder, {its_own.full_name}."
        raise UsageError(f"'{run.name}' cannot embed single images.", remedy)
    images = _images(workspace, name, run.settings.inputs, options)
    identity = file_digest(run.best_checkpoint)
    source = _source(
        images,
        run.name,
        identity,
        lambda: _run_embedder(workspace, run, images),
    )
    return prepare(workspace, source, replace(options, folder=None))


def features_for(encoding: Encoding, images: Dataset) -> Encode:
    """The encoder for a data set. Its bank is a fixed few of the training images, or of any."""

    def ordinary() -> np.ndarray:
        store = images.store
        classes = store.classes_in("train") or store.classes
        rows = np.concatenate([each.start + np.arange(each.count) for each in classes])
        chosen = np.random.RandomState(0).permutation(rows)[:BANK_IMAGES]
        return images.pixels(chosen, encoding.encoder.images)

    return encoding.against(ordinary)


def _from_pretrained(
    workspace: Workspace, name: str, encoding: Encoding, options: PrepareOptions
) -> Dataset:
    encoder = encoding.encoder
    wanted = encoder.images
    images = _images(workspace, name, wanted, options)
    if wanted.drawings and not images.input_format.drawings:
        raise UsageError(
            f"'{images.name}' is not stored as drawings on a plain ground.",
            "If it holds drawings, name its folder instead. For photographs, use dinov2-small.",
        )

    def embedder() -> Embed:
        encode = features_for(encoding, images)
        return lambda rows: encode(images.pixels(rows, wanted))

    kind = "-patches" if encoder.patch_width else "-layers" * bool(encoder.block_width)
    source = _source(images, encoder.full_name + kind, encoding.identity, embedder)
    options = replace(options, folder=None, size=None)
    return prepare(workspace, replace(source, pretrained=encoder), options)


def _images(
    workspace: Workspace, name: str, wanted: InputFormat, options: PrepareOptions
) -> Dataset:
    if options.folder:
        prepare(workspace, name, PrepareOptions(folder=options.folder))
    images = prepared(workspace, name, wanted, options.value_range, **options.reading)
    images.check_readable_as(wanted)
    return images


def _source(images: Dataset, encoder: str, identity: str, load: Callable[[], Embed]) -> Source:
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


def _run_embedder(workspace: Workspace, run: Run, images: Dataset) -> Embed:
    runtime.load_tensorflow()
    from mbtool.encoders.trained_run import encoder_of

    encode = encoder_of(run, own_data(workspace, run))
    return lambda rows: encode(images.inputs(rows, run.settings.inputs))
