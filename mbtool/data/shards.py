"""Episodes as TFRecord shards, written on first use and read ever after."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import tensorflow as tf

from mbtool.data.dataset import Dataset
from mbtool.data.sampler import EpisodeIndices, Stream, sample_episode
from mbtool.episode import Episode, Examples, InputFormat
from mbtool.io.files import atomic_file

EPISODES_PER_SHARD = 250

log = logging.getLogger(__name__)


def read_episodes(
    dataset: Dataset,
    stream: Stream,
    wanted: InputFormat,
    start: int,
    stop: int,
    global_labels: bool = False,
) -> Iterator[Episode]:
    """Episodes number `start` to `stop - 1` of a stream, with their pixels.

    `global_labels` number the classes within the split, not within each episode.
    """

    def examples(rows: np.ndarray, labels: np.ndarray) -> Examples:
        if global_labels:
            labels = dataset.store.class_numbers(rows, stream.split)
        return dataset.examples(rows, labels, wanted)

    for number in _shards_between(start, stop):
        first = number * EPISODES_PER_SHARD
        for episode in _read_shard(dataset, stream, number)[max(start - first, 0) : stop - first]:
            yield Episode(
                examples(episode.support_indices, episode.support_labels),
                examples(episode.query_indices, episode.query_labels),
            )


def write_shards(dataset: Dataset, stream: Stream, episodes: int, with_images: bool) -> None:
    for number in _shards_between(0, episodes):
        path = shard_path(dataset, stream, number)
        _write_shard(path, _drawn(dataset, stream, number), dataset, with_images)


def shard_path(dataset: Dataset, stream: Stream, number: int) -> Path:
    ways, shots, queries = stream.settings.ways, stream.settings.shots_text, stream.settings.queries
    fewest = "2-" if stream.any_ways else ""
    name = f"{stream.split}-{fewest}{ways}way-{shots}shot-{queries}query-seed{stream.seed}"
    name += f"-even{stream.even_share}" if stream.even_share else ""
    name += f"-shares{shares}" if (shares := stream.settings.query_shares) else ""
    return dataset.folder / "episodes-v1" / name / f"{number:05d}.tfrecord"


def _shards_between(start: int, stop: int) -> range:
    return range(start // EPISODES_PER_SHARD, (stop - 1) // EPISODES_PER_SHARD + 1)


def _read_shard(dataset: Dataset, stream: Stream, number: int) -> list[EpisodeIndices]:
    path = shard_path(dataset, stream, number)
    if path.exists():
        if episodes := _parse_whole(path):
            return episodes
        log.warning("%s is damaged; writing it again.", path)
    episodes = _drawn(dataset, stream, number)
    with suppress(OSError):  # they are the same when drawn again, so the data may be read-only
        _write_shard(path, episodes, dataset, with_images=False)
    return episodes


def _parse_whole(path: Path) -> list[EpisodeIndices] | None:
    try:
        episodes = [_parse(record.numpy()) for record in tf.data.TFRecordDataset(str(path))]
    except tf.errors.DataLossError:
        return None
    return episodes if len(episodes) == EPISODES_PER_SHARD else None


def _parse(record: bytes) -> EpisodeIndices:
    features = tf.train.Example.FromString(record).features.feature
    return EpisodeIndices(
        *(np.array(features[field].int64_list.value) for field in EpisodeIndices._fields)
    )


def _drawn(dataset: Dataset, stream: Stream, number: int) -> list[EpisodeIndices]:
    dataset.check(stream)
    classes = dataset.store.classes_in(stream.split)
    indices = range(number * EPISODES_PER_SHARD, (number + 1) * EPISODES_PER_SHARD)
    return [sample_episode(classes, stream, index) for index in indices]


def _write_shard(
    path: Path, episodes: list[EpisodeIndices], dataset: Dataset, with_images: bool
) -> None:
    try:
        with atomic_file(path) as draft, tf.io.TFRecordWriter(str(draft)) as writer:
            for episode in episodes:
                writer.write(_serialise(episode, dataset, with_images))
    except tf.errors.OpError as error:
        raise OSError(error.message) from error


def _serialise(episode: EpisodeIndices, dataset: Dataset, with_images: bool) -> bytes:
    example = tf.train.Example()
    features = example.features.feature
    for field, values in episode._asdict().items():
        features[field].int64_list.value.extend(values.tolist())
    if with_images:
        features["image_shape"].int64_list.value.extend(
            dataset.store.read(episode.query_indices).shape[1:]
        )
        for part, rows in (("support", episode.support_indices), ("query", episode.query_indices)):
            features[f"{part}_images"].bytes_list.value.append(dataset.store.read(rows).tobytes())
    return bytes(example.SerializeToString(deterministic=True))
