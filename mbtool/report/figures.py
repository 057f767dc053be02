"""Which figures an evaluation gets, saved as PNG and SVG."""

from collections.abc import Sequence
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from mbtool.files import atomic_file
from mbtool.metrics.results import Evaluation, TaskCurves
from mbtool.report.calibration_figures import errors_figure, reliability_figure
from mbtool.report.figure_style import STYLE
from mbtool.report.regression_figures import quantile_figure, tasks_figure


def save_figures(evaluation: Evaluation, curves: Sequence[TaskCurves], folder: Path) -> list[Path]:
    paths = []
    with matplotlib.rc_context(STYLE):
        for name, figure in _figures(evaluation, curves).items():
            for suffix in ("png", "svg"):
                paths.append(folder / f"{name}.{suffix}")
                with atomic_file(paths[-1]) as draft:
                    figure.savefig(draft, format=suffix, metadata={"Date": None})
    return paths


def _figures(evaluation: Evaluation, curves: Sequence[TaskCurves]) -> dict[str, Figure]:
    results = evaluation.results + evaluation.references
    if not evaluation.is_regression:
        return {
            "reliability": reliability_figure(results),
            "calibration-errors": errors_figure(results),
        }
    return {"reliability": quantile_figure(results)} | (
        {"tasks": tasks_figure(curves)} if curves else {}
    )
