"""Whether a mirror or a turn would make one class look like another."""

import numpy as np

from mbtool.heuristics.folds import deal_into_folds

FOLDS = 4
MOST_LOST, FEWEST_LOST = 0.4, 3  # of a class's images that were answered rightly: share and number


def confuses(plain: np.ndarray, changed: np.ndarray, labels: np.ndarray) -> bool:
    """From the same images' features: whether some class goes wrong once it is changed."""
    from sklearn.linear_model import RidgeClassifier

    is_right, folds = np.zeros((2, len(labels)), bool), deal_into_folds(labels, FOLDS, np)
    for held in (folds == fold for fold in np.unique(folds)):
        if len(np.unique(labels[~held])) > 1:
            shrinkage = plain[~held].var(axis=0).sum()
            fitted = RidgeClassifier(shrinkage, class_weight="balanced").fit(
                plain[~held], labels[~held]
            )
            is_right[:, held] = [fitted.predict(x[held]) == labels[held] for x in (plain, changed)]
    before, after = (np.bincount(labels, each) for each in is_right)
    lost = before - after
    return bool(np.any((lost >= FEWEST_LOST) & (lost > MOST_LOST * np.bincount(labels))))
