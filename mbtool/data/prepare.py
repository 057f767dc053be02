"""Turn a source into a prepared data set, once."""

import logging
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from mbtool.data.class_splits import check_all_found
from mbtool.data.dataset import INFO_FILE, STORE_FILE, Dataset, DatasetInfo, IntakeSummary
from mbtool.data.sampler import Stream
from mbtool.data.sources import SOURCES, own_images, task_table, tfds
from mbtool.data.sources.contents import digest_of_files
from mbtool.data.sources.origin import origin_of
from mbtool.data.sources.source import (
    LabelledImages,
    LocalFiles,
    Source,
    all_for_testing,
    split_at_random,
)
from mbtool.data.store import SPLITS, write_store
from mbtool.episode import InputFormat
from mbtool.errors import MbtoolError, UsageError
from mbtool.images.decoding import to_pixels
from mbtool.images.folders import files_under
from mbtool.images.intake import Intake
from mbtool.images.label_source import LabelSource
from mbtool.images.value_ranges import ValueRange
from mbtool.io.files import (
    digest,
    file_digest,
    remove_scratch_beside,
    scratch_beside,
    write_json,
)
from mbtool.io.replacing import replace_folder
from mbtool.names import as_text, plain_spaces
from mbtool.process import runtime
from mbtool.workspace import Workspace

EPISODES_PREPARED = 1000  # per split; commands that need more write them
QUARTER_TURNS = 4
DATA_FILES = (INFO_FILE, STORE_FILE, "episodes-v*/*.tfrecord")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class PrepareOptions:
    name: str | None = None
    folder: Path | None = None
    size: int | None = None
    episodes: dict[str, Any] = field(default_factory=dict)  # changes to the source's defaults
    seed: int = 0
    with_images: bool = False
    force: bool = False
    value_range: ValueRange | None = None  # of deep images among a user's own
    splits: Mapping[str, str] | None = None  # by class, in place of the source's own
    reading: dict[str, Any] = field(default_factory=dict)  # arguments of `LabelSource`


def prepare(workspace: Workspace, source: str | Source, options: PrepareOptions) -> Dataset:
    if isinstance(source, Source):
        return _prepare(workspace, source, options)
    match origin_of(source, options.reading.get("path_column")):
        case "own images":
            path = LabelSource(source, **options.reading)
            with own_images.source_at(path, options.size, None, options.value_range) as images:
                return _prepare(workspace, images, options)
        case "known":
            known = SOURCES[source]
            found = known.reading(options.folder or _shared_folder(known))
        case "task table":
            found = task_table.source_at(Path(source), options.episodes)
        case "TFDS":
            found = tfds.source_named(source, SOURCES)
            if folder := options.folder or _shared_folder(found):
                files = [(as_text(x.relative_to(folder)), x) for x in files_under(folder)]
                found = replace(found, digest=digest_of_files(files))
    return _prepare(workspace, found, options)


def prepared(
    workspace: Workspace,
    name: str,
    wanted: InputFormat | None = None,
    value_range: ValueRange | None = None,
    **reading: Any,
) -> Dataset:
    """The data set of that name as it stands, or else newly prepared with its defaults.

    A user's images are converted to the `wanted` format, in the cache. All are test classes, unless
    their folders say otherwise.
    """
    if (stored_name := name.replace("/", "_")) in workspace.data_names():
        return Dataset(workspace.data_folder(stored_name))
    is_own = origin_of(name, reading.get("path_column")) == "own images"
    if not (wanted and wanted.has_images and is_own):
        return prepare(workspace, name, PrepareOptions(value_range=value_range, reading=reading))
    with own_images.source_at(LabelSource(name, **reading), None, wanted, value_range) as source:
        cache = Workspace(workspace.cache / "images" / digest(source.digest, wanted.shape))
        if source.split_rule is split_at_random:
            source = replace(source, split_rule=all_for_testing)
        return _prepare(cache, source, PrepareOptions())


def up_to_date(workspace: Workspace, name: str, options: PrepareOptions) -> str:
    """The name, or a path if it names both a data set and a user's files that differ from that."""
    if name not in workspace.data_names() or not Path(name).exists():
        return name
    stored = Dataset(workspace.data_folder(name))
    if (
        not stored.info.intake
        or origin_of(name, options.reading.get("path_column")) != "own images"
    ):
        return name
    path, size = LabelSource(name, **options.reading), stored.info.store.size
    splits = options.splits or {plain_spaces(x.name): x.split for x in stored.store.classes}
    with own_images.source_at(path, size, None, options.value_range) as source:
        if stored.info.source_digest in (source.digest, digest(source.digest, splits)):
            return name
    log.info("Reading ./%s, which differs from the data set of that name.", name)
    return f"./{name}"


def _prepare(workspace: Workspace, source: Source, options: PrepareOptions) -> Dataset:
    if options.size and not source.has_images:
        raise UsageError(f"'{source.name}' holds no images.", "Leave out --size.")
    source = replace(
        source,
        size=options.size or source.size,
        episodes=replace(source.episodes, **options.episodes),
    )
    target = workspace.data_folder(options.name or source.name)
    folder = options.folder or _shared_folder(source)
    local = _local_files(source, folder, required=options.folder is not None)
    files = local.found_in(folder) if local and folder else []
    source_digest = digest([file_digest(path) for path in files]) if files else source.digest
    if options.splits:
        source, source_digest = (
            _resplit(source, options.splits),
            digest(source_digest, options.splits),
        )

    with workspace.lock(f"data-{target.name}"):
        remove_scratch_beside(target)
        _refuse_a_strange_folder(target)
        existing = Dataset(target) if target.exists() and not options.force else None
        if existing:
            _refuse_other_options(existing, source, options)
            if source_digest in (None, existing.info.source_digest):
                log.info("'%s' is already prepared.", existing.name)
                return existing
        log.info("Preparing '%s'%s.", target.name, f" from {folder}" if files else "")
        with scratch_beside(target) as scratch:
            images = (
                local.read(folder)
                if local and folder
                else source.fetch(scratch / "download", folder)
            )
            images = _listed(images, options.splits) if options.splits else images
            draft = scratch / target.name
            info = _write_images(draft, source, images, source_digest, options)
            if existing:
                # Other bytes may hold the same images: a repacked archive, say.
                if info.store != existing.info.store:
                    raise _already_prepared(existing, "from other data, or with another split")
                write_json(target / INFO_FILE, info)
            else:
                _write_default_shards(Dataset(draft), options.episodes)
                replace_folder(draft, target, DATA_FILES)
    return Dataset(target)


def _resplit(source: Source, splits: Mapping[str, str]) -> Source:
    if source.is_regression:
        raise UsageError(f"'{source.name}' has tasks, and no classes.", "Leave out --splits.")

    def split_rule(names: list[str]) -> dict[str, str]:
        unturned = [name.rpartition("/")[0] if source.rotations else name for name in names]
        return {
            name: splits[plain_spaces(each)] for name, each in zip(names, unturned, strict=True)
        }

    reduced = "split by your own lists of classes" if source.name in SOURCES else source.reduced
    return replace(source, split_rule=split_rule, full_count=None, reduced=reduced)


def _listed(images: LabelledImages, splits: Mapping[str, str]) -> LabelledImages:
    found = set()
    for name, image in images:
        found.add(plain_spaces(name))
        if plain_spaces(name) in splits:
            yield name, image
    check_all_found(splits, found)


def _shared_folder(source: Source) -> Path | None:
    root = os.environ.get("MBTOOL_SOURCES")
    folder = Path(root, source.subfolder or source.name) if root else None
    return folder if folder and folder.is_dir() else None


def _local_files(source: Source, folder: Path | None, required: bool) -> LocalFiles | None:
    """The files to read in place of a download, if all of some set are there."""
    if not (source.local and folder):
        return None
    if (found := source.files_at_hand(folder)) or not required:
        return found
    missing = (" and ".join(each.missing_from(folder)) for each in reversed(source.local))
    raise MbtoolError(
        f"{folder} lacks {', or else '.join(missing)}.",
        "Put the files there, or leave out --from to download them.",
    )


def _refuse_a_strange_folder(target: Path) -> None:
    """Refuse to replace a folder that is no prepared data set, such as a user's own data/NAME."""
    is_ours = any((target / name).exists() for name in (INFO_FILE, STORE_FILE))
    if target.exists() and not is_ours and any(target.iterdir()):
        raise MbtoolError(
            f"{target} holds files that are no prepared data set, and would be lost.",
            "Choose another --name, or another --workspace.",
        )


def _refuse_other_options(existing: Dataset, source: Source, options: PrepareOptions) -> None:
    info = existing.info
    before_and_now = {
        "source": (info.source, source.name),
        "size": (info.store.size, source.size),
        "episodes": (info.episodes, source.episodes),
        "seed": (info.seed, options.seed),
        "with-images": (info.with_images, options.with_images),
    }
    for option, (before, now) in before_and_now.items():
        if before != now:
            raise _already_prepared(existing, f"with {option} '{before}', not '{now}'")


def _already_prepared(existing: Dataset, how: str) -> MbtoolError:
    return MbtoolError(
        f"'{existing.name}' is already prepared, {how}.",
        "Keep both with another --name, or replace it with --force.",
    )


def _write_images(
    folder: Path,
    source: Source,
    images: LabelledImages,
    source_digest: str | None,
    options: PrepareOptions,
) -> DatasetInfo:
    summary = write_store(
        folder / STORE_FILE, _converted(images, source), source.split_rule, source
    )
    originals = summary.images // QUARTER_TURNS if source.rotations else summary.images
    reduced = source.reduced
    if source.full_count and originals < source.full_count:
        reduced = "; ".join(
            filter(None, [f"{originals:,} of {source.full_count:,} images", reduced])
        )
    info = DatasetInfo(
        source.name,
        source_digest,
        reduced,
        summary,
        source.episodes,
        options.seed,
        options.with_images,
        source.encoder,
        source.pretrained,
        source.uneven,
        _summary_of(source.intake) if source.intake else None,
        source.domains,
    )
    write_json(folder / INFO_FILE, info)
    return info


def _summary_of(intake: Intake) -> IntakeSummary:
    skipped = [{"path": path, "reason": reason} for path, reason in intake.skipped]
    return IntakeSummary(dict(intake.counts), intake.duplicates, intake.conflicts, skipped)


def _converted(images: LabelledImages, source: Source) -> Iterator[tuple[str, np.ndarray]]:
    for name, image in images:
        if isinstance(image, np.ndarray):
            yield name, image.astype(np.float32).reshape(1, 1, -1)
            continue
        pixels = to_pixels(image, source.size, source.channels)
        if source.rotations:
            for turns in range(QUARTER_TURNS):
                yield f"{name}/rot{90 * turns:03d}", np.rot90(pixels, turns)
        else:
            yield name, pixels


def _write_default_shards(dataset: Dataset, chosen_by_user: dict[str, Any]) -> None:
    runtime.load_tensorflow()
    from mbtool.data.shards import write_shards

    info = dataset.info
    for split in filter(dataset.has_split, SPLITS):
        stream = Stream(split, replace(dataset.default_episodes(), **chosen_by_user), info.seed)
        try:
            write_shards(dataset, stream, EPISODES_PREPARED, info.with_images)
        except UsageError as error:
            if chosen_by_user:
                raise
            # The images are still of use, in smaller episodes.
            log.warning("No %s episodes were written. %s", split, error)
