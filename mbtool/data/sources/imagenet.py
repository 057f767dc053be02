"""Data sets cut from a user's copy of ImageNet (ILSVRC 2012), which has a folder per WordNet ID."""

import csv
from collections import defaultdict
from dataclasses import replace
from functools import partial
from importlib import resources
from pathlib import Path

from mbtool.data.sources.archives import images_in_archives
from mbtool.data.sources.contents import digest_of_files
from mbtool.data.sources.source import ANY_SHOT_PHOTOS, LabelledImages, LocalFiles, Source
from mbtool.data.sources.split_folders import from_split_folders
from mbtool.data.store import SPLITS
from mbtool.episode import EpisodeSettings
from mbtool.errors import MbtoolError
from mbtool.images.decoding import UnreadableImage, upright
from mbtool.images.folders import files_under
from mbtool.io.files import damaged

MINI_ARCHIVES = ("train*.zip", "val.zip", "test.zip")
MINI_IMAGES_PER_CLASS = 600
TRAINING_FOLDERS = (".", "train", "ILSVRC/Data/CLS-LOC/train")


def splits_of(name: str) -> dict[str, str]:
    """The split of each of this data set's classes, by WordNet ID."""
    lines = resources.files(__package__).joinpath("imagenet_splits.txt").read_text().splitlines()
    rows = [line.split() for line in lines if line.startswith(name)]
    return {wordnet_id: split for _, split, *ids in rows for wordnet_id in ids}


def cut_from(source: Source, folder: Path | None) -> Source:
    """A source that reads the folder, if that is a copy of ImageNet, or else the given source."""
    classes = sorted(splits_of(source.name))
    roots = [folder / each for each in TRAINING_FOLDERS] if folder else []
    root = next((each for each in roots if any((each / c).is_dir() for c in classes)), None)
    if not (folder and root):
        return source
    if missing := [name for name in classes if not (root / name).is_dir()]:
        raise MbtoolError(
            f"{root} lacks {len(missing)} of the classes of {source.name}, such as {missing[0]}.",
            "Unpack every class of ImageNet's training set into a folder named by its WordNet ID.",
        )
    # Sort the files by the number in their names, as the published lists count them.
    files = {c: sorted(files_under(root / c), key=lambda p: (len(p.name), p.name)) for c in classes}
    reduced = None
    if source.name == MINI_IMAGENET.name:
        files, reduced = _mini_images(files, folder)

    def images(_scratch: Path, _folder: Path | None) -> LabelledImages:
        for name, paths in files.items():
            for path in paths:
                try:
                    yield name, upright(path)
                except UnreadableImage as reason:
                    raise damaged(path, reason, "Unpack it again.") from reason

    contents = digest_of_files([(name, path) for name, paths in files.items() for path in paths])
    return replace(source, local=(), fetch=images, digest=contents, reduced=reduced)


def _mini_images(
    files: dict[str, list[Path]], folder: Path
) -> tuple[dict[str, list[Path]], str | None]:
    lists = [folder / f"{split}.csv" for split in SPLITS]
    if not all(path.is_file() for path in lists):
        note = f"the first {MINI_IMAGES_PER_CLASS} images of each class, not the published lists"
        return {name: paths[:MINI_IMAGES_PER_CLASS] for name, paths in files.items()}, note
    listed = defaultdict(list)
    for path in lists:
        try:
            for row in csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines()):
                position = int(Path(row["filename"]).stem.removeprefix(row["label"]))
                listed[row["label"]].append(files[row["label"]][position - 1])
        except (LookupError, ValueError) as error:
            raise damaged(
                path, error, "Use Ravi and Larochelle's lists on whole classes."
            ) from error
    return listed, None


def _source(name: str, episodes: EpisodeSettings, full_count: int, remedy: str = "") -> Source:
    def ask_for_files(_scratch: Path, _folder: Path | None) -> LabelledImages:
        raise MbtoolError(
            f"{name} is cut from ImageNet, which cannot be downloaded without an account.",
            f"Name its training folder with --from, or make that $MBTOOL_SOURCES/{name}. A ready "
            f"copy will do too: train, val and test folders, with a folder per class.{remedy}",
        )

    def split_rule(names: list[str]) -> dict[str, str]:
        return dict.fromkeys(names, "train") | splits_of(name)

    return Source(
        name,
        84,
        3,
        episodes,
        split_rule,
        ask_for_files,
        full_count=full_count,
        layouts=(from_split_folders, cut_from),
    )


MINI_IMAGENET = replace(
    _source(
        "mini_imagenet",
        ANY_SHOT_PHOTOS,
        60_000,
        f" They may be zipped, as {', '.join(MINI_ARCHIVES)}.",
    ),
    local=(LocalFiles(MINI_ARCHIVES, partial(images_in_archives, MINI_ARCHIVES)),),
)
TIERED_IMAGENET = _source("tiered_imagenet", EpisodeSettings(5, (1, 50), 15), 779_165)
