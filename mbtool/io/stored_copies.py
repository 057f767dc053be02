"""For a migration: which examples of a support file of version 2 counted as altered copies.

That version kept a spectrum of each image, by ring and harmonic, which a turn or a mirror changes
only in its phases. The pairs shape the classifier's answers, so they are found just as it did.
"""

import numpy as np

RIVAL_SHARE = 0.3  # of the distance to the likest image of another class
SHORTLIST = 4  # images of its own class, and as many of others, that each is matched against
PHASES = np.outer(np.arange(1, 32, 2), np.linspace(0, 2 * np.pi, 256))


def copy_pairs(fingerprints: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """[pairs, 2]: rows that match far better than another class does. And their correlations."""
    spectra = fingerprints.astype(np.float32).view(np.complex64)[..., 0]
    outlines, everyone, found = _without_angles(spectra), np.arange(len(labels)), []
    for rows in np.split(everyone, range(1024, len(labels), 1024)):
        likeness, is_rival = outlines[rows] @ outlines.T, labels[rows, None] != labels
        is_classmate = ~is_rival & (rows[:, None] != everyone)
        classmates, correlations = _matched(spectra, rows, likeness, is_classmate)
        to_rival = _matched(spectra, rows, likeness, is_rival)[1].max(axis=1, keepdims=True)
        is_copy = correlations > 1 - RIVAL_SHARE * (1 - to_rival)
        found.append((rows[is_copy.nonzero()[0]], classmates[is_copy], correlations[is_copy]))
    first, second, strengths = map(np.concatenate, zip(*found, strict=True))
    return np.stack([first, second], axis=1), strengths


def _matched(
    spectra: np.ndarray, rows: np.ndarray, likeness: np.ndarray, allowed: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """[rows, shortlist], twice: the likest allowed images, and each one's best correlation."""
    count = min(SHORTLIST, len(spectra))
    others = np.argpartition(np.where(allowed, -likeness, np.inf), count - 1)[:, :count]
    own, theirs = spectra[rows, None], spectra[others]
    products = np.stack([np.sum(own * each, axis=2) for each in (theirs.conj(), theirs)])
    best = (products @ np.exp(1j * PHASES, dtype=np.complex64)).real.max(axis=(0, 3))
    return others, best * np.take_along_axis(allowed, others, axis=1)


def _without_angles(spectra: np.ndarray) -> np.ndarray:
    """Unit vectors that no turn or mirror changes, for a quick first comparison."""
    products = [(spectra[:, gap:] * spectra[:, : -gap or None].conj()).real for gap in (0, 1, 2)]
    vectors = np.concatenate(products, axis=1).reshape(len(spectra), -1)
    vectors = np.sign(vectors) * np.sqrt(np.abs(vectors))
    vectors -= vectors.mean(axis=0)
    return np.asarray(vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-9))
