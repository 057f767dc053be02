"""A random sample of the accepted answers, which the user judges.

Its interval holds only because the sample, its size and the classifier are all fixed before the
first verdict. The verdicts teach the classifier nothing until the check is spent.
"""

import random
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from mbtool.errors import UsageError
from mbtool.labelling.labels_file import Mark
from mbtool.metrics.intervals import binomial_interval


@dataclass(frozen=True)
class Check:
    classifier: str  # a digest of all that decides the answers
    max_error: float
    accepted: int  # the answers that it was drawn from
    sample: dict[str, str]  # the guess for each image, by its key as text, in random order
    is_spent: bool = False
    last_errors: int | None = None  # if it was finished before it was spent

    @classmethod
    def drawn(
        cls, classifier: str, max_error: float, accepted: Mapping[str, str], size: int
    ) -> "Check":
        if not 1 <= size <= len(accepted):
            raise UsageError(
                f"{size} images cannot be drawn from {len(accepted)} accepted answers.",
                "Choose a smaller sample, or label more images first.",
            )
        sample = random.SystemRandom().sample(sorted(accepted.items()), size)
        return cls(classifier, max_error, len(accepted), dict(sample))

    def verdicts(self, marks: Mapping[str, Mark]) -> dict[str, str]:
        """The true labels so far."""
        judged = (key for key in self.sample if key in marks and marks[key].how == "checked")
        return {key: marks[key].label for key in judged}

    def errors(self, marks: Mapping[str, Mark]) -> int | None:
        """None until all are judged, so that no one can stop at a lucky moment."""
        if self.is_spent:
            return self.last_errors
        if len(verdicts := self.verdicts(marks)) < len(self.sample):
            return None
        return sum(truth != self.sample[key] for key, truth in verdicts.items())

    def spent(self, marks: Mapping[str, Mark]) -> "Check":
        return replace(self, is_spent=True, last_errors=self.errors(marks))

    def summary(self, marks: Mapping[str, Mark]) -> dict[str, Any]:
        errors, size = self.errors(marks), len(self.sample)
        return {
            "stage": "spent" if self.is_spent else "open" if errors is None else "done",
            "size": size,
            "judged": len(self.verdicts(marks)),
            "accepted": self.accepted,
            "errors": errors,
            "interval": None if errors is None else binomial_interval(errors, size),
        }
