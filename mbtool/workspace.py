"""The folder where all work lives, and what was last done in it."""

import itertools
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from filelock import FileLock, Timeout

from mbtool.errors import MbtoolError, UsageError
from mbtool.io.files import NO_LOCKS, read_json, without_locks, write_json
from mbtool.io.replacing import restore, restore_all_in


@dataclass(frozen=True)
class Recent:
    """What a command picks when it is given no name."""

    data: str | None = None
    runs: list[str] = field(default_factory=list)  # several, if they trained at the same time


@dataclass(frozen=True)
class Workspace:
    root: Path
    allow_code: bool = False  # whether opening a run may import the code that it names

    @classmethod
    def at(cls, root: Path | None, allow_code: bool = False) -> "Workspace":
        root = root or Path(os.environ.get("MBTOOL_WORKSPACE") or "mbtool-work")
        return cls(root, allow_code or os.environ.get("MBTOOL_ALLOW_CODE") == "1")

    def data_folder(self, name: str) -> Path:
        restore(folder := self.root / "data" / _checked(name))
        return folder

    def run_folder(self, name: str) -> Path:
        restore(folder := self.root / "runs" / _checked(name))
        return folder

    @property
    def cache(self) -> Path:
        """The folder for files that can be made again."""
        return self.root / "cache"

    def data_names(self) -> list[str]:
        return self._folders_holding("data/*/dataset.json")

    def run_names(self) -> list[str]:
        return self._folders_holding("runs/*/run.json")

    def claim_run_name(self, stem: str) -> str:
        """The first of stem-1, stem-2, ... whose folder this process is the one to create."""
        for number in itertools.count(1):
            try:
                self.run_folder(f"{stem}-{number}").mkdir(parents=True)
                break
            except FileExistsError:
                continue
        return f"{stem}-{number}"

    def recent(self) -> Recent:
        path = self.root / "recent.json"
        return read_json(path, Recent, "Delete it.") if path.exists() else Recent()

    def remember_data(self, name: str) -> None:
        with self.lock("recent"):
            write_json(self.root / "recent.json", replace(self.recent(), data=name), sources=())

    @contextmanager
    def training(self, name: str) -> Iterator[None]:
        """Lock a run for the block, so that no other command can train it."""
        with self.lock_if_free(f"run-{_checked(name)}") as held:
            if not held:
                raise MbtoolError(
                    f"Another command is training '{name}'.",
                    "Wait for it, or choose another --name.",
                )
            yield

    def remember_run(self, name: str) -> None:
        with self.lock("recent"):
            recent = self.recent()
            others = [run for run in recent.runs if run != name]
            overlapping = others if any(map(self._is_training, others)) else []
            write_json(
                self.root / "recent.json", replace(recent, runs=[*overlapping, name]), sources=()
            )

    @contextmanager
    def lock(self, name: str) -> Iterator[None]:
        with self.lock_if_free(name, wait=True):
            yield

    @contextmanager
    def lock_if_free(self, name: str, wait: bool = False) -> Iterator[bool]:
        """Yields whether it holds the lock."""
        (self.root / ".locks").mkdir(parents=True, exist_ok=True)
        with ExitStack() as locks:
            try:
                locks.enter_context(FileLock(self.root / ".locks" / name).acquire(blocking=wait))
                held = True
            except Timeout:
                held = False
            except OSError as error:
                if error.errno in NO_LOCKS:
                    raise without_locks(self.root, error) from error
                raise
            yield held

    def _is_training(self, name: str) -> bool:
        with self.lock_if_free(f"run-{_checked(name)}") as held:
            return not held

    def _folders_holding(self, pattern: str) -> list[str]:
        restore_all_in(self.root / Path(pattern).parts[0])
        names = (path.parent.name for path in self.root.glob(pattern))
        return sorted(name for name in names if not name.startswith("."))


def name_from(text: str) -> str:
    """A valid name for a data set, as near to the text as can be."""
    return re.sub(r"[^\w.+-]+", "_", text).lstrip(".+-")[:80] or "data"


def _checked(name: str) -> str:
    if not re.fullmatch(r"\w[\w.+-]{0,99}", name):
        raise UsageError(
            f"'{name}' cannot name a run or a data set.",
            "Use up to 100 letters, digits and _ . + -, starting with a letter or a digit.",
        )
    return name
