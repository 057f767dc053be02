"""A run adapted to one support set."""

import itertools
import logging
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from mbtool.batching import never_alone
from mbtool.data.images import AnyImage, UnreadableImage, read_input
from mbtool.data.names import as_text
from mbtool.errors import MbtoolError
from mbtool.files import replace_folder, scratch_beside
from mbtool.inference import support as supports
from mbtool.inference.answers import Prediction, Skipped
from mbtool.inference.cross_validation import CrossValidation
from mbtool.inference.loaded_run import LoadedRun
from mbtool.inference.reader import BATCH, Given, each_image
from mbtool.metrics.prediction_sets import probabilities_and_sets
from mbtool.runs.run import LOG_FILE, RUN_FILE
from mbtool.workspace import Workspace

log = logging.getLogger(__name__)


class Classifier:
    """A model that has learned some classes. Get one from `Model.adapt`.

    Attributes:
        classes: The names of the classes, sorted.
        report: What cross-validation says of the labelled images. Its `loo_accuracy` is the
            leave-one-out accuracy, its `classes` has each class's `count`, `loo_accuracy`,
            `suspect_paths` and `needs_more`, and it lists `skipped` files and `warnings`.

    Examples:
        >>> classifier = load("builtin:characters").adapt("examples_by_class/")
        >>> classifier.report.classes["arc"].count
        8
    """

    def __init__(
        self, model: LoadedRun, support: supports.Support, coverage: float, prior: str
    ) -> None:
        self.model, self.support, self.classes = model, support, support.classes
        inputs = np.stack([example.inputs for example in support.examples])
        self.posterior, known = model.graphs.adapt(inputs, support.labels)
        held_out = CrossValidation(
            support, lambda kept: model.graphs.answer_held_out(self.posterior, known, kept).numpy()
        )
        self.report, self.thresholds = held_out.report(coverage), held_out.thresholds(coverage)
        self.prior = held_out.sizes if prior == "support" else np.ones(len(self.classes))

    def predict(self, images: Iterable[Given]) -> Iterator[Prediction | Skipped]:
        """Classify images. They are read a batch at a time, so there may be any number.

        Args:
            images: Paths of files or folders, Pillow images, or arrays of [height, width] or
                [height, width, channels]. A folder stands for every file under it.

        Yields:
            One answer for each image, in order: a `Prediction`, or `Skipped` if it is unreadable.

        Examples:
            >>> answers = classifier.predict(["new_images/"])
            >>> [answer.label for answer in answers]
            ['arc', 'arc', 'hook', 'hook', 'zigzag', 'zigzag']
        """
        named = each_image(images)
        while batch := [self._read(*each) for each in itertools.islice(named, BATCH)]:
            self._warn_of_new_ranges()
            readable = [each for each in batch if not isinstance(each, Skipped)]
            answers = self._answers(readable)
            yield from (each if isinstance(each, Skipped) else next(answers) for each in batch)

    def save(self, name: str) -> None:
        """Keep the classifier, with its labelled images, as a run of the workspace.

        Args:
            name: A name that no run has yet.

        Raises:
            MbtoolError: The name is taken, or is not valid.

        Examples:
            >>> classifier.save("strokes")
            >>> load("strokes").adapt().classes
            ['arc', 'hook', 'zigzag']
        """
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
        probabilities, in_set = probabilities_and_sets(
            even, unknown, self.prior.astype(np.float64), self.thresholds, np
        )
        for row, (path, _) in enumerate(images):
            ranked = np.argsort(-probabilities[row], kind="stable")
            yield Prediction(
                path,
                label=self.classes[ranked[0]],
                probabilities=dict(zip(self.classes, probabilities[row].tolist(), strict=True)),
                set=[self.classes[each] for each in ranked if in_set[row, each]],
                unknown=float(unknown[row]),
            )


def free_run_folder(workspace: Workspace, name: str) -> Path:
    folder = workspace.run_folder(name)
    if folder.exists():
        raise MbtoolError(f"A run named '{name}' already exists.", "Save it under another name.")
    return folder
