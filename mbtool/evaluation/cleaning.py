"""Removing the files that commands make again by themselves."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from mbtool.data.dataset import open_dataset
from mbtool.errors import MbtoolError
from mbtool.workspace import Workspace


def clean(workspace: Workspace, dry_run: bool) -> dict[Path, int]:
    """The bytes freed in each folder. Only files of mbtool's own naming go."""
    sizes = {}
    for folder, patterns in _rebuildable(workspace):
        files = {path for each in patterns for path in folder.glob(each) if path.is_file()}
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


def _rebuildable(workspace: Workspace) -> Iterator[tuple[Path, list[str]]]:
    yield workspace.cache, ["embeddings.sqlite*", "images/*/data/**/*", "images/*/.locks/*"]
    for name in workspace.data_names():
        with suppress(MbtoolError):
            dataset = open_dataset(workspace, name)
            if not dataset.info.with_images:  # those shards are for other tools
                yield from ((each, ["*/*.tfrecord"]) for each in dataset.folder.glob("episodes-v*"))
    for parent in ("runs", "builtin"):
        yield from ((each, ["*.h5"]) for each in workspace.root.glob(f"{parent}/*/predictions"))
