"""Copies of an image that were mirrored, turned, brightened or encoded again.

An image's fine detail is read along rings around its centre. A turn then only shifts the rings, and
a mirror reverses them, so one circular correlation tries every angle. What is the same on opposite
sides of the centre is dropped, since different parts of one kind share their rims and grids.
"""

from functools import cache

import numpy as np
from PIL import Image

from mbtool.uncertainty.near_duplicates import MOST_PAIRS, RIVAL_SHARE

SIDE, RINGS, ANGLES = 48, 12, 64
BLURS = (0.8, 2.5)  # px: the detail lies between these two
OUTERMOST = 0.8  # of the half side, clear of the corners that a turn fills in
LEAST_FOR_PHOTOS, LEAST_FOR_DRAWINGS = 0.85, 0.98  # correlations: a stroke has little detail
SHORTLIST = 4  # images of its own class, and as many of others, that each is matched against


def fingerprint_of(pixels: np.ndarray) -> np.ndarray:
    """An image's fingerprint, [rings, harmonics, 2], from [size, size, channels] bytes."""
    image = Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels).convert("L")
    grey = np.asarray(image.resize((SIDE, SIDE), Image.Resampling.BILINEAR), np.float32)
    # A product for each ring, since a larger one would wake threads that slow the encoder down.
    fine, coarse = (np.sum((down @ grey) * across, axis=2) for down, across in _samplers())
    odd = np.fft.rfft(fine - coarse)[:, 1::2]
    strengths = np.linalg.norm(odd, axis=1, keepdims=True)
    odd /= strengths + 0.3 * strengths.mean() + 1e-9
    odd *= (strengths.mean() > 1) / (np.linalg.norm(odd) + 1e-9)  # a flat image is like no other
    return np.stack([odd.real, odd.imag], axis=-1).astype(np.float16)


def copy_pairs(fingerprints: np.ndarray, labels: np.ndarray, least: float) -> np.ndarray:
    """[pairs, 2]: rows of one class that match, and far better than they match another class."""
    spectra = fingerprints.astype(np.float32).view(np.complex64)[..., 0]
    outlines, pairs = _without_angles(spectra), [np.zeros((0, 2), int)]
    step = max(min(MOST_PAIRS // len(labels), 1024), 1)
    for rows in np.split(np.arange(len(labels)), range(step, len(labels), step)):
        likeness, is_rival = outlines[rows] @ outlines.T, labels[rows, None] != labels
        is_classmate = ~is_rival & (rows[:, None] != np.arange(len(labels)))
        classmates, to_classmates = _matched(spectra, rows, likeness, is_classmate)
        to_rival = _matched(spectra, rows, likeness, is_rival)[1].max(axis=1, keepdims=True)
        is_copy = to_classmates > np.maximum(least, 1 - RIVAL_SHARE * (1 - to_rival))
        pairs.append(np.stack([rows[is_copy.nonzero()[0]], classmates[is_copy]], axis=1))
    return np.concatenate(pairs)


def _matched(
    spectra: np.ndarray, rows: np.ndarray, likeness: np.ndarray, allowed: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """[rows, shortlist], twice: the likest allowed images, and each one's best correlation."""
    count = min(SHORTLIST, len(spectra))
    others = np.argpartition(np.where(allowed, -likeness, np.inf), count - 1)[:, :count]
    own, theirs = spectra[rows, None], spectra[others]
    products = np.stack([np.sum(own * each, axis=2) for each in (theirs.conj(), theirs)])
    phases = np.outer(np.arange(1, ANGLES // 2, 2), np.linspace(0, 2 * np.pi, 4 * ANGLES))
    best = (products @ np.exp(1j * phases, dtype=np.complex64)).real.max(axis=(0, 3))
    return others, best * np.take_along_axis(allowed, others, axis=1)


def _without_angles(spectra: np.ndarray) -> np.ndarray:
    """Unit vectors that no turn or mirror changes, for a quick first comparison."""
    products = [(spectra[:, gap:] * spectra[:, : RINGS - gap].conj()).real for gap in (0, 1, 2)]
    vectors = np.concatenate(products, axis=1).reshape(len(spectra), -1)
    vectors = np.sign(vectors) * np.sqrt(np.abs(vectors))
    vectors -= vectors.mean(axis=0)
    return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-9)


@cache
def _samplers() -> list[np.ndarray]:
    """For each blur, [2, rings, angles, side]: a Gaussian at each point, down and across."""
    radii = np.linspace(0.15, OUTERMOST, RINGS)[:, None] * SIDE / 2
    angles = np.arange(ANGLES) * 2 * np.pi / ANGLES
    points = np.stack([radii * np.sin(angles), radii * np.cos(angles)])[..., None]
    bells = (np.exp(-(((np.arange(SIDE) - (SIDE - 1) / 2 - points) / x) ** 2) / 2) for x in BLURS)
    return [(each / each.sum(axis=3, keepdims=True)).astype(np.float32) for each in bells]
