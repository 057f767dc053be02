"""Bounds on generalisation: one that holds, and SImBa's, which is only an estimate."""

import numpy as np
from scipy import optimize, special


def error_certificate(error: float, episodes: int, delta: float = 0.05) -> float:
    """With probability 1 - delta, the expected error on a new episode is at most this.

    The episodes are independent and each one's error lies in [0, 1], so Hoeffding's bound gives
    kl(error || truth) <= log(1 / delta) / episodes. The run must not have been chosen on them.
    """

    def excess(truth: float) -> float:
        divergence = special.rel_entr(error, truth) + special.rel_entr(1 - error, 1 - truth)
        return divergence - np.log(1 / delta) / episodes

    almost_one = 1 - 1e-12
    if error >= almost_one or excess(almost_one) <= 0:
        return 1.0
    return float(optimize.brentq(excess, error, almost_one))


def pac_bayes_estimate(
    gibbs_nll: np.ndarray, kl: np.ndarray, queries: int, delta: float
) -> float | None:
    """Equations 5 and 6 of the SImBa paper, over as many tasks as there are values."""
    if queries < 2:
        return None
    complexity = np.sqrt((kl + np.log(queries * len(kl) / delta)) / (2 * (queries - 1)))
    return float(np.mean(gibbs_nll + complexity))
