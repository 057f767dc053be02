"""Files that the user names for results. Only mbtool's own unedited output is replaced unasked."""

import mimetypes
import os
import shutil
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple

from mbtool.errors import UsageError
from mbtool.io.files import atomic_file, file_digest, remove_scratch_beside

# Files that a folder needs, by a file that marks such a folder.
NEEDED_BESIDE = {
    "run.json": ("run.json", "log.json", "best.h5", "latest.h5", "support.h5", "imported.h5"),
    "dataset.json": ("dataset.json", "store.h5"),
    "model.safetensors": ("config.json", "model.safetensors"),
}


class Ledger(NamedTuple):
    """What mbtool has written: an empty file, named by its digest, for each result."""

    folder: Path
    force: bool  # whether this command may replace other files too


ledger = ContextVar[Ledger]("ledger")  # of the running command


def check_no_input(out: Path, inputs: Iterable[str | os.PathLike[str]]) -> None:
    """Refuse an `out` that is an input, an image or part of a run, as when a wildcard follows."""
    if out.is_file() and (what := _what_would_be_lost(out, inputs)):
        raise UsageError(
            f"{out} is {what}, and would be lost.",
            "Follow --out with the file to write, such as results.csv, and then the inputs.",
        )


def check_replaceable(out: Path) -> None:
    folder, force = ledger.get()
    if force or not out.is_file():
        return
    remedy = "Choose another --out, or replace it with --force."
    if not out.stat().st_mode & stat.S_IWUSR:
        raise UsageError(f"{out} is read-only, and would be lost.", remedy)
    if out.stat().st_size and not (folder / file_digest(out)).exists():
        cause = f"{out} has been edited or is not mbtool's own output, and would be lost."
        raise UsageError(cause, remedy)


@contextmanager
def results_file(out: Path) -> Iterator[Path]:
    """Like `output_file`, but just before replacing `out`, check that no edits would be lost."""
    with output_file(out) as draft:
        yield draft
        check_replaceable(out)
        if draft.is_file():
            with suppress(OSError):  # the workspace may be read-only
                ledger.get().folder.mkdir(parents=True, exist_ok=True)
                (ledger.get().folder / file_digest(draft)).touch()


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


def _what_would_be_lost(out: Path, inputs: Iterable[str | os.PathLike[str]]) -> str | None:
    status, real = out.stat(), through_link(out)
    for each in inputs:
        with suppress(OSError, ValueError):  # most arguments are no files
            if os.path.samestat(status, os.fstat(0) if each == "-" else Path(each).stat()):
                return "an input of this command"
    if (mimetypes.guess_type(real.name)[0] or "").startswith("image/"):
        return "an image"
    for mark, needed in NEEDED_BESIDE.items():
        if real.name in needed and real.with_name(mark).exists():
            return "a part of a run, a data set or an encoder"
    return None
