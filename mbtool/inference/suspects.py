"""Labels that the other labels speak against."""

import numpy as np

from mbtool.inference.cross_validation import CrossValidation
from mbtool.inference.heads.protocol import Head, Known
from mbtool.uncertainty.label_noise import label_odds

SUSPECT_ODDS = 0.11  # a label with lower odds against the other classes' mean is suspect


def suspect_rows(head: Head, known: Known, held_out: CrossValidation) -> list[int]:
    """The rows that may be mislabelled, the most doubtful first, with their near-duplicates.

    One wrong label hides another, so all are judged again without the first suspects.
    """
    judged, originals = np.flatnonzero(held_out.judged), held_out.adapted.originals

    def doubted(probabilities: np.ndarray) -> np.ndarray:
        odds = label_odds(probabilities[judged], known.labels[judged])
        return judged[np.argsort(odds, kind="stable")[: np.sum(odds < SUSPECT_ODDS)]]

    suspects = doubted(held_out.probabilities)
    remaining = held_out.sizes - np.bincount(known.labels[suspects], minlength=len(held_out.sizes))
    # Each class keeps two images, so that one can still be held out.
    if (aside := np.isin(originals, suspects) & (remaining[known.labels] > 1)).any():
        adapted, probabilities = head.adapt(_only(known, ~aside)), held_out.probabilities.copy()
        probabilities[~aside] = adapted.leave_one_out().probabilities[adapted.originals]
        probabilities[aside] = adapted.answer(known.inputs[aside]).probabilities
        suspects = doubted(probabilities)
    return [row for each in suspects for row in np.flatnonzero(originals == each).tolist()]


def _only(known: Known, kept: np.ndarray) -> Known:
    places, pairs = np.cumsum(kept) - 1, known.repeats.copy_pairs
    repeats = known.repeats._replace(copy_pairs=places[pairs[kept[pairs].all(axis=1)]])
    return Known(known.inputs[kept], known.labels[kept], known.trusted[kept], repeats)
