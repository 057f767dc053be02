"""Which answers to accept, for a wanted share of errors among them."""

import numpy as np

STRANGE_SHARE = 0.05  # of the images that do belong to a class
PRIOR_ERRORS = 10  # the weight of the belief that confidences are right
CAUTION = 1.15  # new images err more than held-out ones, which come mostly from the larger classes


def confidence_for_error(confidence: np.ndarray, correct: np.ndarray, error: float) -> float:
    """The least confidence to accept, from held-out answers.

    An answer's chance of being wrong is one minus its confidence, times a factor for how often
    these erred against their confidence. Counting the errors above each level would be too noisy.
    """
    doubts = np.sort(1 - confidence)
    factor = CAUTION * (np.sum(~correct) + PRIOR_ERRORS) / (doubts.sum() + PRIOR_ERRORS)
    # One more answer right at the level stands for the new image, as in conformal prediction.
    levels = np.linspace(0, 1, 1001)
    counts = np.searchsorted(doubts, levels, side="right")
    errors = factor * (np.append(0, np.cumsum(doubts))[counts] + levels) / (counts + 1)
    too_many = np.flatnonzero(errors > error)
    return float(1 - levels[too_many[0] - 1]) if len(too_many) else 0.0


def strange_from(unknown: np.ndarray) -> float:
    """The `unknown` above which a new image of a known class lies one time in twenty."""
    if len(unknown) < 2:
        return 1.0
    rank = (1 - STRANGE_SHARE) * (len(unknown) + 1)
    if rank <= len(unknown):
        return float(np.quantile(unknown, 1 - STRANGE_SHARE, method="weibull"))
    from scipy.special import stdtrit

    # Too few to reach that far: take them to be normal.
    reach = stdtrit(len(unknown) - 1, 1 - STRANGE_SHARE) * np.sqrt(1 + 1 / len(unknown))
    return float(max(unknown.mean() + reach * unknown.std(ddof=1), unknown.max()))
