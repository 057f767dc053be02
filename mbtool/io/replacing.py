"""Replacing a folder, so that no interruption loses it, and a user's files in it are kept."""

import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from mbtool.io import privacy
from mbtool.io.files import remove_scratch, scratch_name

PREVIOUS = ".previous"  # ends the hidden name of the old folder, until the new one stands


def replace_folder(draft: Path, folder: Path, own: Sequence[str]) -> None:
    """Put `draft` in the folder's place, keeping each file that fits no pattern in `own`."""
    restore(folder)
    privacy.restrict(draft)
    privacy.restrict(draft, [folder])
    if not folder.exists():
        draft.rename(folder)
        return
    _carry_over(folder, draft, own)
    _discard(_previous(folder))
    try:
        folder.rename(_previous(folder))
        draft.rename(folder)
    finally:
        restore(folder)
    _discard(_previous(folder))


def restore(folder: Path) -> None:
    """Put back a folder whose replacement was cut off between its two renames."""
    if not os.path.lexists(folder):
        with suppress(OSError):  # usually there is no previous folder
            _previous(folder).rename(folder)


def restore_all_in(parent: Path) -> None:
    for previous in parent.glob(f".?*{PREVIOUS}"):
        restore(previous.with_name(previous.name[1:].removesuffix(PREVIOUS)))


def _previous(folder: Path) -> Path:
    return folder.with_name(f".{folder.name}{PREVIOUS}")


def _discard(folder: Path) -> None:
    """Delete a folder, renaming it first so that a half-deleted one is never restored."""
    if os.path.lexists(folder):
        outgoing = scratch_name(folder.with_name(folder.name[1:].removesuffix(PREVIOUS)))
        try:
            folder.rename(outgoing)
        finally:
            remove_scratch(outgoing)


def _carry_over(folder: Path, draft: Path, own: Sequence[str]) -> None:
    for path in folder.rglob("*"):
        name = path.relative_to(folder).as_posix()
        is_own = any(fnmatchcase(name, pattern) for pattern in (*own, "*.partial"))
        if (path.is_symlink() or path.is_file()) and not (is_own or (draft / name).exists()):
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(path, draft / name, follow_symlinks=False)
