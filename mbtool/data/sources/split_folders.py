"""A published data set as it is passed round: {train,val,test}/CLASS/ folders of images."""

from dataclasses import replace
from pathlib import Path, PurePosixPath

from mbtool.data.sources.archives import is_image
from mbtool.data.sources.contents import digest_of_files
from mbtool.data.sources.source import LabelledImages, Source
from mbtool.errors import MbtoolError
from mbtool.images.decoding import decode
from mbtool.images.folders import files_under, subfolders
from mbtool.io.files import reading_archive
from mbtool.names import class_name

FOLDER_NAMES = {"train": ("train",), "val": ("val", "valid", "validation"), "test": ("test",)}


def from_split_folders(source: Source, folder: Path | None) -> Source | None:
    """A source that reads the folder, or None unless it has three splits of different classes."""
    if not folder:
        return None
    by_name = {each.name.lower(): each for each in subfolders(folder)}
    places = [
        (place, split)
        for split, names in FOLDER_NAMES.items()
        for name in by_name.keys() & names
        for place in subfolders(by_name[name])
    ]
    splits = {class_name(place.name): split for place, split in places}
    if len(splits) < len(places) or set(splits.values()) != set(FOLDER_NAMES):
        return None
    classes = [(class_name(place.name), split, _images_in(place)) for place, split in places]
    if empty := [name for name, _, paths in classes if not paths]:
        raise MbtoolError(
            f"The class '{empty[0]}' in {folder} has no PNG or JPEG images.", "Unpack it again."
        )

    def images(_scratch: Path, _folder: Path | None) -> LabelledImages:
        for name, _, paths in classes:
            for path in paths:
                with reading_archive(path):
                    image = decode(path.read_bytes())
                yield name, image

    is_published = source.split_rule(list(splits)) == splits
    listing = [(f"{split}/{name}", path) for name, split, paths in classes for path in paths]
    return replace(
        source,
        local=(),
        fetch=images,
        split_rule=lambda _names: splits,
        digest=digest_of_files(listing),
        reduced=None if is_published else "split by its folders, not by the published class lists",
    )


def _images_in(folder: Path) -> list[Path]:
    return [path for path in files_under(folder) if is_image(PurePosixPath(path.name), depth=0)]
