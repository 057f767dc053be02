"""Which images of a folder are likely to be rare, and how much effort to spend on finding them."""

import numpy as np

FIRST_SPREAD = 10  # picks. Before any label, so many only cover the folder.
UNLABELLED_SHARE = 0.6  # of the picks after those, which seek
FEWEST_ALIKE, FEWEST_TO_JUDGE = 4, 12  # labels: all of one class, or else of any
DULL_SHARES = (0.6, 0.75)  # of the commonest answer: seeking begins at one, and is all at the other
ENOUGH_FOUND = (24, 48)  # labels of the rarer classes: more of the plainest would teach nothing
MOST_FOR_MEDIAN = 128  # images
RANK_POWER = 10  # of a mean rank, so that only the top tenth or so scores much


def acquisition_scores(anomaly_scores: list[np.ndarray], doubt: np.ndarray | None) -> np.ndarray:
    """[images], from 0 to 1: how likely each is to be rare, by its ranks under these scores.

    Any `doubt` of the commonest class counts as much as all the anomaly scores together.
    """
    ranks = np.mean([_ranks(each) for each in anomaly_scores], axis=0)
    return np.asarray((ranks if doubt is None else (ranks + _ranks(doubt)) / 2) ** RANK_POWER)


def doubt_of_the_commonest(probabilities: np.ndarray) -> np.ndarray:
    return np.asarray(1 - probabilities[:, np.bincount(probabilities.argmax(axis=1)).argmax()])


def seeking_turns(count: int, labels: np.ndarray, probabilities: np.ndarray | None) -> np.ndarray:
    """[count]: a mask of the picks that seek the rare. In an even folder that wastes labels.

    `probabilities` are the folder's, or None while fewer than two classes are known.
    """
    if probabilities is not None:
        commonest = np.bincount(probabilities.argmax(axis=1)).max() / len(probabilities)
        can_tell = len(labels) >= max(FEWEST_TO_JUDGE, 2 * probabilities.shape[1])
        found = len(labels) - np.bincount(labels, minlength=1).max()
        need = np.interp(found, ENOUGH_FOUND, (can_tell, 0))
        shares = np.full(count, np.interp(commonest, DULL_SHARES, (0, need)))
    elif len(labels) >= FEWEST_ALIKE:
        shares = np.ones(count)
    else:
        shares = UNLABELLED_SHARE * (np.arange(count) >= FIRST_SPREAD)
    return np.diff(np.floor(np.cumsum(shares) + 0.5), prepend=0) > 0


def distance_scores(blocks: np.ndarray) -> np.ndarray:
    """From [images, blocks, width]: an anomaly score, the log distance from the median image."""
    away = blocks - np.median(blocks[:: max(len(blocks) // MOST_FOR_MEDIAN, 1)], axis=0)
    return np.asarray(np.log(np.einsum("ebw,ebw->eb", away, away) + 1e-9).mean(axis=1))


def _ranks(values: np.ndarray) -> np.ndarray:
    """Each value's share of the values that are no larger."""
    return np.searchsorted(np.sort(values), values, side="right") / len(values)
