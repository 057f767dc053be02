"""A run adapted to one support set."""

import logging
import os
import threading
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from mbtool.errors import UsageError
from mbtool.inference.answers import Prediction, Skipped, SupportReport
from mbtool.inference.check import Check
from mbtool.inference.drawn import answered_by, draw
from mbtool.inference.gathering import gather, without
from mbtool.inference.learned import Learned
from mbtool.inference.listing import SupportSource
from mbtool.inference.loaded_run import LoadedRun
from mbtool.inference.reader import Given, Read, each_image, one_or_several
from mbtool.inference.saving import classifier_files, new_classifier, write_classifier
from mbtool.inference.score import Score
from mbtool.inference.scoring import score_of
from mbtool.inference.sorting import sort_answers
from mbtool.inference.support import Support
from mbtool.names import as_text, some_of
from mbtool.process.progress import track
from mbtool.uncertainty.decisions import Limits

log = logging.getLogger(__name__)


class Classifier:
    """A model that has learned some classes. Get one from `Model.adapt`.

    Several threads may use it at once.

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

    def __init__(self, model: LoadedRun, support: Support) -> None:
        self.model, self.learned, self._changing = model, Learned(model, support), threading.Lock()

    @property
    def support(self) -> Support:
        return self.learned.support

    @property
    def classes(self) -> list[str]:
        return self.support.classes

    @property
    def report(self) -> SupportReport:
        return self.learned.report

    def predict(
        self,
        images: Iterable[Given],
        max_error: float | None = None,
        max_miss: float | None = None,
        features: bool = False,
    ) -> Iterator[Prediction | Skipped]:
        """Classify images. They are read a batch at a time, so there may be any number.

        Args:
            images: Paths of files or folders, Pillow images, or arrays of [height, width] or
                [height, width, channels]. A folder stands for every file under it, and a CSV
                file for the images or [boxes](predict.md#parts-of-images) that it lists.
            max_error: As for `Model.adapt`, in place of the classifier's own.
            max_miss: Likewise. With either, each prediction has a `decision`. If the labels
                cannot back them, nothing is accepted, and `report.warnings` says what would help.
            features: Whether each prediction is to carry its image's `features`.

        Yields:
            One answer for each image, in order: a `Prediction`, or `Skipped` if it is unreadable.

        Examples:
            >>> answers = classifier.predict(["new_images/"])
            >>> [answer.label for answer in answers]
            ['arc', 'arc', 'hook', 'hook', 'zigzag', 'zigzag']
        """
        learned = self.learned
        limits = learned.support.choices.but(max_error=max_error, max_miss=max_miss).limits
        self.warn_of(learned.shortfalls(limits))
        return self._answers(learned, images, limits, features)

    def draw_check(
        self,
        images: Iterable[Given] | Given,
        count: int = 100,
        seed: int = 0,
        max_error: float | None = None,
        max_miss: float | None = None,
    ) -> Check:
        """Draw a random sample of a folder, whose true labels will say how good the answers are.

        Rare classes and doubtful images are a little likelier to be drawn, and the report allows
        for that. An image that has a label is never drawn.

        Args:
            images: The whole folder, in any form that `predict` takes.
            count: How many to draw, at most. Decide it now: a sample cannot grow later.
            seed: The same seed draws the same sample.
            max_error: What the check is to earn a threshold for. The default is the classifier's
                own, or else 0.1.
            max_miss: As for `Model.adapt`.

        Raises:
            MbtoolError: There is no readable image without a label.

        Examples:
            >>> len(classifier.draw_check(["new_images/"], count=4).paths)
            4
        """
        model, learned, given = self.model, self.learned, list(one_or_several(images))
        limits = learned.support.choices.but(max_error=max_error, max_miss=max_miss).limits
        names = [os.fspath(each) for each in given if isinstance(each, str | os.PathLike)]
        # A file that is named twice counts once, and the order of the files changes nothing.
        once = {Path(name).absolute(): (name, image) for name, image in each_image(given)}
        folder = [once[key] for key in sorted(once)]
        tracked = track(folder, len(folder), "Classifying")
        answered = answered_by(learned, model.reader, tracked, names)
        drawn = draw(model.run.name, learned, answered, limits, count, seed)
        return Check(drawn, classifier_files(model, learned), model.workspace)

    def score(self, labelled: SupportSource) -> Score:
        """Score the classifier on images whose classes are known.

        Args:
            labelled: A folder, archive, CSV file or dictionary, as for `Model.adapt`. Rows that
                are only a model's guesses are left out.

        Raises:
            MbtoolError: It has no readable image with a label.

        Examples:
            >>> classifier.score("new_images/").per_class["hook"].recall
            1.0
        """
        return score_of(self.learned, self.model.reader, labelled)

    def sort_into(
        self,
        folder: str | os.PathLike[str],
        answers: Iterable[Prediction | Skipped],
        link: bool = False,
    ) -> dict[str, int]:
        """Copy images into a subfolder for each class. No file of yours is moved or replaced.

        An image whose decision is "review" or "unknown" goes to `_review` or `_unknown`. One of
        the classifier's own examples goes where its label says. Copies that an earlier call left
        in another class move to the new one, if they are unchanged. A guess never moves one that
        you have moved, or that a label has placed.

        Args:
            folder: Where the subfolders go. It must not hold the images.
            answers: What `predict` gave for files.
            link: Whether to make symbolic links in place of copies.

        Returns:
            The number of images, by the name of their subfolder.

        Examples:
            >>> classifier.sort_into("sorted", classifier.predict(["new_images/"]))
            {'arc': 2, 'hook': 2, 'zigzag': 2}
        """
        predictions = [each for each in answers if isinstance(each, Prediction)]
        return sort_answers(Path(folder), predictions, self.support, self.model.reader, link)

    def add(self, *support: SupportSource) -> "Classifier":
        """Learn more labelled images. An image that it knows already takes its new label.

        Args:
            *support: As for `Model.adapt`.

        Returns:
            This classifier, which now answers as if it had been given them all at first.

        Examples:
            >>> classifier.add({"hook": ["new_images/hook/020.png"]}).report.classes["hook"].count
            6
        """
        with self._changing:
            self._learn(gather(support, self.learned.support, self.model.reader))
        return self

    def remove(self, images: Iterable[Given] | Given) -> "Classifier":
        """Forget labelled images. A class goes with its last image.

        Args:
            images: Paths as the report gives them, or the images in any form that `predict` takes.

        Returns:
            This classifier.

        Raises:
            MbtoolError: An image is not among its examples, or none would be left. Nothing has
                then changed.

        Examples:
            >>> classifier.remove(["examples_by_class/arc/000.png"]).report.classes["arc"].count
            7
        """
        with self._changing:
            support = self.learned.support
            rest = without(support, self._places(support, images))
            if not rest.examples:
                raise UsageError("That would leave no example.", "Add others first.")
            self._learn(rest)
        return self

    def save(self, name: str, force: bool = False) -> None:
        """Keep the classifier, with all that shapes its answers, as a run of the workspace.

        Args:
            name: The run's name.
            force: Whether to replace a saved classifier of that name, which is then kept as an
                [earlier version](shipping.md#updating-a-classifier). A trained run never is.

        Raises:
            MbtoolError: The name is taken, or is not valid.

        Examples:
            >>> classifier.save("strokes")
            >>> load("strokes").adapt().classes
            ['arc', 'hook', 'zigzag']
        """
        with new_classifier(self.model.workspace, name, force) as draft:
            write_classifier(draft, self.model, self.learned)

    def warn_of(self, warnings: Iterable[str]) -> None:
        # Each that is new is logged, and added to the report.
        for warning in warnings:
            if warning not in self.report.warnings:
                self.report.warnings.append(warning)
                log.warning("%s", warning)

    def _learn(self, support: Support) -> None:
        changed = support.noting_the_check_of(self.support)
        self.learned = Learned(self.model, replace(changed, is_as_saved=False))

    def _answers(
        self, learned: Learned, images: Iterable[Given], limits: Limits, features: bool
    ) -> Iterator[Prediction | Skipped]:
        ranges = learned.support.ranges
        for batch in self.model.reader.batches(each_image(images), ranges, learned.bank):
            self.warn_of(ranges.warnings())
            read = [each for each in batch if isinstance(each, Read)]
            answers = learned.predictions(read, limits, features)
            yield from (each if isinstance(each, Skipped) else next(answers) for each in batch)

    def _places(self, support: Support, images: Iterable[Given] | Given) -> set[int]:
        """The images' places among the examples, by path (the file may be gone) or content."""
        named, paths = list(each_image(images)), {example.path for example in support.examples}
        by_path = {as_text(name) for name, image in named if isinstance(image, str)} & paths
        others = [each for each in named if as_text(each[0]) not in by_path]
        read = [x for batch in self.model.reader.batches(others, support.ranges) for x in batch]
        contents = {each.content for each in read if isinstance(each, Read)}
        known = {example.content for example in support.examples}
        if strangers := [x.path for x in read if isinstance(x, Skipped) or x.content not in known]:
            raise UsageError(
                f"These are not among the classifier's examples: {some_of(strangers)}.",
                "Name only images that it was given.",
            )
        return {
            place
            for place, example in enumerate(support.examples)
            if example.path in by_path or example.content in contents
        }
