"""What `predict` says about a user's images. The field names are keys of its JSON output."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Prediction:
    path: str
    label: str
    probabilities: dict[str, float]
    set: list[str]  # the likeliest first
    unknown: float

    @property
    def confidence(self) -> float:
        return self.probabilities[self.label]


@dataclass(frozen=True)
class Skipped:
    path: str
    reason: str


@dataclass(frozen=True)
class ClassReport:
    count: int
    loo_accuracy: float | None  # None for a class of one image
    suspect_paths: list[str]
    needs_more: bool


@dataclass(frozen=True)
class SupportReport:
    classes: dict[str, ClassReport]
    coverage: float
    skipped: list[Skipped]
    warnings: list[str]

    @property
    def loo_accuracy(self) -> float | None:
        """The mean over the classes that have one."""
        known = [
            each.loo_accuracy for each in self.classes.values() if each.loo_accuracy is not None
        ]
        return sum(known) / len(known) if known else None
