"""Keeping a classifier as a run of the workspace."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from mbtool.errors import MbtoolError
from mbtool.inference import support_file
from mbtool.inference.learned import Learned
from mbtool.inference.loaded_run import LoadedRun
from mbtool.inference.versions import keep_version
from mbtool.io.files import scratch_beside
from mbtool.io.replacing import replace_folder
from mbtool.io.temporary import TemporaryFolder
from mbtool.runs.run import LOG_FILE, RUN_FILE, RUN_FILES, Run
from mbtool.workspace import Workspace

SUPPORT_FILE = "support.h5"
CLASSIFIER_FILES = (RUN_FILE, LOG_FILE, "best.h5", SUPPORT_FILE)


def write_classifier(folder: Path, model: LoadedRun, learned: Learned) -> None:
    run, lesson = model.run, learned.folder.lesson if learned.folder else None
    settings = replace(run.settings, inputs=model.reader.wanted)
    Run.create(folder, settings, run.versions, bundled=run.bundled)
    for file in (LOG_FILE, run.best_checkpoint.name):
        shutil.copyfile(run.folder / file, folder / file)
    support = replace(learned.support, lesson=lesson)
    support_file.save(folder / SUPPORT_FILE, support, model.reader.patch_width)


def classifier_files(model: LoadedRun, learned: Learned) -> dict[str, bytes]:
    with TemporaryFolder() as folder:
        write_classifier(folder, model, learned)
        return {name: Path(folder, name).read_bytes() for name in CLASSIFIER_FILES}


@contextmanager
def new_classifier(workspace: Workspace, name: str, force: bool) -> Iterator[Path]:
    """Make the yielded folder. It becomes the run of that name only if the block succeeds.

    A classifier that it replaces is kept as an earlier version.
    """
    folder = folder_to_save_in(workspace, name, force)
    with workspace.training(name), scratch_beside(folder) as draft:
        yield draft
        if folder_to_save_in(workspace, name, force).exists():
            keep_version(workspace, name, draft, CLASSIFIER_FILES)
        replace_folder(draft, folder, RUN_FILES)


def folder_to_save_in(workspace: Workspace, name: str, force: bool) -> Path:
    folder = workspace.run_folder(name)
    is_classifier = (folder / SUPPORT_FILE).exists()
    if folder.exists() and not (force and is_classifier):
        remedy = ", or replace it with --force" if is_classifier else ": it is no saved classifier"
        raise MbtoolError(f"A run named '{name}' already exists.", f"Choose another name{remedy}.")
    return folder
