"""A run adapted to one support set."""

import itertools
import logging
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from mbtool.data.images import AnyImage, UnreadableImage, read_input
from mbtool.data.names import as_text
from mbtool.errors import MbtoolError
from mbtool.evaluation.lone_image import never_alone
from mbtool.files import replace_folder, scratch_beside
from mbtool.inference import support as supports
from mbtool.inference.reader import BATCH, Given, each_image
from mbtool.inference.rehearsal import Rehearsal
from mbtool.metrics.answers import Prediction, Skipped
from mbtool.runs.run import LOG_FILE, RUN_FILE
from mbtool.workspace import Workspace

if TYPE_CHECKING:
    from mbtool.inference.model import Model

log = logging.getLogger(__name__)


class Classifier:
    """Made by `Model.adapt`. Public: `classes`, `report`, `predict` and `save`."""

    def __init__(
        self, model: "Model", support: supports.Support, coverage: float, prior: str
    ) -> None:
        self.model, self.support, self.classes = model, support, support.classes
        inputs = np.stack([example.inputs for example in support.examples])
        self.posterior, known = model.graphs.adapt(inputs, support.labels)
        rehearsal = Rehearsal(
            support, lambda kept: model.graphs.rehearse(self.posterior, known, kept).numpy()
        )
        self.report, self.bars = rehearsal.report(coverage), rehearsal.bars(coverage)
        self.prior = rehearsal.sizes if prior == "support" else np.ones(len(self.classes))

    def predict(self, images: Iterable[Given]) -> Iterator[Prediction | Skipped]:
        """One answer per image, in order, a batch at a time. A folder stands for all under it."""
        named = each_image(images)
        while batch := [self._read(*each) for each in itertools.islice(named, BATCH)]:
            self._warn_of_new_ranges()
            readable = [each for each in batch if not isinstance(each, Skipped)]
            answers = self._answers(readable)
            yield from (each if isinstance(each, Skipped) else next(answers) for each in batch)

    def save(self, name: str) -> None:
        """As a run of the workspace, which needs no support set and can take more."""
        run = self.model.run
        folder = free_run_folder(self.model.workspace, name)
        with self.model.workspace.training(name), scratch_beside(folder) as draft:
            draft.mkdir()
            for file in (RUN_FILE, LOG_FILE, run.best_checkpoint.name):
                shutil.copyfile(run.folder / file, draft / file)
            supports.save(draft / run.saved_support.name, self.support)
            replace_folder(draft, free_run_folder(self.model.workspace, name))

    def _read(self, path: str, image: AnyImage) -> tuple[str, np.ndarray] | Skipped:
        try:
            name = as_text(path)
            return name, read_input(image, self.model.reader.format, self.support.ranges, name)
        except UnreadableImage as reason:
            return Skipped(as_text(path), as_text(reason))

    def _warn_of_new_ranges(self) -> None:
        for warning in self.support.ranges.warnings():
            if warning not in self.report.warnings:
                self.report.warnings.append(warning)
                log.warning("%s", warning)

    def _answers(self, images: list[tuple[str, np.ndarray]]) -> Iterator[Prediction]:
        inputs = never_alone(self.model.reader.inputs([pixels for _, pixels in images]))
        even, unknown = map(np.asarray, self.model.graphs.answer(self.posterior, inputs))
        weighted = even * self.prior.astype(np.float64)
        probabilities = weighted / weighted.sum(axis=1, keepdims=True)
        for row, (path, _) in enumerate(images):
            likeliest, *others = np.argsort(-probabilities[row], kind="stable")
            passes = (even[row] >= self.bars) | (unknown[row] >= 1)  # a blank page rules out none
            in_set = [likeliest, *(each for each in others if passes[each])]
            yield Prediction(
                path,
                label=self.classes[likeliest],
                probabilities=dict(zip(self.classes, probabilities[row].tolist(), strict=True)),
                set=[self.classes[each] for each in in_set],
                unknown=float(unknown[row]),
            )


def free_run_folder(workspace: Workspace, name: str) -> Path:
    folder = workspace.run_folder(name)
    if folder.exists():
        raise MbtoolError(f"A run named '{name}' already exists.", "Save it under another name.")
    return folder
