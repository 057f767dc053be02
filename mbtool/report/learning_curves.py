"""What `score --shots` shows: a table for each score, and the curves."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from mbtool.inference.learning_curve import BASELINE, DRAWS, FOLDS, LearningCurve, Point
from mbtool.report.sheets import Sheet

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SCORES = {"accuracy": "Accuracy", "macro_f1": "Macro-F1"}


def records(curves: Sequence[LearningCurve]) -> list[dict[str, Any]]:
    return [{"run": curve.run, **vars(point)} for curve in curves for point in curve.points]


def curve_sheets(curves: Sequence[LearningCurve]) -> list[Sheet]:
    lines, first = _lines(curves), curves[0]
    headers = [f"{x.shots} shot{'s' * (x.shots != 1)}" for x in next(iter(lines.values()))]
    note = (
        f"Means over {DRAWS} draws of the examples, or for all shots over {FOLDS} folds. The 95% "
        "intervals are over those, and leave out that the folder is itself a sample."
    )

    def cell(point: Point, score: str) -> str:
        return f"{100 * getattr(point, score):.1f} ± {100 * getattr(point, f'{score}_ci95'):.1f}"

    return [
        Sheet(
            f"{title} in percent, on {len(first.classes):,} classes and {first.images:,} images",
            [""],
            headers,
            [[name, *(cell(each, score) for each in points)] for name, points in lines.items()],
            [note],
        )
        for score, title in SCORES.items()
    ]


def curve_figure(curves: Sequence[LearningCurve]) -> "Figure":
    from matplotlib.figure import Figure

    from mbtool.report.figure_style import colour

    figure, ways = Figure(figsize=(8.5, 3.5)), len(curves[0].classes)
    for axes, (score, title) in zip(figure.subplots(1, 2), SCORES.items(), strict=True):
        for number, (name, points) in enumerate(_lines(curves).items()):
            points = sorted(points, key=lambda each: each.examples)
            shots = [each.examples / ways for each in points]
            means, halves = (
                [100 * getattr(x, y) for x in points] for y in (score, f"{score}_ci95")
            )
            style = "o--" if number % 2 else "o-"
            axes.errorbar(
                shots, means, halves, fmt=style, ms=3, color=colour(number // 2), label=name
            )
        axes.set(xscale="log", xlabel="Examples of each class", ylabel=f"{title} (%)")
        axes.set_xticks(shots, [f"{each:.3g}" for each in shots])
        axes.minorticks_off()
    axes.legend()
    return figure


def _lines(curves: Sequence[LearningCurve]) -> dict[str, list[Point]]:
    return {
        curve.run + suffix: [
            each for each in curve.points if (each.method == BASELINE) == bool(suffix)
        ]
        for curve in curves
        for suffix in ("", f", {BASELINE}")
    }
