"""A run, with what it takes to answer for single images."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from mbtool import runtime
from mbtool.inference.reader import Reader
from mbtool.runs.run import Run
from mbtool.workspace import Workspace

if TYPE_CHECKING:
    from mbtool.inference.graphs import Graphs


class LoadedRun:
    def __init__(self, workspace: Workspace, run: Run, encoder_folder: Path | None) -> None:
        self.workspace, self.run = workspace, run
        self.reader = Reader(workspace, run, encoder_folder)
        run.check_trained()

    @cached_property
    def graphs(self) -> "Graphs":
        """TensorFlow loads only now, so that bad input is refused at once."""
        runtime.load_tensorflow()
        from mbtool.inference.graphs import Graphs

        return Graphs(self.run)
