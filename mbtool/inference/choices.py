"""What a user asks of a classifier. A saved one keeps it."""

from dataclasses import dataclass, replace
from typing import Any

from mbtool.errors import UsageError
from mbtool.uncertainty.decisions import Limits

PRIORS = ("folder", "uniform", "support")


@dataclass(frozen=True)
class Choices:
    coverage: float = 0.9
    prior: str = "folder"  # which is uniform while there are no unlabelled images
    max_error: float | None = None
    max_miss: float | None = None

    def __post_init__(self) -> None:
        if not 0 < self.coverage < 1:
            cause = f"The coverage is {self.coverage}."
            raise UsageError(cause, "Ask for more than 0 and less than 1.")
        if self.prior not in PRIORS:
            cause = f"There is no prior '{self.prior}'."
            raise UsageError(cause, "Choose folder, uniform or support.")
        for name, share in (("error", self.max_error), ("miss rate", self.max_miss)):
            if share is not None and not 0 < share < 1:
                raise UsageError(f"The {name} allowed is {share}.", "Give a share, such as 0.05.")

    @property
    def limits(self) -> Limits:
        return Limits(self.max_error, self.max_miss)

    def but(self, **given: Any) -> "Choices":
        """With each of these that is not None."""
        return replace(self, **{name: each for name, each in given.items() if each is not None})
