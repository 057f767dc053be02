"""The options that a user chooses for a classifier. A saved classifier keeps them."""

from dataclasses import dataclass, replace
from typing import Any

from mbtool.errors import UsageError
from mbtool.uncertainty.decisions import Limits

PRIORS = ("folder", "uniform", "support")


@dataclass(frozen=True)
class Choices:
    coverage: float = 0.9
    prior: str = "folder"  # "folder" acts as "uniform" while there are no unlabelled images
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
        """A copy with the given values in place of its own. Values of None are ignored."""
        return replace(self, **{name: each for name, each in given.items() if each is not None})
