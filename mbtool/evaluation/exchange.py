"""Episodes for other programs to answer, and their answers as a run. Both are NPZ files."""

import logging
import math
import zipfile
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from mbtool import __version__
from mbtool.data.dataset import Dataset, open_dataset
from mbtool.data.sampler import EpisodeIndices, Stream, sample_episode
from mbtool.data.store import ROWS_AT_ONCE
from mbtool.episode import EpisodeSettings
from mbtool.errors import MbtoolError, UsageError
from mbtool.evaluation.stored import write_predictions
from mbtool.io.files import digest, scratch_beside, write_json
from mbtool.io.outputs import Output, check_replaceable, results_file
from mbtool.io.replacing import replace_folder
from mbtool.metrics.classification import ClassPredictions
from mbtool.runs.run import RUN_FILE, RUN_FILES, Imported, Run, RunFile, RunSettings
from mbtool.settings.recipe import Optimiser, Recipe, Training
from mbtool.workspace import Workspace

PADDING = -1
SUM_TOLERANCE = 1e-2  # bfloat16 keeps 8 bits, and a softmax in it rounds twice
LEAST_PROBABILITY = 1e-12  # without a floor, one confident mistake would make the NLL infinite
HEADER_BYTES = 1 << 14  # the most bytes allowed for an array's header, or for a whole id

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class EpisodesId:
    """Everything that determines a list of episodes. Its text form ends with a checksum."""

    data: str
    fingerprint: str
    stream: Stream
    count: int

    def __str__(self) -> str:
        return f"{msgspec.json.encode(self).decode()}#{digest(self)}"

    def drawn(self, dataset: Dataset) -> list[EpisodeIndices]:
        classes = dataset.store.classes_in(self.stream.split)
        return [sample_episode(classes, self.stream, index) for index in range(self.count)]


class Answers(NamedTuple):
    path: Path
    episodes: EpisodesId
    dataset: Dataset
    predictions: ClassPredictions


def write_episodes(dataset: Dataset, stream: Stream, count: int, out: Output) -> None:
    if dataset.info.store.is_regression:
        raise UsageError(f"'{dataset.name}' holds regression tasks.", "Name a data set of classes.")
    dataset.check(stream)
    dataset.warn_of_repeated_queries(stream)
    check_replaceable(out)
    name = EpisodesId(dataset.name, dataset.info.store.fingerprint, stream, count)
    support, support_labels, queries, query_labels = (
        _padded(part) for part in zip(*name.drawn(dataset), strict=True)
    )
    used = np.union1d(support[support != PADDING], queries)
    wanted = dataset.input_format
    read = dataset.pixels if wanted.has_images else dataset.inputs
    images = np.empty((len(used), *wanted.example_shape), "u1" if wanted.has_images else "f4")
    for start in range(0, len(used), ROWS_AT_ONCE):
        images[start : start + ROWS_AT_ONCE] = read(used[start : start + ROWS_AT_ONCE], wanted)
    with results_file(out) as draft, draft.open("wb") as file:
        np.savez_compressed(
            file,
            id=str(name),
            images=images,
            support_index=np.where(support == PADDING, PADDING, np.searchsorted(used, support)),
            support_label=support_labels,
            query_index=np.searchsorted(used, queries),
            query_label=query_labels,
        )


def import_predictions(workspace: Workspace, paths: Sequence[Path], name: str, force: bool) -> Run:
    """The first file gives the run's own data set, and the others are out of distribution."""
    folder = workspace.run_folder(name)
    first, *others = answers = [_answers_in(workspace, path) for path in paths]
    for each in others:
        _check_alike(each, first)
    if len({each.episodes.fingerprint for each in answers}) < len(answers):
        raise UsageError(
            "Two of the files hold predictions for the same data set.",
            "Import each as a run of its own.",
        )
    stream = first.episodes.stream
    settings = RunSettings(
        method="imported",
        preset="external",
        data=first.dataset.name,
        data_fingerprint=first.episodes.fingerprint,
        inputs=first.dataset.input_format,
        episodes=stream.settings,
        seed=0,
        seconds=None,
        recipe=Recipe(Training(steps=1, optimiser=Optimiser(1.0))),  # a run file must have one
    )
    imported = Imported(stream.split, stream.seed, first.episodes.count)
    ood = {each.dataset.name: each.episodes.fingerprint for each in others}
    stored = RunFile(
        settings, {"mbtool": __version__}, imported, given_keys=[], imported_ood=ood, bundled={}
    )
    with workspace.training(name), scratch_beside(folder) as draft:
        _check_free(folder, force)
        write_json(draft / RUN_FILE, stored)
        for each in answers:
            path = Run(draft).imported_predictions(each.episodes.fingerprint)
            write_predictions(path, each.predictions)
        replace_folder(draft, folder, RUN_FILES)
    workspace.remember_run(name)
    return Run(folder)


def _answers_in(workspace: Workspace, path: Path) -> Answers:
    episodes = _episodes_named_in(path)
    dataset = _data_of(workspace, episodes, path)
    probabilities = _checked_probabilities(path, episodes.stream.settings, episodes.count)
    labels = np.stack([each.query_labels for each in episodes.drawn(dataset)])
    if impossible := int(np.sum(np.take_along_axis(probabilities, labels[..., None], 2) == 0)):
        log.warning(
            "%d queries give their true class no probability. In the NLL they count as %g.",
            *(impossible, LEAST_PROBABILITY),
        )
    logs = np.log(np.maximum(probabilities, LEAST_PROBABILITY)).astype(np.float32)
    return Answers(path, episodes, dataset, ClassPredictions(logs, labels))


def _check_alike(other: Answers, first: Answers) -> None:
    """Refuse a file unless it has the episodes that `eval --ood` would draw with the first."""
    stream, count = first.episodes.stream, first.episodes.count
    split = stream.split if other.dataset.has_split(stream.split) else "test"
    if (other.episodes.stream, other.episodes.count) != (replace(stream, split=split), count):
        shape = stream.settings
        shares = f" --query-shares {shape.query_shares}" if shape.query_shares else ""
        raise UsageError(
            f"{other.path} was made for other episode settings than {first.path}.",
            f"Answer those of `mbtool episodes {other.dataset.name} --split {split} --ways "
            f"{shape.ways} --shots {shape.shots_text} --queries {shape.queries}{shares} "
            f"--seed {stream.seed} --episodes {count}`.",
        )


def _check_free(folder: Path, force: bool) -> None:
    is_imported = (folder / RUN_FILE).exists() and Run(folder).imported
    if folder.exists() and not (force and is_imported):
        remedy = ", or replace it with --force" if is_imported else ": it was not imported"
        raise MbtoolError(
            f"A run named '{folder.name}' already exists.",
            f"Choose another --name{remedy}. Import all of a run's data sets in one command.",
        )


def _episodes_named_in(path: Path) -> EpisodesId:
    stored = _array(path, "id", HEADER_BYTES)
    text = stored.item() if stored.size == 1 else None
    text = text.decode(errors="replace") if isinstance(text, bytes) else str(text)
    written, _, checksum = text.rpartition("#")
    with suppress(msgspec.MsgspecError):
        if digest(msgspec.json.decode(written)) == checksum:
            return msgspec.json.decode(written, type=EpisodesId)
    raise MbtoolError(
        f"The 'id' in {path} names no episodes that mbtool wrote.",
        "Copy it unchanged from the file that `mbtool episodes` wrote.",
    )


def _data_of(workspace: Workspace, episodes: EpisodesId, path: Path) -> Dataset:
    """Find the data set by its fingerprint, since it may have another name in this workspace."""
    for name in sorted(workspace.data_names(), key=lambda name: name != episodes.data):
        dataset = open_dataset(workspace, name)
        if dataset.info.store.fingerprint == episodes.fingerprint:
            dataset.check(episodes.stream)
            return dataset
    raise MbtoolError(
        f"By its 'id', {path} answers episodes of a '{episodes.data}' that is not in "
        f"{workspace.root}, or has changed since.",
        "Use the workspace that wrote the episodes, or prepare the same data here.",
    )


def _checked_probabilities(path: Path, settings: EpisodeSettings, count: int) -> np.ndarray:
    shape = (count, settings.ways * settings.queries, settings.ways)
    given = _array(path, "probabilities", HEADER_BYTES + 64 * math.prod(shape))
    where = f"The 'probabilities' in {path}"
    if given.shape != shape or given.dtype.kind not in "fiub":
        raise MbtoolError(
            f"{where} have the shape {given.shape} and the type {given.dtype}.",
            f"Give numbers in the shape {shape}, which is episodes, queries and ways.",
        )
    values = given.astype(np.float64)
    sums = values.sum(axis=2)
    for fault, is_wrong in {
        "are not all finite": ~np.isfinite(sums),
        "include a negative one": (values < 0).any(axis=2),
        "have a sum of {:.4g}, not 1": np.abs(sums - 1) > SUM_TOLERANCE,
    }.items():
        for episode, query in np.argwhere(is_wrong)[:1]:
            raise MbtoolError(
                f"{where} {fault.format(sums[episode, query])}, at episode {episode}, "
                f"query {query}.",
                "Give probabilities, not logits or logarithms: apply a softmax over the ways.",
            )
    return values / sums[..., None]


def _array(path: Path, name: str, most_bytes: int) -> np.ndarray:
    remedy = "Write it with numpy.savez(FILE, id=episodes['id'], probabilities=...)."
    if not (member := _members(path).get(f"{name}.npy")):
        raise MbtoolError(f"{path} is no NPZ file with an array named '{name}'.", remedy)
    if member.file_size > most_bytes:
        raise MbtoolError(f"The shape of '{name}' in {path} is far too large.", remedy)
    try:
        with np.load(path, allow_pickle=False) as arrays:
            return np.asarray(arrays[name])
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise MbtoolError(f"The '{name}' in {path} cannot be read ({error}).", remedy) from error


def _members(path: Path) -> dict[str, zipfile.ZipInfo]:
    try:
        with zipfile.ZipFile(path) as archive:
            return {each.filename: each for each in archive.infolist()}
    except zipfile.BadZipFile:
        return {}


def _padded(rows: tuple[np.ndarray, ...]) -> np.ndarray:
    most = max(map(len, rows))
    return np.stack([np.pad(row, (0, most - len(row)), constant_values=PADDING) for row in rows])
