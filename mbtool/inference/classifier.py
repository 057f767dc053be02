"""A model that has learned some classes, as scripts use it."""

import logging
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from mbtool.errors import MbtoolError, UsageError
from mbtool.images.queries import Given, images_in, one_or_several
from mbtool.images.reference import ImageRef, Label
from mbtool.images.sorting import NAME_OF_DECISION, sort_images
from mbtool.images.sources import Source
from mbtool.inference import notebook, storage
from mbtool.inference.answers import Answers, Detection, Outcome, Skipped, SupportReport
from mbtool.inference.bundle import write_bundle
from mbtool.inference.certificate import Certificate
from mbtool.inference.check import Check
from mbtool.inference.drift import Watch
from mbtool.inference.groups import merged_batch
from mbtool.inference.predictor import Predictor
from mbtool.inference.sample import Sample
from mbtool.inference.score import Score, score_of
from mbtool.inference.training_set import TrainingSet
from mbtool.io.outputs import output_file
from mbtool.names import some_of
from mbtool.process.progress import track
from mbtool.uncertainty.decisions import Limits

NO_LONGER_CHECKED = (
    "This is no longer the classifier that was checked, so the threshold that its check earned "
    "does not apply. Give the check's sample as support too, or check again."
)

log = logging.getLogger(__name__)


class Classifier:
    """A model that has learned some classes. Get one from `Model.adapt`.

    Several threads may use it at once.

    Attributes:
        classes: The names of the classes, sorted.
        report: What cross-validation says of the labelled images. Its `loo_accuracy` is the
            leave-one-out accuracy, its `classes` has each class's `count`, `loo_accuracy`,
            `suspect_paths` and `needs_more`, and it lists `skipped` files and `warnings`.
        predictor: What it has learned, which answers for whole pools of images. `add` and `remove`
            put another in its place.

    Examples:
        >>> classifier = load("builtin:characters").adapt("examples_by_class/")
        >>> classifier.report.classes["arc"].count
        8
    """

    def __init__(
        self, predictor: Predictor, certificate: Certificate | None = None, is_known: bool = False
    ) -> None:
        """If its labels are known, as a saved classifier's are, it does not warn of them again."""
        self.model, self._changing = predictor.model, threading.RLock()
        self._report: SupportReport | None = None
        self._take(predictor, certificate or predictor.certificate, is_known)

    @property
    def classes(self) -> list[str]:
        return self.predictor.classes

    @property
    def report(self) -> SupportReport:
        with self._changing:
            if not self._report:
                report, notes = self.predictor.report(), self.predictor.training.notes
                warnings = notes.warnings if self._is_known else report.warnings
                self._report = replace(report, warnings=[*warnings, *self._of_the_check])
            return self._report

    def predict(
        self,
        images: Iterable[Given],
        max_error: float | None = None,
        max_miss: float | None = None,
        features: bool = False,
    ) -> Iterator[Outcome | Skipped]:
        """Classify images. They are read a batch at a time, so there may be any number.

        Args:
            images: Paths of files or folders, Pillow images, files' bytes, or arrays of
                [height, width] or [height, width, channels]. A DataFrame or a Hugging Face data set
                stands for its rows. A folder stands for every file under it, and a CSV
                file for the images or [boxes](predict.md#parts-of-images) that it lists.
            max_error: As for `Model.adapt`, in place of the classifier's own.
            max_miss: Likewise. With either, each prediction has a `decision`. If the labels
                cannot back them, nothing is accepted, and `report.warnings` says what would help.
            features: Whether each prediction is to carry its image's `features`.

        Yields:
            One answer for each image, in order: a `Prediction`, or `Skipped` if it is unreadable.
            With one class, it is a `Detection` in place of a `Prediction`.

        Examples:
            >>> answers = classifier.predict(["new_images/"])
            >>> [answer.label for answer in answers]
            ['arc', 'arc', 'hook', 'hook', 'zigzag', 'zigzag']
        """
        predictor = self.predictor
        limits = predictor.options.but(max_error=max_error, max_miss=max_miss).limits
        self.warn_of(predictor.shortfalls(limits))
        return self._predictions(predictor, images, limits, features)

    def draw_check(
        self,
        images: Iterable[Given] | Given,
        count: int = 100,
        seed: int = 0,
        max_error: float | None = None,
        max_miss: float | None = None,
        extend: Check | None = None,
    ) -> Check:
        """Draw a random sample of a folder, whose true labels will say how good the answers are.

        Rare classes and doubtful images are a little likelier to be drawn, and the report allows
        for that. An image that has a label is never drawn.

        Args:
            images: The whole folder, in any form that `predict` takes.
            count: How many to draw, at most.
            seed: The same seed draws the same sample.
            max_error: What the check is to earn a threshold for. The default is the classifier's
                own, or else 0.1.
            max_miss: As for `Model.adapt`.
            extend: A check of this classifier and folder, to which `count` images are added. It
                keeps its own seed and limits.

        Raises:
            MbtoolError: There is no readable image without a label, or `extend` is of others.

        Examples:
            >>> len(classifier.draw_check(["new_images/"], count=4).paths)
            4
        """
        predictor, given = self.predictor, list(one_or_several(images))
        limits = predictor.options.but(max_error=max_error, max_miss=max_miss).limits
        queries = [os.fspath(each) for each in given if isinstance(each, str | os.PathLike)]
        # A file that is named twice counts once, and the order of the files changes nothing.
        once = {Path(image.name).absolute(): image for image in images_in(given)}
        folder = track([once[key] for key in sorted(once)], len(once), "Classifying")
        parts, skipped = list[Answers](), list[str]()
        for _, lot in predictor.lots_of(folder):
            batch = predictor.embedder.embed(lot)
            skipped += [each.path for each in batch.skipped.values()]
            if batch.pool:
                parts.append(predictor.answer(merged_batch(batch, predictor.options.group)[0]))
        if not parts:
            raise MbtoolError("There is no readable image.", "Name a folder of new images.")
        warning = f"{len(skipped):,} files could not be read, and are left out: {some_of(skipped)}."
        answers, warnings = Answers.joined(parts), [warning] * bool(skipped)
        if extend:
            sample = extend.sample.extended(predictor, answers, count)
        else:
            sample = Sample.draw(predictor, answers, count, seed, limits, queries, warnings)
        return Check(sample, storage.files_of(predictor), self.model.workspace)

    def watch(self, recent: int | None = None) -> Watch:
        """What tells if later images [drift](inspection.md#drift) away from the checked folder.

        Args:
            recent: How many of the latest answers it keeps. By default it samples them all.

        Examples:
            >>> classifier.watch().can_tell
            False
        """
        return Watch(self.predictor, recent)

    def score(self, labelled: Source) -> Score:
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
        return score_of(self.predictor, labelled)

    def sort_into(
        self,
        folder: str | os.PathLike[str],
        answers: Iterable[Outcome | Skipped | Label],
        link: bool = False,
    ) -> dict[str, int]:
        """Copy images into a subfolder for each class. No file of yours is moved or replaced.

        An image whose decision is "review" or "unknown" goes to `_review` or `_unknown`. So does a
        flagged one, and under a limit one that only passes. One of
        the classifier's own examples goes where its label says. Copies that an earlier call left
        in another class move to the new one, if they are unchanged. A guess never moves one that
        you have moved, or that a label has placed.

        Args:
            folder: Where the subfolders go. It must not hold the images.
            answers: What `predict` gave for files. A `Label` among them is taken as your own.
            link: Whether to make symbolic links in place of copies.

        Returns:
            The number of images, by the name of their subfolder.

        Examples:
            >>> classifier.sort_into("sorted", classifier.predict(["new_images/"]))
            {'arc': 2, 'hook': 2, 'zigzag': 2}
        """
        examples, embedder = self.predictor.training.examples, self.predictor.embedder

        def label_for(answer: Outcome | Label) -> Label:
            if isinstance(answer, Label):
                return answer
            if own := examples.label_of(answer.image, answer.content):
                return own._replace(image=answer.image)
            if isinstance(answer, Detection):
                aside = "review" if any(self.predictor.options.limits) else ""
                decision = {"flag": "unknown", "pass": aside}.get(answer.decision, "")
                name = NAME_OF_DECISION.get(decision, answer.known_class)
                return Label(answer.image, name, "guessed", confidence=1 - answer.unknown)
            name = NAME_OF_DECISION.get(answer.decision or "", answer.label)
            return Label(answer.image, name, "guessed", confidence=float(answer.confidence))

        labels = [label_for(each) for each in answers if not isinstance(each, Skipped)]
        taught = [
            label
            for label, content in zip(examples.labels, examples.pool.contents, strict=True)
            if not (label.is_guess or label.image.box)
            and embedder.still_shows(label.image, content)
        ]
        return sort_images(Path(folder), self.classes, labels, taught, link)

    def add(self, *support: Source) -> "Classifier":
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
            self._learn(self.predictor.training.with_labels(support))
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
            rest = self.predictor.training.without(self._rows_of(images))
            if not rest.examples.taught:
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
        storage.save_as_run(self.model.workspace, name, storage.files_of(self.predictor), force)

    def bundle(self, file: str | os.PathLike[str]) -> None:
        """Write the classifier and its encoder as [one file](shipping.md#bundles), for `load`.

        Args:
            file: Where to write it. A file that is there is replaced.

        Raises:
            MbtoolError: The run needs TensorFlow to answer.

        Examples:
            >>> classifier.bundle("strokes.mbtool")
            >>> load("strokes.mbtool").adapt().classes
            ['arc', 'hook', 'zigzag']
        """
        with output_file(Path(file)) as draft:
            write_bundle(draft, self.predictor)

    def __reduce__(self) -> tuple[Callable[..., "Classifier"], tuple[object, ...]]:
        return self.model.restorer, (storage.files_of(self.predictor),)

    def _repr_html_(self) -> str:
        return notebook.of_classifier(self.predictor, self.report)

    def warn_of(self, warnings: Iterable[str]) -> None:
        # Each that is new is logged, and added to the report.
        for warning in warnings:
            if warning not in self.report.warnings:
                self.report.warnings.append(warning)
                log.warning("%s", warning)

    def _take(self, predictor: Predictor, certificate: Certificate | None, is_known: bool) -> None:
        self.predictor, self._is_known = predictor.with_certificate(certificate), is_known
        self._of_the_check = [NO_LONGER_CHECKED] * bool(
            certificate and not self.predictor.certificate
        )
        self._report = None

    def _learn(self, training: TrainingSet) -> None:
        earlier = self.predictor
        fitted = self.model.fit(training.in_groups(earlier.options.group), earlier.options, earlier)
        self._take(fitted, earlier.certificate, is_known=False)

    def _predictions(
        self, predictor: Predictor, images: Iterable[Given], limits: Limits, features: bool
    ) -> Iterator[Outcome | Skipped]:
        waiting, turn = dict[int, Outcome | Skipped](), 0  # a group's images may lie far apart
        for positions, given in predictor.lots_of(images_in(images)):
            waiting |= zip(positions, self._of_lot(predictor, given, limits, features), strict=True)
            while turn in waiting:
                yield waiting.pop(turn)
                turn += 1

    def _of_lot(
        self, predictor: Predictor, given: list[ImageRef], limits: Limits, features: bool
    ) -> Iterator[Outcome | Skipped]:
        batch, found = predictor.embedder.embed(given), iter(list[Outcome]())
        self.warn_of(predictor.embedder.ranges.warnings())
        if pool := batch.pool:
            self.warn_of(predictor.warnings_for(pool))
            groups, members = merged_batch(batch, predictor.options.group)
            owners = {row: number for number, rows in enumerate(members) for row in rows}
            answers = predictor.answer(groups).take([owners[row] for row in range(len(pool))])
            answers = replace(answers, images=pool.images)
            found = predictor.outcomes(answers, limits, pool, batch.readable(given))
        if pool and features:
            pairs = zip(found, predictor.embedder.encoder_features(pool), strict=True)
            found = (replace(answer, features=row) for answer, row in pairs)
        return batch.in_order(found)

    def _rows_of(self, images: Iterable[Given] | Given) -> list[int]:
        """The images' rows among the examples, by path (the file may be gone) or by content."""
        examples, given = self.predictor.training.examples, list(images_in(images))
        contents = {
            x.image.name: y for x, y in zip(examples.labels, examples.pool.contents, strict=True)
        }

        def is_named(image: ImageRef) -> bool:
            return image.source is None and image.name in contents

        pool, skipped = self.predictor.embedder.embed([x for x in given if not is_named(x)])
        pairs = zip(pool.images, pool.contents, strict=True)
        strangers = [image.name for image, content in pairs if content not in examples]
        if strangers := [*(each.path for each in skipped.values()), *strangers]:
            raise UsageError(
                f"These are not among the classifier's examples: {some_of(strangers)}.",
                "Name only images that it was given.",
            )
        unwanted = {*pool.contents, *(contents[each.name] for each in filter(is_named, given))}
        return [row for row, content in enumerate(examples.pool.contents) if content in unwanted]
