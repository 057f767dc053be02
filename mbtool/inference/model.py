"""A trained run, ready to learn new classes."""

import os
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from mbtool import runtime
from mbtool.data.value_ranges import checked_range
from mbtool.errors import UsageError
from mbtool.evaluation.plan import check_trained
from mbtool.inference.classifier import Classifier
from mbtool.inference.reader import Reader
from mbtool.inference.support import Source, gather
from mbtool.runs.run import Run, open_run
from mbtool.workspace import Workspace

if TYPE_CHECKING:
    from mbtool.inference.graphs import Graphs

AnyPath = str | os.PathLike[str]


def load(
    run: AnyPath, *, workspace: AnyPath | None = None, encoder: AnyPath | None = None
) -> "Model":
    """`run` is a name, a folder or builtin:NAME. `encoder` is a folder with its encoder's files."""
    runtime.configure()
    place = Workspace.at(Path(workspace) if workspace else None)
    return Model(place, open_run(place, os.fspath(run)), Path(encoder) if encoder else None)


class Model:
    """Made by `load`. Public: `adapt`."""

    def __init__(self, workspace: Workspace, run: Run, encoder_folder: Path | None) -> None:
        self.workspace, self.run = workspace, run
        self.reader = Reader(workspace, run, encoder_folder)
        check_trained(run)

    @cached_property
    def graphs(self) -> "Graphs":
        runtime.load_tensorflow()
        from mbtool.inference.graphs import Graphs

        return Graphs(self.run)

    def adapt(
        self,
        *support: Source,
        coverage: float = 0.9,
        prior: str = "uniform",
        value_range: tuple[float, float] | None = None,
    ) -> Classifier:
        """Learn classes from folders of class folders, CSV files, or dicts of label to images.

        `value_range` gives black and white for images of more than 8 bits, such as (0, 4095).
        """
        if not 0 < coverage < 1:
            raise UsageError(f"The coverage is {coverage}.", "Ask for more than 0 and less than 1.")
        if prior not in ("uniform", "support"):
            raise UsageError(f"There is no prior '{prior}'.", "Choose uniform or support.")
        if not (support or self.run.saved_support.exists()):
            raise UsageError(
                f"'{self.run.name}' has no classes of its own.",
                "Give examples with --support: a folder with a subfolder per class, or a CSV file.",
            )
        chosen = checked_range(*value_range) if value_range else None
        gathered = gather(support, self.run.saved_support, self.reader, chosen)
        settings = self.run.settings
        if settings.recipe.fixed_ways and len(gathered.classes) != settings.episodes.ways:
            raise UsageError(
                f"The head of '{self.run.name}' is fixed at {settings.episodes.ways} classes, "
                f"and the support set has {len(gathered.classes)}.",
                "Use a run of the tuned preset, which takes any number.",
            )
        return Classifier(self, gathered, coverage, prior)
