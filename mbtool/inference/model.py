"""A trained run, ready to learn new classes."""

import itertools
import logging
import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from mbtool.errors import UsageError
from mbtool.inference.answers import Skipped, Suggestion
from mbtool.inference.bundle import open_bundle
from mbtool.inference.classifier import Classifier
from mbtool.inference.gathering import gather, with_unlabelled
from mbtool.inference.listing import SupportSource
from mbtool.inference.loaded_run import LoadedRun
from mbtool.inference.reader import Given, Named, Read, each_image
from mbtool.inference.shelf import Shelf
from mbtool.inference.suggestions import MOST_SUGGESTED, suggestions_among
from mbtool.inference.support import Support
from mbtool.runs.run import open_run
from mbtool.workspace import Workspace

AnyPath = str | os.PathLike[str]

log = logging.getLogger(__name__)


def load(
    run: AnyPath,
    *,
    workspace: AnyPath | None = None,
    encoder: AnyPath | None = None,
    size: int | None = None,
    allow_code: bool = False,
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
    return Model(place, opened, Path(encoder) if encoder else None, size)


class Model(LoadedRun):
    """A trained run, ready to learn new classes. Get one from `load`.

    One model can be adapted any number of times, and is never changed by that.

    Examples:
        >>> model = load("builtin:characters")
        >>> classifier = model.adapt("examples_by_class/")
    """

    def adapt(
        self,
        *support: SupportSource,
        unlabelled: Iterable[Given] | Given | None = None,
        coverage: float | None = None,
        prior: str | None = None,
        max_error: float | None = None,
        max_miss: float | None = None,
        value_range: tuple[float, float] | None = None,
    ) -> Classifier:
        """Learn classes from a few labelled images of each.

        A saved classifier keeps its own value of each argument that is not given.

        Args:
            *support: Each is a folder or archive with a subfolder per class, a CSV file of
                `path,label`, or a dictionary from labels to lists of images, in any form that
                `Classifier.predict` takes. They merge by class name, and a later one may relabel
                an image of an earlier one. A saved classifier needs none. With
                [one class](rare.md#one-class-is-enough), answers say if an image is unlike it.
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

        Returns:
            A classifier for those classes.

        Raises:
            MbtoolError: The support set has too few readable images, or an argument is not valid.

        Examples:
            >>> model = load("builtin:characters")
            >>> model.adapt("examples_by_class/", coverage=0.95).classes
            ['arc', 'hook', 'zigzag']
        """
        if not (support or self.run.saved_support.exists()):
            raise UsageError(
                f"'{self.run.name}' has no classes of its own.",
                "Give examples with --support: a folder with a subfolder per class, or a CSV file.",
            )
        own = self.own_support(value_range)
        choices = own.choices.but(
            coverage=coverage, prior=prior, max_error=max_error, max_miss=max_miss
        )
        gathered = gather(support, own, self.reader).choosing(choices)
        if unlabelled is not None:
            gathered = with_unlabelled(gathered, each_image(unlabelled), self.reader)
        is_as_saved = (
            not support and unlabelled is None and choices.coverage == own.choices.coverage
        )
        return Classifier(self, replace(gathered.noting_the_check_of(own), is_as_saved=is_as_saved))

    def suggest(
        self,
        images: Iterable[Given] | Given,
        *support: SupportSource,
        count: int = 20,
        value_range: tuple[float, float] | None = None,
        like: Iterable[Given] | Given | None = None,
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
        known = gather(support, self.own_support(value_range), self.reader, may_be_empty=True)
        for warning in known.warnings:
            log.warning("%s", warning)
        named = list(each_image(images))
        known = with_unlabelled(known, named, self.reader, "No query could be read as an image.")
        known, bank = known.compared(self.reader.patch_width)
        models = self._read_all(each_image(like), known) if like is not None else []
        shelf, skipped = Shelf(self.workspace.cache, keeps_codes=False), list(known.skipped)
        seen = known.outside | {x.content for x in known.examples} | {x.content for x in models}
        for each in itertools.chain.from_iterable(self.reader.batches(named, known.ranges, bank)):
            if isinstance(each, Skipped):
                skipped.append(each)
            elif each.content not in seen:
                seen.add(shelf.add(each).content)
        for each in skipped:
            log.warning("Skipped %s: %s.", each.path, each.reason)
        return suggestions_among(shelf, known, self, count, models)

    def _read_all(self, images: Iterable[Named], known: Support) -> list[Read]:
        read = list(itertools.chain(*self.reader.batches(images, known.ranges, known.bank)))
        for each in (x for x in read if isinstance(x, Skipped)):
            cause = f"{each.path} cannot be read: {each.reason}."
            raise UsageError(cause, "Name an image to find more like.")
        return [each for each in read if isinstance(each, Read)]
