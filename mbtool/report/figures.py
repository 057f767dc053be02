"""Chooses an evaluation's figures, and renders any figure in the shared style."""

import io
import logging
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from mbtool.evaluation.results import Evaluation, TaskCurves
from mbtool.io.files import atomic_file
from mbtool.io.outputs import Output, check_replaceable, results_file
from mbtool.report.calibration_figures import errors_figure, reliability_figure
from mbtool.report.figure_style import STYLE
from mbtool.report.regression_figures import quantile_figure, tasks_figure

Draw = Callable[[], dict[str, Figure]]  # a function, so that it runs while STYLE is in force

log = logging.getLogger(__name__)


def calibration_figures(
    evaluation: Evaluation, curves: Sequence[TaskCurves] = ()
) -> dict[str, Figure]:
    results = evaluation.results + evaluation.references
    if not evaluation.is_regression:
        return {
            "reliability": reliability_figure(results),
            "calibration-errors": errors_figure(results),
        }
    return {"reliability": quantile_figure(results)} | (
        {"tasks": tasks_figure(curves)} if curves else {}
    )


@matplotlib.rc_context(STYLE)
def save(draw: Draw, into: Path | Output) -> list[Path]:
    """Save each figure as PNG, SVG and PDF, into mbtool's own folder or the user's."""
    drawn, folder = draw(), into if isinstance(into, Path) else into.path
    paths = [folder / f"{name}.{suffix}" for name in drawn for suffix in ("png", "svg", "pdf")]
    if isinstance(into, Path):
        # A run may come from someone else, so a link in its folder is replaced and not followed.
        files = [atomic_file(path) for path in paths]
    else:
        outputs = [into._replace(path=path) for path in paths]
        for each in outputs:
            check_replaceable(each)
        files = [results_file(each) for each in outputs]
    for path, file in zip(paths, files, strict=True):
        with file as draft:
            draft.write_bytes(_rendered(drawn[path.stem], path.suffix[1:]))
    return paths


@matplotlib.rc_context(STYLE)
def as_png(draw: Draw) -> dict[str, bytes]:
    return {name: _rendered(figure, "png") for name, figure in draw().items()}


def _rendered(figure: Figure, suffix: str) -> bytes:
    content = io.BytesIO()
    with warnings.catch_warnings(record=True, action="always") as raised:
        undated = {"CreationDate" if suffix == "pdf" else "Date": None}
        figure.savefig(content, format=suffix, metadata=undated)
    if suffix == "png" and any("missing from font" in str(each.message) for each in raised):
        log.warning("A figure shows boxes for characters that no font has. Install Noto Sans CJK.")
    return content.getvalue()
