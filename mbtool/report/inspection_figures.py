"""Accuracy by size, learning curves, and figures 4 to 7 of the TAML paper."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mbtool.report.figure_style import colour, marker
from mbtool.report.inspection_tables import CURVES, curves_of
from mbtool.report.sheets import Record

Panel = Callable[[Axes], None]


def inspection_figures(inspection: Record) -> dict[str, Figure]:
    def panels(*keys: str) -> list[Panel]:
        found = {key: curves_of(inspection, key) for key in keys}
        return [partial(_lines, *CURVES[key], curves) for key, curves in found.items() if curves]

    by_size = panels("accuracy_by_class_size", "accuracy_by_task_size", "mse_by_task_size")
    if gains := {each["data"]: each["by_class_size"] for each in inspection["accuracy_gain"]}:
        title = f"Accuracy gained over {inspection['runs'][1]['run']}"
        by_size.append(partial(_lines, title, "images of the class", gains))
    curves = {run["run"]: run["learning_curve"] for run in inspection["runs"]}
    figures = {"by-size": _row_of(by_size), "learning-curves": learning_figure(curves)}
    if norms := curves_of(inspection, "init_scale_norms"):
        variables = panels("step_decay_by_shots", "class_weight_by_class_size")
        figures["balancing"] = _row_of([partial(_histograms, norms), *variables])
    return figures


def learning_figure(curves: Mapping[str, Sequence[Record]]) -> Figure:
    def panel(key: str, label: str, axes: Axes) -> None:
        for number, (name, points) in enumerate(curves.items()):
            minutes, values = [p["seconds"] / 60 for p in points], [p[key] for p in points]
            axes.plot(
                minutes, values, color=colour(number), marker=marker(number), ms=3, label=name
            )
        axes.set(title=label, xlabel="minutes of training")

    classifies = any(point["accuracy"] is not None for each in curves.values() for point in each)
    shown = {"accuracy": "Validation accuracy"} if classifies else {}
    return _row_of([partial(panel, *each) for each in (shown | {"nll": "Validation NLL"}).items()])


def _row_of(panels: Sequence[Panel]) -> Figure:
    figure = Figure(figsize=(0.4 + 3.4 * len(panels), 3.2))
    for draw, axes in zip(panels, figure.subplots(1, len(panels), squeeze=False)[0], strict=True):
        draw(axes)
        axes.legend(fontsize=7.5)
    return figure


def _lines(title: str, unit: str, curves: Mapping[str, list[Record]], axes: Axes) -> None:
    for number, (name, points) in enumerate(curves.items()):
        size, mean, width = np.transpose([(p["size"], p["mean"], p["ci95"] or 0) for p in points])
        axes.plot(size, mean, color=colour(number), marker=marker(number), ms=3, label=name)
        axes.fill_between(size, mean - width, mean + width, color=colour(number), alpha=0.2, lw=0)
    axes.set(title=title, xlabel=unit)
    axes.locator_params(axis="x", integer=True)


def _histograms(norms: Mapping[str, list[float]], axes: Axes) -> None:
    edges = np.histogram_bin_edges(np.concatenate(list(norms.values())), 30).tolist()
    for number, (name, values) in enumerate(norms.items()):
        axes.hist(values, edges, color=colour(number), alpha=0.6, label=name)
    axes.set(title="Scale of the initial weights", xlabel="length of g(z)", ylabel="tasks")
