"""Files that the user names for mbtool to write, and the one rule on what they may replace.

- An input, an image or a part of a run is never replaced (`check_no_input`).
- A file is replaced unasked only if it is mbtool's own and unedited (`check_unedited`).
- An export or a saved classifier needs --force, and replaces only its own kind (`check_forced`).
"""

import mimetypes
import os
import shutil
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from mbtool.errors import MbtoolError, UsageError
from mbtool.io.files import atomic_file, file_digest, remove_scratch_beside

# Files that a folder needs, by a file that marks such a folder.
NEEDED_BESIDE = {
    "run.json": ("run.json", "log.json", "best.h5", "latest.h5", "support.h5", "imported.h5"),
    "dataset.json": ("dataset.json", "store.h5"),
    "model.safetensors": ("config.json", "model.safetensors"),
}


class Output(NamedTuple):
    """A file that the user has named for results."""

    path: Path
    ledger: Path  # a folder with an empty file for each earlier result, named by its digest
    force: bool = False


def check_no_input(out: Path, inputs: Iterable[str | os.PathLike[str]]) -> None:
    """Refuse an `out` that is an input, an image or part of a run, as when a wildcard follows."""
    if out.is_file() and (what := _what_would_be_lost(out, inputs)):
        raise UsageError(
            f"{out} is {what}, and would be lost.",
            "Follow --out with the file to write, such as results.csv, and then the inputs.",
        )


def check_unedited(out: Path, force: bool, is_own: Callable[[Path], bool], otherwise: str) -> None:
    """Without `force`, refuse to replace a file unless it is writable, and empty or `is_own`."""
    if force or not out.is_file():
        return
    remedy = "Choose another name, or replace it with --force."
    if not out.stat().st_mode & stat.S_IWUSR:
        raise UsageError(f"{out} is read-only, and would be lost.", remedy)
    if out.stat().st_size and not is_own(out):
        raise UsageError(f"{out} {otherwise}, and would be lost.", remedy)


def check_forced(existing: str, force: bool, kind: str, is_of_kind: bool) -> None:
    """Refuse to replace what exists, unless it is of the kind to be written and `force` is set."""
    if not (force and is_of_kind):
        remedy = ", or replace it with --force" if is_of_kind else f": it is no {kind}"
        raise MbtoolError(f"{existing} already exists.", f"Choose another name{remedy}.")


def check_replaceable(out: Output) -> None:
    def is_in_ledger(path: Path) -> bool:
        return (out.ledger / file_digest(path)).exists()

    otherwise = "has been edited or is not mbtool's own output"
    check_unedited(out.path, out.force, is_in_ledger, otherwise)


@contextmanager
def results_file(out: Output) -> Iterator[Path]:
    """Like `output_file`, but just before replacing `out`, check that no edits would be lost."""
    with output_file(out.path) as draft:
        yield draft
        check_replaceable(out)
        if draft.is_file():
            with suppress(OSError):  # the workspace may be read-only
                out.ledger.mkdir(parents=True, exist_ok=True)
                (out.ledger / file_digest(draft)).touch()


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
