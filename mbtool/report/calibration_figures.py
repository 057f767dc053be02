"""Reliability diagrams, and bars of ECE and MCE."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mbtool.evaluation.results import Result
from mbtool.metrics.calibration import FEWEST_FOR_MCE, Reliability
from mbtool.metrics.classification import ClassPredictions
from mbtool.report.figure_style import colour, footnote, marker, panels_and_series, series_label


def reliability_figure(results: Sequence[Result]) -> Figure:
    """A column for each data set: accuracy against confidence, above the bins' counts."""
    panels, series = panels_and_series(results)
    figure = Figure(figsize=(0.5 + 3.1 * len(panels), 4.5 + 0.1 * len(series)))
    tops, bottoms = figure.subplots(
        2, len(panels), sharex=True, sharey="row", squeeze=False, height_ratios=(3, 1)
    )
    for title, top, bottom in zip(panels, tops, bottoms, strict=True):
        top.plot([0, 1], [0, 1], color="0.6", linewidth=0.8, linestyle="--", zorder=0)
        top.set(title=title, xlim=(0, 1.02), ylim=(-0.02, 1.02))
        bottom.set(xlabel="Confidence", yscale="log")
    tops[0].set_ylabel("Accuracy")
    bottoms[0].set_ylabel("Queries")
    reliabilities = [
        result.predictions.reliability(result.setup.bins)
        for result in results
        if isinstance(result.predictions, ClassPredictions)
    ]
    lines = {}
    scores_shown = [0] * len(panels)
    for result, bins in zip(results, reliabilities, strict=True):
        column, number = panels.index(result.setup.data_label), series.index(series_label(result))
        _draw_curve(tops[column], bins, number)
        lines[number] = tops[column].lines[-1]
        _draw_counts(bottoms[column], bins, number, len(series))
        height = 0.97 - 0.06 * scores_shown[column]
        tops[column].text(0.04, height, f"ECE {bins.ece:.3f}", color=colour(number), va="top")
        scores_shown[column] += 1
    most = max(bins.counts.max() for bins in reliabilities)
    ticks = 100 ** np.arange(int(np.log10(most) / 2) + 1)
    bottoms[0].set_yticks(ticks, [f"{tick:,}" for tick in ticks])
    bottoms[0].set_ylim(0.5, 2 * most)
    bottoms[0].minorticks_off()
    figure.align_ylabels()
    handles = [lines[number] for number in range(len(series))]
    figure.legend(handles, series, loc="outside upper center", ncols=min(len(panels), 2))
    footnote(figure, f"Hollow: bins of under {FEWEST_FOR_MCE} queries, left out of MCE.")
    return figure


def errors_figure(results: Sequence[Result]) -> Figure:
    panels, series = panels_and_series(results)
    height = 0.8 / len(series)
    figure = Figure(figsize=(6.7, 1.3 + len(panels) * (0.15 + 0.22 * len(series))))
    ece_axes, mce_axes = figure.subplots(1, 2, sharey=True)
    bars = {}
    for result in results:
        number = series.index(series_label(result))
        place = panels.index(result.setup.data_label) + (number - (len(series) - 1) / 2) * height
        for axes, error in ((ece_axes, result.scores["ece"]), (mce_axes, result.scores["mce"])):
            bars[number] = axes.barh(place, error or 0, 0.9 * height, color=colour(number))
            text = "too few queries" if error is None else f"{error:.3f}"
            axes.bar_label(bars[number], [text], padding=3, fontsize=8)
    for axes, name in ((ece_axes, "Expected"), (mce_axes, "Maximum")):
        axes.set_xlabel(f"{name} calibration error ({name[0]}CE)")
        axes.margins(x=0.2)
        axes.set_xlim(left=0)
        axes.locator_params(axis="x", nbins=4)
    ece_axes.set_yticks(range(len(panels)), panels)
    ece_axes.invert_yaxis()
    handles = [bars[number] for number in range(len(series))]
    figure.legend(handles, series, loc="outside upper center", ncols=2)
    footnote(
        figure,
        f"{results[0].setup.bins} bins; MCE leaves out those of under {FEWEST_FOR_MCE} queries.",
    )
    return figure


def _draw_curve(axes: Axes, bins: Reliability, number: int) -> None:
    plot = partial(axes.plot, color=colour(number), marker=marker(number), ms=3.5)
    thin = ~bins.well_filled
    plot(bins.confidence[thin], bins.accuracy[thin], ls="", mfc="white", mew=0.7)
    plot(bins.confidence[~thin], bins.accuracy[~thin], linewidth=1.2)


def _draw_counts(axes: Axes, bins: Reliability, number: int, of: int) -> None:
    width = 0.9 / len(bins.counts) / of
    lefts = bins.edges[:-1] + 0.05 / len(bins.counts) + number * width
    axes.bar(lefts, bins.counts, width, align="edge", color=colour(number))
