"""A trained run, ready to learn new classes."""

import logging
import os
import weakref
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from mbtool.encoders.cache import Cache
from mbtool.encoders.encoding import Encoding
from mbtool.episode import LARGEST_SIZE, InputFormat
from mbtool.errors import UsageError
from mbtool.head.fitting import Prior
from mbtool.head.layered import LayeredHead
from mbtool.head.names import NameScores
from mbtool.head.protocol import Head
from mbtool.heuristics.balancing import Weights, trained_weights
from mbtool.images.framing import Framing
from mbtool.images.queries import Given, images_in
from mbtool.images.sources import Source, listings_of, paired
from mbtool.images.value_ranges import ValueRanges, checked_range
from mbtool.inference import storage
from mbtool.inference.answers import Suggestion
from mbtool.inference.bundle import open_bundle
from mbtool.inference.class_names import ClassNames, GivenNames, vectors_of
from mbtool.inference.classifier import Classifier
from mbtool.inference.detector import Detector
from mbtool.inference.embedder import Embedder
from mbtool.inference.fitted_classifier import FittedClassifier
from mbtool.inference.goal import Goal
from mbtool.inference.job import Job
from mbtool.inference.learning_curve import LearningCurve, Shots
from mbtool.inference.named_classifier import NamedClassifier
from mbtool.inference.options import Options
from mbtool.inference.pool import GrowingPool, Pool
from mbtool.inference.predictor import Predictor
from mbtool.inference.suggestions import Explorer, Pick
from mbtool.inference.training_set import TrainingSet
from mbtool.inference.tuning import Tuning, tune
from mbtool.io.files import digest, file_digest
from mbtool.io.temporary import TemporaryFolder
from mbtool.process import runtime
from mbtool.runs.run import CLASSIFIER_FILES, Run, open_run
from mbtool.workspace import Workspace

MOST_SUGGESTED = 1000
SMALLEST_SIZE = 28

AnyPath = str | os.PathLike[str]

log = logging.getLogger(__name__)


def load(
    run: AnyPath,
    *,
    workspace: AnyPath | None = None,
    encoder: AnyPath | None = None,
    size: int | None = None,
    allow_code: bool = False,
    cache: bool = True,
) -> "Model":
    """Open a trained run.

    Args:
        run: "builtin:photos", "builtin:photos-large", "builtin:characters", the name or folder
            of a run, or a bundle's file. A saved classifier is a run too.
        workspace: The folder that holds runs and the cache. The default is `$MBTOOL_WORKSPACE`,
            or else `./mbtool-work`.
        encoder: A folder with the files of the run's pretrained encoder. By default they are
            downloaded once, when they are first needed.
        size: The side in pixels at which a pretrained encoder sees images, in place of the run's
            own. More pixels show smaller details, and take longer.
        allow_code: Whether the run may import the Python code that it names as its backbone.
        cache: Whether to keep images' features in the workspace, to save computing them again.

    Returns:
        A model, which has yet to be given classes with `adapt`.

    Raises:
        MbtoolError: There is no such run, or it cannot classify single images.

    Examples:
        >>> model = load("builtin:characters")
    """
    place = Workspace.at(Path(workspace) if workspace else None, allow_code)
    is_bundle = Path(run).is_file() and os.fspath(run) not in place.run_names()
    opened = open_bundle(Path(run)) if is_bundle else open_run(place, os.fspath(run))
    return Model(place, opened, Path(encoder) if encoder else None, size, cache)


class Model:
    """A trained run, ready to learn new classes. Get one from `load`.

    One model can be adapted any number of times, and is never changed by that.

    Examples:
        >>> model = load("builtin:characters")
        >>> classifier = model.adapt("examples_by_class/")
    """

    def __init__(
        self,
        workspace: Workspace,
        run: Run,
        encoder_folder: Path | None = None,
        size: int | None = None,
        cache: bool = True,
    ) -> None:
        self.workspace, self.run, self._opened_with = workspace, run, (encoder_folder, None, cache)
        run.check_usable(workspace)
        inputs = run.settings.inputs if size is None else _at_size(run, size)
        if not inputs.as_images.has_images or run.settings.transductive:
            raise UsageError(
                f"'{run.name}' cannot classify single images.",
                "Name builtin:photos, builtin:characters, or a run that is not transductive and "
                "was trained on images or on a pretrained encoder's features.",
            )
        if encoder_folder and not inputs.pretrained:
            raise UsageError(f"'{run.name}' has no pretrained encoder.", "Leave out --encoder.")
        encoding, kept = None, Cache(workspace.cache if cache else None)
        if inputs.pretrained:
            encoding = Encoding(inputs.pretrained, encoder_folder, kept, run)
        # No query gets a range of values of its own, but a drawing's brightness is evened out.
        ranges = ValueRanges(is_settled=not inputs.as_images.drawings)
        self.embedder, self._weights = (
            Embedder(inputs, encoding, ranges),
            file_digest(run.best_checkpoint),
        )

    @property
    def is_layered(self) -> bool:
        """Whether it has the built-in runs' head, which takes one class and needs no TensorFlow."""
        return bool(self.run.settings.recipe.layers)

    @cached_property
    def head(self) -> Head:
        """The run's head. It is built on first use, so bad input fails before TensorFlow loads."""
        layers, encoder = self.run.settings.recipe.layers, self.run.settings.inputs.pretrained
        if layers and encoder:
            weights = self.run.best_weights()
            return LayeredHead(
                Prior(weights, encoder.block_width, layers.shrinkage, layers.adapt_z)
            )
        runtime.load_tensorflow()
        from mbtool.runs.method_head import MethodHead

        return MethodHead(self.run)

    @cached_property
    def tuned_on(self) -> set[str]:
        """The contents of the images that its encoder was tuned on, which are no evidence."""
        return self.run.tuned_on()

    @cached_property
    def balancing(self) -> Weights:
        """The network that infers a folder's class prior. Every run has the same."""
        return trained_weights()

    def adapt(
        self,
        *support: Source | Sequence[Any],
        unlabelled: Iterable[Given] | Given | None = None,
        coverage: float | None = None,
        prior: str | None = None,
        max_error: float | None = None,
        max_miss: float | None = None,
        value_range: tuple[float, float] | None = None,
        false_alarms: float | None = None,
        tile: int | None = None,
        ignore: AnyPath | None = None,
        group: str | None = None,
        classes: GivenNames = (),
    ) -> Classifier:
        """Learn classes from a few labelled images of each.

        A saved classifier keeps its own value of each argument that is not given.

        Args:
            *support: Each is a folder or archive with a subfolder per class, a CSV file of
                `path,label`, or a dictionary from labels to lists of images, in any form that
                `Classifier.predict` takes. A DataFrame or a Hugging Face data set is a table too,
                and two lists are images and their labels. They merge by class name, and a later one
                may relabel an image of an earlier one. A saved classifier needs none. With
                [one class](inspection.md), each answer is a `Detection`, and
                images under the label "" are its defects.
            unlabelled: Images like those that it will be asked about, in any form that `predict`
                takes. It learns the classes' shares and shapes from up to 512 of them.
            coverage: How often a prediction's `set` should hold the true class. The default is 0.9.
            prior: "folder", the default, infers how common each class is from `unlabelled`, and
                is "uniform" without. That takes the classes to be equally common, and "support"
                takes them to be as common as they are among the labelled images.
            max_error: The share of the accepted answers that may be wrong, such as 0.05. It holds
                in at least 90% of uses.
            max_miss: The share of any class that may be accepted as another, on average.
            value_range: The values of black and of white in images of more than 8 bits, such as
                `(0, 4095)`. By default they come from the images' tags or values.
            false_alarms: The share of the classes' own images that may be flagged, or called
                unknown. The default is 0.05.
            tile: With one class, look at each image in overlapping tiles of so many pixels.
            ignore: A black picture of the frame, on which the parts to leave out are white.
            group: The column of a table that says which images [show one thing](tables.md#groups).
                Such examples count as one, and such queries get one answer.
            classes: [The classes' names](names.md), for builtin:photos-large. Each is "NAME" or
                "NAME=DESCRIPTION". They need no examples, and help if there are few.

        Returns:
            A classifier for those classes.

        Raises:
            MbtoolError: The support set has too few readable images, or an argument is not valid.

        Examples:
            >>> model = load("builtin:characters")
            >>> model.adapt("examples_by_class/", coverage=0.95).classes
            ['arc', 'hook', 'zigzag']
        """
        sources = paired(support)
        if not (support or classes or self.run.saved_support.exists()):
            raise UsageError(
                f"'{self.run.name}' has no classes of its own.",
                "Give examples with --support: a folder with a subfolder per class, or a CSV file.",
            )
        saved = self.saved()
        options = saved.options.but(
            coverage=coverage,
            prior=prior,
            max_error=max_error,
            max_miss=max_miss,
            false_alarms=false_alarms,
            group=group,
        )
        training = self._framed(_with_range(saved.training, value_range), Framing.of(tile, ignore))
        training = training.with_labels(
            sources, may_be_empty=bool(not support and (classes or training.classes))
        )
        training = training.with_names(classes)
        if unlabelled is not None:
            failure = "None of the unlabelled images could be read."
            training = training.with_unlabelled(images_in(unlabelled), failure)
        training = training.completed().in_groups(options.group)
        is_as_saved = self.fingerprint_of(training, options) == self.fingerprint_of(*saved[:2])
        predictor = self._fitted(training, options, saved.learned if is_as_saved else None)
        is_known = is_as_saved and not support and options.coverage == saved.options.coverage
        return Classifier(predictor, saved.certificate, is_known)

    def tune(self, *support: Source, value_range: tuple[float, float] | None = None) -> Tuning:
        """[Tune the encoder](tuning.md) to these labels, unless that does not pay.

        It takes minutes, and needs TensorFlow. If it is stopped, the same call goes on from there.

        Args:
            *support: As for `adapt`.
            value_range: As for `adapt`.

        Returns:
            The `classifier` to use or save, whether it `is_tuned`, and the `reason`.

        Examples:
            >>> load("builtin:characters").tune("examples_by_class/").classifier.classes
            ['arc', 'hook', 'zigzag']
        """
        classifier = self.adapt(*support, value_range=value_range)
        with listings_of(support, classifier.classes) as listings:
            return tune(classifier, [label.image for each in listings for label in each.labels])

    def start(
        self,
        images: Iterable[AnyPath] | AnyPath,
        labels: AnyPath = "labels.csv",
        *support: Source,
        max_error: float | None = None,
        max_miss: float | None = None,
        seed: int = 0,
        value_range: tuple[float, float] | None = None,
        classes: GivenNames = (),
        tune: bool = False,
    ) -> Job:
        """Start [the job](job.md) of giving a folder's images their classes, or go on with it.

        Args:
            images: The folder, or several folders and files.
            labels: The CSV file that keeps your labels. The job's other state lies beside it.
            *support: Examples that you already have, as for `adapt`.
            max_error: The share of mbtool's own answers that may be wrong at the end. It holds in
                at least 90% of jobs. The default is the job's earlier limit, or else 0.1.
            max_miss: The share of a class that may be accepted as another. If one class fills over
                70% of the folder, it is for the others together, and the default is 0.2. Give 1
                for no limit.
            seed: It decides which images a check draws.
            value_range: As for `adapt`.
            classes: As for `adapt`. The first images then have guesses too.
            tune: Whether to [tune the encoder](tuning.md#in-a-job) once there are enough labels.

        Raises:
            MbtoolError: No image can be read, or the labels file is faulty or in use.

        Examples:
            >>> job = load("builtin:characters").start("new_images/", labels="labels.csv")
            >>> while paths := job.ask(24):
            ...     job.tell({path: path.split("/")[1] for path in paths})
            >>> job.progress["stage"]
            'done'
        """
        Goal().but(max_error, max_miss)  # a bad limit is refused before any work
        given = self.training_set(*support, value_range=value_range).with_names(classes)
        return Job(self, images, Path(labels), given, seed, max_error, max_miss, tune)

    def suggest(
        self,
        images: Iterable[Given] | Given,
        *support: Source,
        count: int = 20,
        value_range: tuple[float, float] | None = None,
        like: Iterable[Given] | Given | None = None,
        like_text: str | None = None,
    ) -> list[Suggestion]:
        """Choose the images that are most worth labelling next.

        With no labels yet, they are a spread that covers the images, the odd ones too. Later they
        are unsure or rare, and every fourth is drawn at random, so that its label can back
        `max_error`. None is in the support set, and no two are the same picture. The guesses learn
        from `images` too.

        Args:
            images: Those to choose from, in any form that `Classifier.predict` takes.
            *support: The labels so far, as for `adapt`. There may be none, or only one class.
            count: How many to choose, at most.
            value_range: As for `adapt`.
            like: Images to find more of. The suggestions are then the nearest to any of them.
            like_text: Words to find images of, in place of `like`. It needs builtin:photos-large.

        Returns:
            The suggestions, the most useful first.

        Raises:
            MbtoolError: None of the images can be read.

        Examples:
            >>> model = load("builtin:characters")
            >>> len(model.suggest(["new_images/"], "examples_by_class/", count=2))
            2
        """
        if not 1 <= count <= MOST_SUGGESTED:
            raise UsageError(f"The count is {count}.", f"Ask for 1 to {MOST_SUGGESTED:,}.")
        if like_text is not None and like is not None:
            raise UsageError("Both images and words are sought.", "Give one or the other.")
        words = None if like_text is None else self.words(like_text)
        training = self.training_set(*support, value_range=value_range)
        for warning in training.notes.warnings:
            log.warning("%s", warning)
        folder = list(images_in(images))
        training = training.with_unlabelled(folder, "No query could be read as an image.")
        models, unreadable = training.embedder.embed(() if like is None else like)
        for each in unreadable.values():
            cause = f"{each.path} cannot be read: {each.reason}."
            raise UsageError(cause, "Name an image to find more like.")
        growing, skipped = (
            GrowingPool(self.workspace.cache, keeps_codes=False),
            [*training.notes.skipped],
        )
        for batch in training.embedder.batches(folder):
            growing.append(batch.pool)
            skipped += batch.skipped.values()
        for each in skipped:
            log.warning("Skipped %s: %s.", each.path, each.reason)
        return self._suggestions(growing.pool, training, models, words, count)

    def learning_curve(
        self,
        labelled: Source,
        shots: Sequence[Shots] = (1, 5, 10, "all"),
        group: str | None = None,
        value_range: tuple[float, float] | None = None,
    ) -> LearningCurve:
        """Score the run on one folder, from examples that are drawn from it again and again.

        Args:
            labelled: As the support of `adapt`.
            shots: The examples of each class. "all" is cross-validation in five folds.
            group: As for `adapt`. A group is then drawn and scored as one image.
            value_range: As for `adapt`.

        Raises:
            MbtoolError: A class has only one image, or the run has examples of its own.

        Examples:
            >>> load("builtin:characters").learning_curve("examples_by_class/", [1]).images
            15
        """
        if self.run.saved_support.exists():
            cause = f"'{self.run.name}' has examples of its own."
            raise UsageError(cause, "Leave out --shots, or name the run that it was saved from.")
        whole = self.training_set(labelled, value_range=value_range)
        whole = whole.completed().in_groups(group) if group else whole
        return LearningCurve.of(self, whole, list(dict.fromkeys(shots)), Options())

    def training_set(
        self, *support: Source, value_range: tuple[float, float] | None = None
    ) -> TrainingSet:
        """Read labelled images as `adapt` does, but learn nothing yet. There may be none.

        Args:
            *support: As for `adapt`. A saved classifier's own examples come first.
            value_range: As for `adapt`.

        Examples:
            >>> load("builtin:characters").training_set().examples.classes
            []
        """
        if (saved := self.saved().training).embedder.framing.tile:
            cause = f"'{self.run.name}' looks at tiles, and labelling takes whole images."
            raise UsageError(cause, "Give the examples to a built-in run.")
        return _with_range(saved, value_range).with_labels(support, may_be_empty=True)

    def fit(
        self, training: TrainingSet, options: Options, earlier: Predictor | None = None
    ) -> Predictor:
        """Learn a training set, of one class or more.

        Args:
            training: From `training_set`.
            options: What is asked of the predictor.
            earlier: A predictor that need not be fitted again if it has learned the same.

        Raises:
            MbtoolError: The run's head cannot take that number of classes.

        Examples:
            >>> model = load("builtin:characters")
            >>> model.fit(model.training_set("examples_by_class/"), Options()).classes
            ['arc', 'hook', 'zigzag']
        """
        training = training.completed()
        wanted = self.fingerprint_of(training, options), options.coverage
        if not earlier or (earlier.fingerprint, earlier.options.coverage) != wanted:
            return self._fitted(training, options)
        return earlier.with_options(training, options)

    def preview(
        self, training: TrainingSet, options: Options, earlier: Predictor | None
    ) -> Predictor:
        """As `fit`, but several times as fast: it keeps what the folder taught `earlier`.

        Its answers are close to those of `fit`, and serve to show while that is under way.

        Examples:
            >>> model, earlier = classifier.model, classifier.predictor
            >>> model.preview(earlier.training, Options(), earlier).classes
            ['arc', 'hook', 'zigzag']
        """
        quick = self.fit(replace(training, unlabelled=Pool()), options)
        if isinstance(quick, FittedClassifier) and isinstance(earlier, FittedClassifier):
            quick.correction = earlier.correction if quick.classes == earlier.classes else None
            quick.fingerprint = f"preview of {quick.fingerprint}"
        return quick

    def explore(self, pool: Pool) -> Explorer:
        """What finds images in a pool: those worth labelling, and those that are alike.

        Examples:
            >>> pool = classifier.predictor.embedder.embed(["new_images/"]).pool
            >>> classifier.model.explore(pool).groups([0, 1])
            [[0], [1]]
        """
        return Explorer(self.head, pool)

    def words(self, text: str) -> NameScores:
        # What `Explorer.described_by` seeks.
        if not text.strip():
            raise UsageError("There are no words to seek.", "Give some, such as 'a green bottle'.")
        vectors, encoding = vectors_of([text], self.embedder.encoding), self.embedder.encoding
        assert encoding and encoding.caption_block
        return NameScores(encoding.caption_block, vectors.T, 0 * vectors[0])

    @property
    def restorer(self) -> Callable[[dict[str, bytes]], Classifier]:
        # From a saved classifier's files back to it. Unlike the model itself, this can be pickled.
        return partial(_restored, self.workspace, self.run.name, self._opened_with)

    def with_run(self, run: Run) -> "Model":
        # For a copy of its run that has another encoder, under the same head.
        other = Model(self.workspace, run, *self._opened_with)
        other.head = self.head
        return other

    def saved(self) -> storage.Saved:
        # What a saved classifier holds, and nothing for any other run.
        if not self.run.saved_support.exists():
            return storage.Saved(TrainingSet(self.embedder))
        saved = storage.load(self.run.saved_support, self.embedder)
        if saved.certificate and not saved.certificate.fingerprint:
            own = self.fingerprint_of(saved.training, saved.options)
            return saved._replace(certificate=replace(saved.certificate, fingerprint=own))
        return saved

    def fingerprint_of(self, training: TrainingSet, options: Options) -> str:
        return digest(self._weights, training.fingerprint, options.prior)

    def check_can_save(self, name: str, force: bool) -> None:
        # Refuses a name that is taken, before any work is done.
        storage.folder_to_save_in(self.workspace, name, force)

    def _fitted(
        self, training: TrainingSet, options: Options, learned: storage.Learned | None = None
    ) -> Predictor:
        settings, ways = self.run.settings, len(training.classes)
        if settings.fixed_ways and ways != settings.episodes.ways:
            raise UsageError(
                f"The head of '{self.run.name}' is fixed at {settings.episodes.ways} classes, "
                f"and the support set has {ways}.",
                "Use a run whose head takes any number, such as one of `mbtool train taml`.",
            )
        balance, reference = learned or storage.Learned()
        if ways == 1 and not training.examples.taught:
            raise UsageError("One name is nothing to choose from.", "Give two, or examples.")
        if ways == 1:
            return Detector(self, training, options, reference)
        if training.embedder.framing.tile:
            raise UsageError(
                f"Tiles are for one class, and the support set has {ways}.",
                "Give only good images. To name their defects, classify the boxes of --regions.",
            )
        if (shown := training.examples.classes) == training.classes:
            return FittedClassifier(self, training, options, balance)
        named = {x: vector for x, vector in training.names.vectors.items() if x in shown}
        among = replace(training, names=ClassNames(named))
        taught = FittedClassifier(self, among, options) if len(shown) > 1 else None
        return NamedClassifier(self, training, options, taught)

    def _framed(self, training: TrainingSet, framing: Framing) -> TrainingSet:
        own = training.embedder.framing
        framing = Framing(
            framing.tile or own.tile, own.ignored if framing.ignored is None else framing.ignored
        )
        if framing.identity == own.identity:
            return training
        if training.examples.labels:
            raise UsageError(
                f"'{self.run.name}' keeps its examples with the tiles and the mask that it had.",
                "Leave out --tile and --ignore, or give the examples again to a built-in run.",
            )
        if not self.embedder.patch_width:
            raise UsageError(
                f"'{self.run.name}' has no patches, which --tile and --ignore need.",
                "Give the examples to builtin:photos or builtin:photos-large.",
            )
        return replace(training, embedder=replace(training.embedder, framing=framing))

    def _suggestions(
        self, pool: Pool, training: TrainingSet, models: Pool, words: NameScores | None, count: int
    ) -> list[Suggestion]:
        examples, explorer = training.examples, self.explore(pool)
        firsts = {content: row for row, content in reversed(list(enumerate(pool.contents)))}
        rows = [firsts[x] for x in sorted(firsts.keys() - {*models.contents}) if x not in examples]
        predictor = self.fit(training, Options()) if rows and len(training.classes) > 1 else None
        answers = predictor and predictor.answer(pool)
        if words:
            picks = list(map(Pick, explorer.described_by(rows, words, count)))
        elif models:
            picks = list(map(Pick, explorer.nearest(rows, models, count)))
        else:
            probabilities = answers.probabilities if answers else None
            picks = explorer.worth_labelling(rows, examples, probabilities, count)
        found = [Suggestion(pool.images[x.row].name, None, float(x.is_random)) for x in picks]
        if predictor and answers:
            guesses = predictor.predictions(answers.take([each.row for each in picks]))
            pairs = zip(found, guesses, strict=True)
            return [replace(x, label=guess.label, decision=guess.decision) for x, guess in pairs]
        return found


def _restored(
    workspace: Workspace,
    name: str,
    opened_with: tuple[Path | None, None, bool],
    files: dict[str, bytes],
) -> Classifier:
    folder = TemporaryFolder()
    for file in CLASSIFIER_FILES:
        (folder.path / file).write_bytes(files[file])
    weakref.finalize(run := Run(folder.path, name), folder.remove)
    return Model(workspace, run, *opened_with).adapt()


def _with_range(training: TrainingSet, value_range: tuple[float, float] | None) -> TrainingSet:
    """A copy with ranges of its own, which note what they had to guess."""
    own = training.embedder.ranges
    given = checked_range(*value_range) if value_range else own.given
    ranges = ValueRanges(given, own.shared, is_settled=own.is_settled)
    return replace(training, embedder=replace(training.embedder, ranges=ranges))


def _at_size(run: Run, size: int) -> InputFormat:
    inputs = run.settings.inputs
    if size == inputs.as_images.size:
        return inputs
    if not inputs.pretrained or inputs.pretrained.drawings:
        cause = f"'{run.name}' sees only images of {inputs.as_images.size} px."
        raise UsageError(cause, "Leave out --size.")
    if run.saved_support.exists():
        raise UsageError(
            f"'{run.name}' keeps its examples as they looked at {inputs.pretrained.size} px.",
            "Leave out --size, or give the examples again to the run that it was saved from.",
        )
    if not SMALLEST_SIZE <= size <= LARGEST_SIZE:
        raise UsageError(f"The size is {size} px.", f"Give {SMALLEST_SIZE} to {LARGEST_SIZE}.")
    return replace(inputs, pretrained=inputs.pretrained.at_size(size))
