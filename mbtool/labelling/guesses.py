"""What one classifier says of every image in the folder."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from mbtool.errors import UsageError
from mbtool.inference import Classifier
from mbtool.inference.drawn import Answered
from mbtool.inference.support import NONE_OF_THESE, Support
from mbtool.labelling.pictures import Pictures
from mbtool.names import as_text
from mbtool.uncertainty.decisions import Limits


class Guesses:
    """The arrays are indexed by picture id. With fewer than two classes, there are no guesses."""

    def __init__(self, support: Support, classifier: Classifier | None) -> None:
        self.support, self.classifier, self.answered = support, classifier, 0
        self.contents = {example.content for example in support.examples if not example.is_guess}
        self.has_guess, self.unknown = np.zeros(0, bool), np.zeros(0, np.float32)
        self.probabilities = np.zeros((0, max(len(support.classes), 1)))
        self.in_set = np.zeros(self.probabilities.shape, bool)
        self._is_outsider = np.zeros(0, bool)

    def catch_up(self, pictures: Pictures) -> None:
        """Classify the images that have been embedded since the last call."""
        ids = pictures.embedded_ids[self.answered :]
        self._make_room(len(pictures.all))
        if self.classifier and ids:
            inputs = pictures.inputs[self.answered : self.answered + len(ids)]
            answers = self.classifier.learned.answer(inputs)
            self.probabilities[ids], self.in_set[ids], self.unknown[ids] = answers
            self.has_guess[ids] = True
            if outside := self.support.outside:
                read = (pictures.all[each].read for each in ids)
                self._is_outsider[ids] = [each and each.content in outside for each in read]
        self.answered += len(ids)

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
        in_folder = [each for each in pictures.all if each.in_folder]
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
