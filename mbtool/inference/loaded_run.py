"""A run, with what it takes to answer for single images."""

from functools import cached_property
from pathlib import Path

from mbtool.images.value_ranges import checked_range
from mbtool.inference import support_file
from mbtool.inference.heads import head_of
from mbtool.inference.heads.protocol import Head
from mbtool.inference.reader import Reader
from mbtool.inference.support import Support
from mbtool.runs.run import Run
from mbtool.uncertainty.balancing import Weights, trained_weights
from mbtool.workspace import Workspace


class LoadedRun:
    def __init__(
        self, workspace: Workspace, run: Run, encoder_folder: Path | None, size: int | None = None
    ) -> None:
        self.workspace, self.run = workspace, run
        run.check_usable(workspace)
        self.reader = Reader(workspace, run, encoder_folder, size)

    @cached_property
    def head(self) -> Head:
        """The run's head. It is built on first use, so bad input fails before TensorFlow loads."""
        return head_of(self.run)

    @cached_property
    def balancing(self) -> Weights:
        """The network that balances the classes for a folder. Every run has the same."""
        return trained_weights()

    def own_support(self, value_range: tuple[float, float] | None = None) -> Support:
        """The examples of a saved classifier, and none for any other run."""
        path = self.run.saved_support
        own = support_file.load(path, self.reader.wanted.pretrained) if path.exists() else Support()
        if value_range:
            own.ranges.given = checked_range(*value_range)
        return own
