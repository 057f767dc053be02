"""What one classifier says of every image in the folder."""

import numpy as np

from mbtool.inference import Classifier
from mbtool.inference.support import Support
from mbtool.labelling.pictures import Pictures
from mbtool.uncertainty.decisions import Limits


class Guesses:
    """The arrays go by the pictures' ids. With fewer than two classes, there is no guess."""

    def __init__(self, support: Support, classifier: Classifier | None, count: int) -> None:
        self.support, self.classifier, self.answered = support, classifier, 0
        self.contents = {example.content for example in support.examples if not example.is_guess}
        self.has_guess, self.unknown = np.zeros(count, bool), np.zeros(count, np.float32)
        self.probabilities = np.zeros((count, max(len(support.classes), 1)))
        self.in_set = np.zeros(self.probabilities.shape, bool)
        self._is_outsider = np.zeros(count, bool)

    def catch_up(self, pictures: Pictures) -> None:
        """With the images that have been embedded since."""
        ids = pictures.embedded_ids[self.answered :]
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
        """Empty where there is no guess."""
        if not self.classifier:
            return np.full(len(self.unknown), "")
        decided = self.classifier.learned.rule(limits).decisions(self.probabilities, self.unknown)
        return np.where(self.has_guess, np.where(self._is_outsider, "unknown", decided), "")

    def label_of(self, picture_id: int) -> str | None:
        if picture_id >= len(self.has_guess) or not self.has_guess[picture_id]:
            return None
        return self.support.classes[self.probabilities[picture_id].argmax()]
