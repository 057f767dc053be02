"""How much work a job has left: how many images to judge by choice, and then at random.

The forecast only steers. Whether a job is done is decided by `uncertainty/error_count.py` alone.
"""

import math
from bisect import bisect_left
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mbtool.uncertainty.error_count import Steps, log_wealth

# A logistic regression of error on confidence, fitted to simulated jobs. A head that has learned
# mostly hard images doubts far too much, and the more so the more of them it has learned.
SLOPE, PER_LOG_CHOSEN, CHOSEN = 0.8, 0.68, (52, 1000)
LEARNING = 0.8  # the errors that remain fall as the number of labels to this power
PRIOR_ERRORS = 5.0  # the forecast weighs as much as verdicts among which it expected so many errors
PRIOR_VERDICTS = 100
LOOKS = 12  # at evenly spaced numbers of draws, before the search narrows
# If even the best plan judges this share of the guesses, a check has little to lose. It is then
# planned as if the errors were so much rarer than they seem.
BLEAK, HOPE = 0.6, 0.4
REVIEW_MARGIN = 0.8  # of the work that drawing alone would take
EMPHASIS, HEAVIEST = 2.0, 4.0  # of the weights by which doubtful images are drawn more often


class Work(NamedTuple):
    chosen: int  # the most doubtful images, which come first
    drawn: int

    @property
    def total(self) -> int:
        return self.chosen + self.drawn


class Prospect(NamedTuple):
    """A check, begun or not, and the guesses that it has yet to vouch for."""

    chances: np.ndarray  # that each of them is wrong
    weights: np.ndarray
    risk: float
    allowance: Callable[[int], float]  # the errors that so many accepted guesses may hold
    past: Steps = Steps(np.zeros(0), np.zeros(0), np.zeros(0, bool))
    unknown: float = 0.0  # past errors that are only assumed, and so may be among the guesses
    most_errors: float = math.inf  # in all, as far as that is proved already


def error_chances(confidence: np.ndarray, chosen: int) -> np.ndarray:
    """The chance that each guess is wrong, after so many labels of chosen images."""
    confidence = np.clip(confidence.astype(float), 1e-6, 1 - 1e-6)
    odds = ((1 - confidence) / confidence) ** SLOPE
    odds *= (CHOSEN[0] / np.clip(chosen, *CHOSEN)) ** PER_LOG_CHOSEN
    return np.asarray(odds / (1 + odds))


def corrected(chances: np.ndarray, errors: np.ndarray, forecast: np.ndarray) -> np.ndarray:
    """The chances in the light of random verdicts, whose own chances of error were `forecast`.

    What no factor can explain is taken for errors that have nothing to do with confidence.
    """
    factor = (PRIOR_ERRORS + errors.sum()) / (PRIOR_ERRORS + forecast.sum())
    unexplained = max(errors.sum() - factor * forecast.sum() - 1, 0) / (
        len(errors) + PRIOR_VERDICTS
    )
    return np.asarray(np.minimum(factor * chances + unexplained, 1))


def draw_weights(chances: np.ndarray, max_error: float) -> np.ndarray:
    """Weights of at least 1. An error costs a check less if its image was likelier to be drawn."""
    return np.minimum(np.sqrt(1 + EMPHASIS * chances / max_error), HEAVIEST)


def before_check(prospect: Prospect, labels: int) -> tuple[Work, int]:
    """The plan for a check that has not begun, and the work that it is expected to take."""
    work = least_work(prospect, labels)
    if work.total <= BLEAK * len(prospect.chances):
        return work, work.total
    hopeful = least_work(prospect._replace(chances=HOPE * prospect.chances), labels)
    return hopeful, round(math.sqrt(work.total * hopeful.total))


def least_work(prospect: Prospect, labels: int | None = None) -> Work:
    """The cheapest way to the end. With so many `labels`, the chosen images also teach."""
    chances, count = prospect.chances, len(prospect.chances)
    by_doubt = np.argsort(-chances, kind="stable")
    # Not the check's own order, which no decision may know.
    order = np.argsort(np.random.default_rng(0).exponential(size=count) / prospect.weights)
    ranks, best = np.argsort(by_doubt), Work(count, 0) if labels is not None else Work(0, count)
    # Only draws can show that a check is going better than it seems, so review must clearly pay.
    margin = 1 if labels is not None else REVIEW_MARGIN
    for chosen in np.unique(np.r_[0, np.geomspace(6, count + 6, 24).astype(int)]).tolist():
        if chosen >= best.total:
            break
        rows = np.r_[by_doubt[:chosen], order[ranks[order] >= chosen]]
        learned = (1 + chosen / max(labels, 1)) ** -LEARNING if labels is not None else 1
        future = Steps(prospect.weights[rows], learned * chances[rows], np.arange(count) >= chosen)
        work = Work(chosen, _draws_needed(prospect, future, chosen, best.total - chosen))
        if work.total < best.total * (margin if chosen and not best.chosen else 1):
            best = work
    return best


def _draws_needed(prospect: Prospect, future: Steps, chosen: int, most: int) -> int:
    """How many of the future's draws it takes to pass, if all goes as is expected."""
    steps = Steps(*map(np.concatenate, zip(prospect.past, future, strict=True)))
    size, weight, start = len(steps.errors), steps.weights.sum(), len(prospect.past.errors) + chosen
    found = np.r_[0, np.cumsum(steps.errors)] - prospect.unknown

    def passes(draws: int) -> bool:
        end = start + draws
        allowed = prospect.allowance(size - end)
        # Far from the end, rounding would only make one plan look better than the next by chance.
        tolerated = found[end] + (math.floor(allowed) if start > chosen else allowed - 0.5)
        if prospect.most_errors <= tolerated:
            return True
        wealth = log_wealth(size, weight, Steps(*(x[:end] for x in steps)), tolerated + 1)
        return bool(draws and wealth[-1] >= -math.log(prospect.risk))

    # In a small folder, more draws leave fewer errors allowed, so a check can miss its moment.
    marks = [0, *range(1, most, max(len(future.errors) // LOOKS, 1)), most]
    first = next((n for n, draws in enumerate(marks[:-1]) if passes(draws)), len(marks) - 1)
    return bisect_left(range(most), True, marks[max(first - 1, 0)], marks[first], key=passes)
