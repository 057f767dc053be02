"""The quantile reliability chart, and tasks with their predictions (SImBa's figures 2 and 4)."""

from collections.abc import Sequence

from matplotlib.figure import Figure

from mbtool.evaluation.results import Result, TaskCurves
from mbtool.metrics.regression import QUANTILES, ValuePredictions
from mbtool.report.figure_style import colour, footnote, marker, panels_and_series, series_label


def quantile_figure(results: Sequence[Result]) -> Figure:
    panels, series = panels_and_series(results)
    figure = Figure(figsize=(0.9 + 3.4 * len(panels), 3.8 + 0.2 * len(series)))
    row = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for title, axes in zip(panels, row, strict=True):
        axes.plot([0, 1], [0, 1], color="0.6", linewidth=0.8, linestyle="--")
        axes.set(title=title, xlim=(0, 1), ylim=(0, 1), xlabel="Predicted quantile")
    row[0].set_ylabel("Share of targets below it")
    lines = {}
    for result in results:
        assert isinstance(result.predictions, ValuePredictions)
        number, axes = (
            series.index(series_label(result)),
            row[panels.index(result.setup.data_label)],
        )
        observed = result.predictions.observed_quantiles
        (lines[number],) = axes.plot(
            QUANTILES, observed, color=colour(number), marker=marker(number), ms=3, lw=1.1
        )
        error = f"error {result.scores['calibration_error']:.3f}"
        axes.text(0.04, 0.97 - 0.06 * len(axes.texts), error, color=colour(number), va="top")
    figure.legend([lines[number] for number in sorted(lines)], series, loc="outside upper center")
    return figure


def tasks_figure(tasks: Sequence[TaskCurves]) -> Figure:
    """A column for each task, and a row for each predictor."""
    names = list(tasks[0].predictions)
    figure = Figure(figsize=(0.4 + 2.2 * len(tasks), 0.8 + 1.8 * len(names)))
    grid = figure.subplots(len(names), len(tasks), sharex="col", sharey="col", squeeze=False)
    for number, (name, row) in enumerate(zip(names, grid, strict=True)):
        row[0].set_ylabel(name)
        for task, axes in zip(tasks, row, strict=True):
            mean, deviation = task.predictions[name]
            band = (mean - 2 * deviation, mean + 2 * deviation)
            axes.fill_between(task.x, *band, color=colour(number), alpha=0.25, linewidth=0)
            axes.plot(task.x, mean, color=colour(number), linewidth=1.3, label="Predictive mean")
            if task.truth is None:
                axes.plot(*task.queries, ".", color="0.45", ms=3, label="Queries")
            else:
                axes.plot(task.x, task.truth, "--", color="0.2", linewidth=0.9, label="Truth")
            axes.plot(*task.support, "o", color="black", ms=3.5, label="Support")
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    footnote(
        figure,
        "The first two tasks, and the three of the first 100 whose support points lie closest. "
        "Bands are two standard deviations, noise included.",
    )
    return figure
