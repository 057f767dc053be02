"""A least confidence from the classifier's own doubts, scaled by how often it was really wrong.

With a few dozen labels, one unlucky error ends the search of `error_bound`. This rule learns from
the doubtful answers too. The ratio of the errors seen to the errors expected has an exact Poisson
upper limit (Garwood 1936), and every doubt is multiplied by that limit.

It assumes that one ratio fits sure and doubtful answers alike, so its rate of failure is measured
and not proved. A check never uses it.
"""

import math

import numpy as np
from scipy import special

from mbtool.uncertainty.error_bound import fewest_labels, risks_of
from mbtool.uncertainty.evidence import Evidence

LEVEL = 0.999  # of the upper limit: far above 0.9, since the assumption is only roughly true


def least_confidence(evidence: Evidence, max_error: float) -> float:
    """The least confidence at which to accept an answer, or infinity if the evidence backs none."""
    order = np.argsort(-evidence.confidence, kind="stable")
    confidence, weights = evidence.confidence[order].astype(np.float64), evidence.weights[order]
    wrong, sizes = evidence.is_wrong[order], np.cumsum(weights)
    expected = np.cumsum(weights * (1 - confidence + 1e-9))
    most_errors = special.gammaincinv(weights @ wrong + 1, LEVEL) * expected / expected[-1:]
    # The assumption may settle a close call. It may not stand in for labels, or overrule them.
    has_enough_labels = sizes >= fewest_labels(0, max_error) - 1e-6
    looks_within = risks_of(weights, wrong, max_error) <= 0.5
    ends_a_tie = np.diff(confidence, append=-1) < 0
    passes = (most_errors <= max_error * sizes) & has_enough_labels & looks_within & ends_a_tie
    return float(confidence[passes].min(initial=math.inf))
