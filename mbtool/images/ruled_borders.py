"""The box, or a part of one, that a form prints around a character."""

from typing import NamedTuple

import numpy as np

BAND = 0.2  # of the side: a border lies this near the edge
SLOPES = sorted(np.linspace(-0.06, 0.06, 13), key=abs)  # a scan may be skewed by 3 degrees
SHORTEST, EDGE_TO_EDGE = 0.7, 0.95  # shares of the side that a line covers
THICKEST, THICKEST_ALONE = 0.1, 0.06  # of the side


class Line(NamedTuple):
    outside: np.ndarray  # a mask of the line, and all between it and the edge
    length: float
    thickness: float


def ruled_border(marked: np.ndarray) -> np.ndarray:
    """From a mask of all that is not paper, a mask of the border and of what lies outside it.

    A straight stroke can be a character's own, as in a closely cropped T. So fewer than four lines
    count only if they run from edge to edge, and leave a character that has a margin.
    """
    lines = []
    for turns in range(4):
        if line := _top_line(np.rot90(marked, turns)):
            lines.append(line._replace(outside=np.rot90(line.outside, -turns)))
    if len(lines) == 4:
        return _covered_by(lines, marked)
    thin = [
        each for each in lines if each.length > EDGE_TO_EDGE and each.thickness < THICKEST_ALONE
    ]
    border = _covered_by(thin, marked)
    rest = marked & ~border
    has_margin = not (rest[[0, -1]].any() or rest[:, [0, -1]].any())
    return border if has_margin and rest.any() else np.zeros_like(marked)


def _covered_by(lines: list[Line], marked: np.ndarray) -> np.ndarray:
    return np.any([np.zeros_like(marked), *(each.outside for each in lines)], axis=0)


def _top_line(marked: np.ndarray) -> Line | None:
    height, width = marked.shape
    band, slack = round(BAND * height), max(1, round(width / 200))
    if marked[: 2 * band].any(axis=0).mean() < SHORTEST or not band:
        return None
    columns = np.arange(0, width, slack)

    def along(slope: float) -> tuple[np.ndarray, np.ndarray]:
        """Each column's drop, and [rows, columns] of the band once that is taken out."""
        drops = np.rint(slope * (np.arange(width) - width / 2)).astype(int)
        rows = np.arange(2 * band)[:, None] + drops[columns]
        return drops, marked[rows.clip(0, height - 1), columns] & (rows >= 0)

    drops, level = max(map(along, SLOPES), key=lambda each: (each[1][:band].mean(1) ** 2).sum())
    # A thin line wanders between neighbouring rows.
    widened = np.array([level[row : row + slack + 1].any(axis=0).mean() for row in range(band)])
    if not (widened >= SHORTEST).any():
        return None
    first = last = int(np.argmax(widened >= SHORTEST))
    while last + 1 < len(level) and (level[last + 1].mean() > SHORTEST / 2 or last < first + slack):
        last += 1
    thickness = level[first : last + 1].mean(axis=1).sum() / height
    if thickness > THICKEST:
        return None
    outside = np.arange(height)[:, None] <= last + slack + drops
    return Line(outside, float(widened[first : last + 1].max()), thickness)
