"""Removes the files that commands can make again, and whatever killed commands left behind."""

from collections.abc import Iterator
from contextlib import nullcontext, suppress
from pathlib import Path

from mbtool.data.dataset import open_dataset
from mbtool.encoders.conversion import bundled_name, encoders_folder
from mbtool.encoders.engines import COMPILED_FOLDER
from mbtool.errors import MbtoolError
from mbtool.io.files import SCRATCH_NAME, remove_scratch
from mbtool.maintenance.abandoned import abandoned_folders
from mbtool.workspace import Workspace

OWN_FOLDERS = ("data", "runs", "builtin", "experiments", "cache")


def clean(workspace: Workspace, dry_run: bool) -> dict[Path, int]:
    """Remove only files that mbtool itself named, and return the bytes freed in each place."""
    sizes = {}
    for leftover in (*_unfinished(workspace), *abandoned_folders()):
        inside = [leftover, *leftover.rglob("*")]
        sizes[leftover] = sum(path.lstat().st_size for path in inside if path.is_file())
        if not dry_run:
            remove_scratch(leftover)
    for folder, patterns in _rebuildable(workspace):
        found = {path for each in patterns for path in folder.glob(each) if path.is_file()}
        # A classifier that was saved from a bundle needs its encoder, and may have no network.
        files = {path for path in found if not path.match(bundled_name("*"))}
        if not files:
            continue
        sizes[folder] = sum(path.stat().st_size for path in files)
        if not dry_run:
            for path in files:
                path.unlink(missing_ok=True)
            for emptied in sorted([folder, *folder.glob("**/")], reverse=True):
                with suppress(OSError):
                    emptied.rmdir()
    return sizes


def _unfinished(workspace: Workspace) -> Iterator[Path]:
    """Yield scratch files and folders, except those of a data set or run that is in use."""
    found = [*workspace.root.glob(".*.partial")]
    found += [each for name in OWN_FOLDERS for each in (workspace.root / name).rglob(".*.partial")]
    for scratch in found:
        named = SCRATCH_NAME.fullmatch(scratch.name)
        if not named or any(folder in found for folder in scratch.parents):
            continue
        owner, parts = workspace, scratch.with_name(named[1]).relative_to(workspace.root).parts
        # Each cached folder of images is a workspace of its own, with its own locks.
        if parts[:2] == ("cache", "images") and len(parts) > 4:
            owner, parts = Workspace(workspace.root.joinpath(*parts[:3])), parts[3:]
        lock = {"data": "data-", "runs": "run-"}.get(parts[0])
        with (
            owner.lock_if_free(lock + parts[1]) if lock and parts[1:] else nullcontext(True) as free
        ):
            if free:
                yield scratch


def _rebuildable(workspace: Workspace) -> Iterator[tuple[Path, list[str]]]:
    yield (
        workspace.cache,
        ["embeddings/*", "encoders/*.tflite", "images/*/data/**/*", "images/*/.locks/*"],
    )
    yield encoders_folder(), ["*.tflite", f"{COMPILED_FOLDER}/*.blob"]
    for name in workspace.data_names():
        with suppress(MbtoolError):
            dataset = open_dataset(workspace, name)
            if not dataset.info.with_images:  # shards with pixels were written for other programs
                yield from ((each, ["*/*.tfrecord"]) for each in dataset.folder.glob("episodes-v*"))
    for parent in ("runs", "builtin"):
        yield from ((each, ["*.h5"]) for each in workspace.root.glob(f"{parent}/*/predictions"))
