"""When a job is done: how many of mbtool's own answers may be wrong."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace

from mbtool.errors import UsageError
from mbtool.inference.options import USUAL_MAX_ERROR, Options

DULL_SHARE, DULL_MAX_MISS = 0.7, 0.2


@dataclass(frozen=True)
class Goal:
    """The limits of a job, as `Model.start` takes them.

    Examples:
        >>> Goal(max_error=0.05).but(max_miss=0.2)
        Goal(max_error=0.05, max_miss=0.2)
    """

    max_error: float = USUAL_MAX_ERROR
    max_miss: float | None = None

    def __post_init__(self) -> None:
        Options(max_error=self.max_error)
        if self.max_miss is not None and not 0 < self.max_miss <= 1:
            cause = f"The miss rate allowed is {self.max_miss}."
            raise UsageError(cause, "Give a share such as 0.2, or 1 for no limit.")

    def but(self, max_error: float | None = None, max_miss: float | None = None) -> "Goal":
        return Goal(
            self.max_error if max_error is None else max_error,
            self.max_miss if max_miss is None else max_miss,
        )

    def kept_in(self, options: Options) -> Options:
        """The options of a classifier that keeps these limits."""
        max_miss = None if self.max_miss == 1 else self.max_miss
        return replace(options, max_error=self.max_error, max_miss=max_miss)

    def allowance_for(self, sizes: Counter[str]) -> Callable[[int], float]:
        """The most errors that keep the limits, wherever they lie among so many accepted guesses.

        `sizes` has the folder's images by their label, or else by their guess.
        """
        for_misses = self._for_misses(sizes)
        return lambda accepted: round(min(self.max_error * accepted, for_misses), 6)

    def miss_limit(self, sizes: Counter[str]) -> float | None:
        """The limit on misses that is in force."""
        limit = self.max_miss or (DULL_MAX_MISS if _is_dull(sizes) else None)
        return None if limit == 1 else limit

    def _for_misses(self, sizes: Counter[str]) -> float:
        if self.max_miss == 1 or not sizes:
            return math.inf
        limit, commonest = self.max_miss or DULL_MAX_MISS, max(sizes.values())
        # Of n images that are called rare, f are not, and m more are missed. The share
        # m / (n - f + m) keeps the limit for all m and f whose sum is at most n times this.
        per_image, others = limit / max(limit, 1 - limit), sizes.total() - commonest
        if self.max_miss is None:  # with fewer errors than the second, the folder cannot be dull
            return max(per_image * others, DULL_SHARE * sizes.total() - commonest)
        classes = [count for name, count in sizes.items() if name and count]
        return per_image * (others if _is_dull(sizes) else min(classes, default=0))


def _is_dull(sizes: Counter[str]) -> bool:
    return max(sizes.values(), default=0) > DULL_SHARE * sizes.total()
