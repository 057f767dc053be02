"""Finding the files that a table's rows name, wherever the table was written.

Paths start from the table's folder. If most lead nowhere, the files are looked for by name under
that folder. A row then means the file whose path ends most like its own. If that leaves two files
for a row, or two rows for a file, the table is refused.
"""

import filecmp
import itertools
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

from mbtool.errors import MbtoolError
from mbtool.images.boxes import split_box
from mbtool.images.folders import IMAGE_SUFFIX, files_under
from mbtool.names import as_text, from_text

MOST_SEARCHED = 500_000  # files
UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")  # as Label Studio adds it

Parts = tuple[str, ...]


def files_named(table: Path, cells: Sequence[str]) -> dict[str, Path]:
    """The file that each cell names, or if it is missing, the path where it should have been."""
    places = {cell: as_written(table, cell) for cell in cells}
    lost = [cell for cell, path in places.items() if not is_there(path)]
    return places | _searched(table, lost) if 2 * len(lost) > len(places) else places


def is_there(path: Path) -> bool:
    try:
        return Path(split_box(str(path))[0]).exists()
    except (OSError, ValueError):  # a name that is too long, or a folder that may not be entered
        return False


def as_written(table: Path, written: str) -> Path:
    """The path that a cell names, allowing for another system's separators and accents."""
    slashed = from_text(written).replace("\\", "/")
    spellings = [written, from_text(written)]
    spellings += [unicodedata.normalize(form, slashed) for form in ("NFC", "NFD")]
    spellings += [slashed.replace("\r\n", "\n")]  # an editor may have changed every line's end
    stem, suffix = os.path.splitext(slashed)  # noqa: PTH122 (Path would tidy the stem)
    spellings += [stem + suffix.lower(), stem + suffix.upper()]  # only some systems mind the case
    folders = [table.parent, *([table.resolve().parent] if table.is_symlink() else [])]
    places = (folder / each for folder in folders for each in dict.fromkeys(spellings))
    return next(filter(is_there, places), table.parent / written)


def _searched(table: Path, cells: list[str]) -> dict[str, Path]:
    by_name, folders_there = defaultdict(list), set()
    for path in itertools.islice(files_under(table.parent), MOST_SEARCHED):
        name = unicodedata.normalize("NFC", path.name)
        folders_there.add(unicodedata.normalize("NFC", path.parent.name))
        for key in {_folded(name), IMAGE_SUFFIX.sub("", name)}:
            by_name[key].append(path)
    folders_there.discard("")
    found, first_cell = {}, dict[Path, str]()
    for cell in cells:
        *folders, name = _parts_of(cell)
        named = by_name.get(_folded(name)) or by_name.get(UPLOAD_PREFIX.sub("", _folded(name)), [])
        shared = {path: _shared_ending(folders, path.parent.parts) for path in named}
        # Cameras reuse names, so a row for images/1.jpg is not about holiday/1.jpg. Only a path
        # from another machine may have a folder that is not here.
        is_relative = folders and not re.fullmatch(r"|\w:", folders[0]) and folders[-1].strip(".")
        needs_its_folder = bool(is_relative or (folders and folders[-1] in folders_there))
        if not named or (most := max(shared.values())) < needs_its_folder:
            continue
        found[cell] = file = _only(table, cell, [path for path in named if shared[path] == most])
        if _parts_of(other := first_cell.setdefault(file, cell)) != _parts_of(cell):
            raise MbtoolError(
                as_text(f"Both '{other}' and '{cell}' in {table} could mean {file}."),
                "Remove the rows whose files are gone, or write the paths from the table's folder.",
            )
    return found


def _folded(name: str) -> str:
    return IMAGE_SUFFIX.sub(lambda found: found[0].lower(), name)


def _parts_of(cell: str) -> Parts:
    """Split a path from any system, or a server's address for a file, into its parts."""
    if re.match(r"\w{2,}://|/data/", cell):
        address = urlsplit(cell.replace("[", "%5B").replace("]", "%5D"))
        cell = parse_qs(address.query).get("d", [unquote(address.path)])[0]
        cell = "/" + cell.lstrip("/")
    return tuple(re.split(r"[\\/]", unicodedata.normalize("NFC", from_text(cell))))


def _shared_ending(written: Sequence[str], found: Parts) -> int:
    pairs = zip(reversed(written), reversed(found), strict=False)
    return len(
        list(itertools.takewhile(lambda x: x[0] == unicodedata.normalize("NFC", x[1]), pairs))
    )


def _only(table: Path, cell: str, paths: list[Path]) -> Path:
    first, *others = paths
    for other in (each for each in others if not filecmp.cmp(first, each, shallow=False)):
        raise MbtoolError(
            as_text(f"Two files fit '{cell}' in {table}: {first} and {other}."),
            "Put the table in the folder of its images, or write their paths from its own folder.",
        )
    return first
