"""What one classifier says of every image in the folder."""

import time
from collections import Counter
from collections.abc import Sequence

import numpy as np

from mbtool.errors import UsageError
from mbtool.inference import Classifier
from mbtool.inference.drawn import Answered
from mbtool.inference.likeness import AT_ONCE
from mbtool.inference.reader import BATCH
from mbtool.inference.support import NONE_OF_THESE, Support
from mbtool.labelling.pictures import Pictures
from mbtool.names import as_text
from mbtool.uncertainty.decisions import Limits

LONGEST_COMPARING = 0.5  # seconds


class Guesses:
    """The arrays are indexed by picture id. Without a classifier, there are no guesses."""

    def __init__(self, support: Support, classifier: Classifier | None) -> None:
        self.support, self.classifier, self.answered = support, classifier, 0
        self.contents = {example.content for example in support.examples if not example.is_guess}
        self.has_guess, self.unknown = np.zeros(0, bool), np.zeros(0, np.float32)
        self.probabilities = np.zeros((0, max(len(support.classes), 1)))
        self.in_set = np.zeros(self.probabilities.shape, bool)
        self._is_outsider = np.zeros(0, bool)

    def catch_up(self, pictures: Pictures) -> None:
        """Classify the images that have been embedded since the last call.

        A classifier of one class must compare every image's patches anew. It stops after a moment,
        so that the page stays quick, and goes on at the next call.
        """
        count, deadline = len(pictures.embedded_ids), time.monotonic() + LONGEST_COMPARING
        self._make_room(len(pictures.all))
        if not self.classifier:
            self.answered = count
            return
        learned, shelf = self.classifier.learned, pictures.shelf
        compares = learned.bank and (learned.has_one_class or learned.bank is not pictures.bank)
        while (start := self.answered) < count and not (compares and time.monotonic() > deadline):
            stop = min(start + (BATCH if compares else AT_ONCE), count)
            ids = pictures.embedded_ids[start:stop]
            self.probabilities[ids], self.in_set[ids], self.unknown[ids] = (
                learned.answers_for([shelf.whole(place) for place in range(start, stop)])
                if compares
                else learned.answer(shelf.inputs_between(start, stop))
            )
            self.has_guess[ids], self.answered = True, stop
            if outside := self.support.outside:
                self._is_outsider[ids] = [x.content in outside for x in shelf.reads[start:stop]]

    def decisions(self, limits: Limits) -> np.ndarray:
        """Each picture's decision, or an empty string if it has no guess."""
        if not self.classifier:
            return np.full(len(self.unknown), "")
        decided = self.classifier.learned.rule(limits).decisions(self.probabilities, self.unknown)
        return np.where(self.has_guess, np.where(self._is_outsider, "unknown", decided), "")

    def answered_in(self, pictures: Pictures, queries: Sequence[str]) -> Answered:
        """The answers for the folder's unlabelled images, from which a check draws its sample."""
        given = (*self.support.examples, *self.support.outsiders)
        labels = {x.content: x.label or NONE_OF_THESE for x in given if not x.is_guess}
        in_folder = pictures.listed
        read = [(each, each.read.content) for each in in_folder if each.read]
        if not (unlabelled := [each for each, content in read if content not in labels]):
            raise UsageError("Every image has a label.", "There is nothing left to check.")
        ids, unread = [each.id for each in unlabelled], len(in_folder) - len(read)
        return Answered(
            queries,
            [as_text(each.key) for each in unlabelled],
            self.probabilities[ids],
            self.unknown[ids],
            labelled=Counter(labels[content] for _, content in read if content in labels),
            warnings=[f"{unread:,} files could not be read, and are left out."] * bool(unread),
        )

    def label_of(self, picture_id: int) -> str | None:
        if picture_id >= len(self.has_guess) or not self.has_guess[picture_id]:
            return None
        return self.support.classes[self.probabilities[picture_id].argmax()]

    def _make_room(self, count: int) -> None:
        """Pad the arrays to `count` rows, since images may have been added to the folder."""
        for name in ("probabilities", "in_set", "unknown", "_is_outsider", "has_guess"):
            if more := count - len(array := getattr(self, name)):
                setattr(self, name, np.pad(array, [(0, more)] + [(0, 0)] * (array.ndim - 1)))
