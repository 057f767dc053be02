"""Predictions as one self-contained page of thumbnails, the least sure first."""

import heapq
from collections.abc import Iterable
from functools import partial
from typing import TextIO

from mbtool.images.thumbnails import SIDE, inline, inline_thumbnail
from mbtool.images.value_ranges import ValueRanges
from mbtool.inference.answers import Detection, Outcome, SupportReport
from mbtool.report.answers import Tally, answer_notes
from mbtool.report.heatmaps import Heatmaps
from mbtool.report.sheets import write_page

MOST_SHOWN = 2000


def write_contact_sheet(
    file: TextIO,
    report: SupportReport,
    predictions: Iterable[Outcome],
    tally: Tally,
    ranges: ValueRanges,
    heatmaps: Heatmaps | None,
) -> None:
    def heat(each: Outcome) -> str | None:
        if not heatmaps or each.unusual is None:
            return None
        return inline(heatmaps.over(each.image, each.unusual, SIDE))

    def sureness(each: Outcome) -> tuple[bool, float, float]:
        if isinstance(each, Detection):
            return each.decision != "flag", 0, -each.unknown
        return each.decision != "unknown", each.confidence, -each.unknown  # strangers come first

    shown = heapq.nsmallest(MOST_SHOWN, predictions, key=sureness)
    write_page(
        file,
        "contact_sheet.html",
        report=report,
        shown=shown,
        labels=tally.labels,
        skipped=tally.skipped,
        notes=answer_notes(report, tally),
        thumbnail=partial(inline_thumbnail, ranges=ranges),
        heat=heat,
    )
