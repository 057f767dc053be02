"""Downloads through TensorFlow Datasets, which is imported only when it is needed."""

import contextlib
import io
import logging
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from PIL import Image

from mbtool.data.sources.source import (
    ANY_SHOT_DRAWINGS,
    LabelledImages,
    Source,
    split_at_random,
)
from mbtool.episode import EpisodeSettings
from mbtool.errors import MbtoolError, UsageError, unknown_name
from mbtool.images.decoding import decode
from mbtool.io import downloading
from mbtool.io.waiting import Silence, download_patience, watched
from mbtool.process import runtime

LARGEST_DEFAULT_SIZE = 84
PATIENCE_SECONDS = 6

log = logging.getLogger(__name__)


def source_named(name: str, other_names: Iterable[str]) -> Source:
    """Any image-classification set, as `builder` or `builder/config`."""
    tfds = _library()
    # The list also keeps out `namespace:name`, for which TFDS would run remote code.
    builders = tfds.list_builders(with_community_datasets=False)
    if name.split("/")[0] not in builders:
        remedy = f"Choose from {', '.join(other_names)}, or a TensorFlow Datasets image set."
        raise unknown_name("data set", name, [*other_names, *builders], remedy)
    height, width, channels = _builder(name, data_dir=None).info.features["image"].shape
    return Source(
        name=name.replace("/", "_"),
        size=min(
            height or LARGEST_DEFAULT_SIZE, width or LARGEST_DEFAULT_SIZE, LARGEST_DEFAULT_SIZE
        ),
        channels=1 if channels == 1 else 3,
        episodes=EpisodeSettings(5, ANY_SHOT_DRAWINGS.shots, ANY_SHOT_DRAWINGS.queries),
        split_rule=split_at_random,
        fetch=partial(download, name),
    )


def download(
    name: str,
    scratch: Path,
    folder: Path | None,
    splits: Sequence[str] = (),
    wanted_files: Sequence[str] = (),
    numbered: bool = False,
) -> LabelledImages:
    """The labelled images of the given splits, or of all. Files in `folder` are not fetched again.

    `scratch` serves this one data set: TFDS would take another's files of the same name for its
    own. `wanted_files` are the ones to ask the user for, if fewer will do than the builder needs.
    `numbered` names the classes 001, 002, ...
    """
    tfds = _library()
    builder = _builder(name, scratch)
    urls = {info.filename: url for url, info in (builder.url_infos or {}).items()}
    remedy = (
        "Download its files into a folder and name that with --from, or into the data set's "
        "subfolder of $MBTOOL_SOURCES."
    ) + "".join(f"\n  {urls.get(file, file)}" for file in wanted_files or urls)
    missing = [url for file, url in urls.items() if not (folder and (folder / file).exists())]
    if missing and not _answers(missing[0]):
        raise MbtoolError(f"The source of '{name}' cannot be reached.", remedy)

    log.info("Fetching '%s' through TensorFlow Datasets.", name)
    tfds.disable_progress_bar()
    try:
        if missing and _names_just_its_files(builder):
            folder = _completed(folder, {x: urls[x] for x in urls if urls[x] in missing}, scratch)
        config = tfds.download.DownloadConfig(manual_dir=folder, try_download_gcs=False)
        with contextlib.redirect_stdout(io.StringIO()):
            builder.download_and_prepare(download_config=config)
    except tfds.core.download.download_manager.NonMatchingChecksumError as error:
        cause = f"A file of '{name}' has the wrong checksum: it may be an error page, or altered."
        raise MbtoolError(cause, remedy) from error
    except MbtoolError:
        raise
    except Exception as error:  # builders raise whatever their parsers and servers do
        if isinstance(signal := error.__cause__, KeyboardInterrupt | SystemExit):
            raise signal from None  # its extractor catches even these
        reason = " ".join(str(error).split())[:300]
        raise MbtoolError(f"Fetching '{name}' failed ({reason}).", remedy) from error
    for split in splits or builder.info.splits:
        yield from _labelled_images(builder, split, numbered)


def _names_just_its_files(builder: Any) -> bool:
    """Whether mbtool can fetch the builder's files by their URLs. If not, TFDS must fetch them."""
    urls = builder.url_infos
    names = {info.filename for info in urls.values()} - {None}
    is_for_all_configs = len(builder.BUILDER_CONFIGS) > 1 and len(urls) > 1
    is_on_drive = any("drive.google.com" in url for url in urls)
    return len(names) == len(urls) and not (is_for_all_configs or is_on_drive)


def _completed(folder: Path | None, missing: dict[str, str], scratch: Path) -> Path:
    """Gather the user's files and download the rest here, as TFDS's downloader has no timeout."""
    (complete := scratch / "files").mkdir(parents=True)
    for path in folder.iterdir() if folder else ():
        (complete / path.name).symlink_to(path.resolve())
    for name, url in missing.items():
        downloading.download(url, complete / name, download_patience())
    return complete


def _library() -> Any:
    runtime.load_tensorflow()
    import tensorflow_datasets

    logging.getLogger("absl").setLevel(logging.ERROR)
    return tensorflow_datasets


def _builder(name: str, data_dir: Path | None) -> Any:
    tfds = _library()
    builder_name, _, config = name.partition("/")
    try:
        builder = tfds.builder_cls(builder_name)(data_dir=data_dir, config=config or None)
    except ValueError as error:
        raise UsageError(f"'{name}' cannot be loaded ({error}).", "Check its name.") from error
    features = builder.info.features
    kinds = {"image": tfds.features.Image, "label": tfds.features.ClassLabel}
    if not all(key in features and isinstance(features[key], kinds[key]) for key in kinds):
        raise UsageError(
            f"'{name}' is not an image-classification data set.",
            "Choose one that has an image and a label for each example.",
        )
    return builder


def _labelled_images(builder: Any, split: str, numbered: bool) -> LabelledImages:
    tfds = _library()
    class_names = builder.info.features["label"].names
    if numbered:
        class_names = [f"{number + 1:03d}" for number in range(len(class_names))]
    undecoded = tfds.decode.PartialDecoding(
        {"image", "label"}, decoders={"image": tfds.decode.SkipDecoding()}
    )
    for example in builder.as_dataset(split, decoders=undecoded).batch(256).as_numpy_iterator():
        for label, content in zip(example["label"], example["image"], strict=True):
            if label < 0:  # a test set whose labels are withheld
                continue
            image = decode(content)
            if builder.name == "emnist":  # stored transposed
                image = image.transpose(Image.Transpose.TRANSPOSE)
            yield class_names[label], image


def _answers(url: str) -> bool:
    """Whether the server replies soon. TFDS itself would try again and again."""
    import requests

    if not url.startswith("http"):
        return True

    def ask(_arrivals: object) -> bool:
        with requests.get(url, stream=True, timeout=PATIENCE_SECONDS) as response:
            return bool(response.ok)

    try:
        return watched(ask, PATIENCE_SECONDS)
    except (Silence, requests.RequestException):
        return False
