"""How far held-out answers speak against the labels, if a few labels are wrong at random.

The model of noise is that of Angluin and Laird (1988), with every wrong class equally likely.
"""

import numpy as np

WRONG_SHARE = 0.06
SUSPECT_ODDS = 0.11  # a label with lower odds against the other classes' mean is suspect
POWERS = np.geomspace(0.5, 3, 15)  # of the probabilities: above 1 makes them sharper
LOG_POWER_DEVIATION = 0.5  # of the prior, which keeps a few labels from choosing an extreme one


def label_odds(probabilities: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """[images]: each label's probability, over the mean probability of the other classes.

    The probabilities are first made as sharp as these labels bear out. So a mild disagreement
    counts for much where the classes are easy, and for little where they are hard.
    """
    powered = (probabilities.astype(float) + 1e-12) ** POWERS[:, None, None]
    is_own = labels[:, None] == np.arange(probabilities.shape[1])
    own, others = (np.sum(powered * x, axis=2) / powered.sum(axis=2) for x in (is_own, ~is_own))
    rivals = others / (probabilities.shape[1] - 1)
    likelihood = np.log((1 - WRONG_SHARE) * own + WRONG_SHARE * rivals).sum(axis=1)
    best = np.argmax(likelihood - (np.log(POWERS) / LOG_POWER_DEVIATION) ** 2 / 2)
    return own[best] / rivals[best]


def doubted_rows(probabilities: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The rows whose labels are suspect, the most doubtful first."""
    odds = label_odds(probabilities, labels)
    return np.argsort(odds, kind="stable")[: np.sum(odds < SUSPECT_ODDS)]
