"""Predictions as one self-contained page of thumbnails, the least sure first."""

import base64
import heapq
import io
from collections.abc import Callable, Iterable
from typing import TextIO

from PIL import Image

from mbtool.inference.answers import Prediction, SupportReport
from mbtool.report.answers import Tally, answer_notes
from mbtool.report.sheets import write_page

MOST_SHOWN = 2000
THUMBNAIL_SIDE = 160


def write_contact_sheet(
    file: TextIO,
    report: SupportReport,
    predictions: Iterable[Prediction],
    tally: Tally,
    open_image: Callable[[str], Image.Image | None],
) -> None:
    def thumbnail(path: str) -> str:
        content = io.BytesIO()
        if image := open_image(path):
            image.thumbnail((THUMBNAIL_SIDE, THUMBNAIL_SIDE))
            image.save(content, "JPEG", quality=80)
        return "data:image/jpeg;base64," + base64.b64encode(content.getvalue()).decode()

    shown = heapq.nsmallest(MOST_SHOWN, predictions, key=lambda each: each.confidence)
    write_page(
        file,
        "contact_sheet.html",
        report=report,
        shown=shown,
        labels=tally.labels,
        skipped=tally.skipped,
        notes=answer_notes(report, tally),
        thumbnail=thumbnail,
    )
