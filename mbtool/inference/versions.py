"""Earlier versions of a saved classifier. Each is a run of its own: NAME.v1, NAME.v2 and so on."""

import filecmp
import logging
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from mbtool.errors import MbtoolError
from mbtool.inference.support_file import saved_counts
from mbtool.io import privacy
from mbtool.io.files import scratch_beside
from mbtool.names import some_of
from mbtool.runs.run import Run
from mbtool.workspace import Workspace

LONGEST_STEM = 90  # so that the version's number still fits into a run's name

log = logging.getLogger(__name__)


def keep_version(workspace: Workspace, name: str, new: Path, files: Sequence[str]) -> None:
    """Copy the saved classifier that `new` is about to replace, and say how the two differ."""
    folder, stem = workspace.run_folder(name), name[:LONGEST_STEM]

    def is_same(other: Path) -> bool:
        return filecmp.cmpfiles(folder, other, files, shallow=False)[0] == list(files)

    if is_same(new):
        return
    found = (re.fullmatch(rf"{re.escape(stem)}\.v(\d+)", x.name) for x in folder.parent.iterdir())
    last = max((int(each[1]) for each in found if each), default=0)
    if not is_same(workspace.run_folder(version := f"{stem}.v{last}")):
        kept = workspace.run_folder(version := f"{stem}.v{last + 1}")
        with scratch_beside(kept) as draft:
            draft.mkdir()
            for file in (each for each in files if (folder / each).exists()):
                shutil.copy2(folder / file, draft)
            privacy.restrict(draft, [folder])
            draft.rename(kept)
    undo = f"mbtool predict {version} --save {name} --force"
    log.info("The earlier '%s' is kept as '%s'. To go back to it: %s", name, version, undo)
    with suppress(MbtoolError):  # the earlier one may be damaged, and be replaced for that reason
        log.info("%s", " ".join(_changes(Run(folder), Run(new))))


def _changes(old: Run, new: Run) -> Iterator[str]:
    before, after = (saved_counts(each.saved_support).keys() for each in (old, new))
    if came := sorted(after - before):
        yield f"New classes: {some_of(came)}."
    if went := sorted(before - after):
        yield f"Classes that are gone: {some_of(went)}."
    if before == after:
        yield "The classes are the same."
