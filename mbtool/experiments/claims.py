"""Whether a paper's claim held, failed, or cannot be told from noise."""

from collections.abc import Iterator, Mapping
from typing import Any

from mbtool.evaluation.pooling import difference, wider_half_width
from mbtool.evaluation.results import Result
from mbtool.experiments.definitions import Cell, Claim


def verdicts(claim: Claim, results: Mapping[Cell, list[Result]]) -> Iterator[dict[str, Any]]:
    """Judge the claim in each column, by its row's lead over each rival.

    It held if every lead is positive and exceeds its interval, and failed if any is negative beyond
    its interval. Otherwise it is unclear.
    """
    rows, columns = (list(dict.fromkeys(labels)) for labels in zip(*results, strict=True))
    sign = 1 if claim.score == "accuracy" else -1
    for column in claim.columns or columns:
        leads = {}
        for rival in claim.beats or [row for row in rows if row != claim.row]:
            gap = difference(results[claim.row, column], results[rival, column])
            leads[rival] = (sign * (gap.get(claim.score) or 0), wider_half_width(gap, claim.score))
        clear = [lead for lead, width in leads.values() if width is not None and abs(lead) > width]
        held = len(clear) == len(leads) and min(clear) > 0
        verdict = "held" if held else "failed" if min(clear, default=0) < 0 else "unclear"
        yield {
            "text": claim.text,
            "column": column,
            "score": claim.score,
            "verdict": verdict,
            "leads": leads,
        }
