"""Files that the user names for results: never in place of an input, an image or a run's own."""

import mimetypes
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from mbtool.errors import UsageError
from mbtool.files import atomic_file, remove_scratch_beside

SNIFFED_BYTES = 8192
# Text files that a folder needs, by a file that marks such a folder.
NEEDED_BESIDE = {
    "run.json": ("run.json", "log.json"),
    "dataset.json": ("dataset.json",),
    "model.safetensors": ("config.json",),
}


def check_results_file(out: Path, inputs: Iterable[str | Path]) -> None:
    """Results are text. They may replace earlier ones, but nothing that the command reads."""
    if not out.is_file():
        return
    if what := _what_would_be_lost(out, inputs):
        raise UsageError(
            f"{out} is {what}, and would be lost.",
            "Follow --out with the file to write, such as results.csv, and then the inputs.",
        )


def check_figure_file(path: Path) -> None:
    """A figure may replace an earlier one, and no other picture."""
    if path.is_file() and path.stat().st_size and b"Matplotlib v" not in _start_of(path):
        raise UsageError(
            f"{path} is no figure of mbtool's, and would be lost.",
            "Choose another folder for --out.",
        )


def through_link(out: Path) -> Path:
    return Path(os.path.realpath(out)) if out.is_symlink() else out


@contextmanager
def output_file(out: Path) -> Iterator[Path]:
    """Write to the yielded path. A link stays a link, and a device or a pipe is written to."""
    if out.exists() and not out.is_file():
        yield out
        return
    target = through_link(out)
    remove_scratch_beside(target)
    with atomic_file(target) as draft:
        yield draft
        with suppress(OSError):
            shutil.copymode(target, draft)


def _what_would_be_lost(out: Path, inputs: Iterable[str | Path]) -> str | None:
    status, real = out.stat(), through_link(out)
    for each in inputs:
        with suppress(OSError, ValueError):  # most arguments are no files
            if os.path.samestat(status, os.fstat(0) if each == "-" else Path(each).stat()):
                return "an input of this command"
    if (mimetypes.guess_type(real.name)[0] or "").startswith("image/"):
        return "an image"
    start = _start_of(out)
    is_utf_16 = start.startswith((b"\xff\xfe", b"\xfe\xff"))
    if (b"\0" in start and not is_utf_16) or start[:3] in (b"P5\n", b"P6\n"):
        return "an image, or another file that is not text"
    for mark, needed in NEEDED_BESIDE.items():
        if real.name in needed and real.with_name(mark).exists():
            return "a part of a run, a data set or an encoder"
    return None


def _start_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(SNIFFED_BYTES)
