"""A bound on the number of errors among fixed guesses, which holds whenever one looks at it.

It is a confidence sequence by betting, for weighted sampling without replacement (Waudby-Smith and
Ramdas 2020; Shekhar et al. 2023). Suppose that D errors are left among images of total weight W,
each of weight at least 1. The next image is drawn by its weight w, and a gambler with a stake c
multiplies their wealth by

    (1 - c / w, if its guess is wrong, and otherwise 1) / (1 - c D / W).

Wherever the errors lie, the numerator's mean is the denominator. So against the true count the
wealth is a martingale, and by Ville's inequality it ever reaches 1 / risk with a chance of at most
that risk. Every count against which it has got there is ruled out. An image that is judged by
choice places no bet, and only leaves the pool.
"""

from bisect import bisect_left
from typing import NamedTuple

import numpy as np

# Two gamblers share the wealth. The bold one wins soonest, unless some errors look sure.
STAKES, SHARES = np.array([[0.95], [0.55]]), np.array([[0.8], [0.2]])


class Steps(NamedTuple):
    """The images that have left the pool, in that order.

    An image whose truth is not known must count as an error, which can only lower the wealth.
    """

    weights: np.ndarray
    errors: np.ndarray  # 1 or 0. A forecast may give their chances.
    is_drawn: np.ndarray


def risk_of_check(number: int, risk: float) -> float:
    """The share of a job's risk that its check of that number, from 0, may use."""
    # These add up to 1, and the first takes most, since few jobs need a second.
    return risk * (0.9 if number == 0 else 0.1 / (number * (number + 1)))


def most_errors(size: int, total_weight: float, steps: Steps, risk: float) -> int:
    """The most errors that the pool can have held, with `size` images of that weight in all."""

    def is_ruled_out(count: int) -> bool:
        return bool(log_wealth(size, total_weight, steps, count).max(initial=0) >= -np.log(risk))

    return bisect_left(range(1, size + 1), True, key=is_ruled_out)


def log_wealth(size: int, total_weight: float, steps: Steps, count: float) -> np.ndarray:
    """[steps]: the evidence after each step against `count` errors in all. It rises with that."""
    weights, errors, is_drawn = steps
    pool = total_weight - np.cumsum(weights) + weights
    left = np.clip(count - np.cumsum(errors) + errors, 0, size - np.arange(len(weights)))
    gains = errors * np.log1p(-STAKES / weights) - np.log1p(-STAKES * left / pool)
    by_stake = np.cumsum(gains * is_drawn, axis=1)
    return np.asarray(np.logaddexp.reduce(by_stake + np.log(SHARES), axis=0))
