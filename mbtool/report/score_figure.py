"""The plots of `score --html`."""

import numpy as np
from matplotlib.figure import Figure

from mbtool.inference.dial import Dial
from mbtool.inference.score import Score
from mbtool.report.figure_style import colour


def score_figure(score: Score) -> Figure:
    if score.dial:
        return _dial_figure(score.dial)
    figure = Figure(figsize=(7.5, 3.3))
    calibration, acceptance = figure.subplots(1, 2)
    calibration.plot([0, 1], [0, 1], color="0.6", linewidth=0.8, linestyle="--")
    most = max((each.count for each in score.reliability), default=1)
    for each in score.reliability:
        area = 8 + 120 * each.count / most
        calibration.scatter(each.confidence, each.accuracy, area, color=colour(0), clip_on=False)
    calibration.set(xlabel="Confidence (larger dots hold more images)", ylabel="Accuracy")
    calibration.set(title="Is it as sure as it should be?", xlim=(0, 1.03), ylim=(0, 1.05))
    points = [each for each in score.acceptance if each.error is not None]
    shares = [each.accepted_share for each in points]
    acceptance.plot(shares, [x.error for x in points], "o-", color=colour(0), label="measured")
    acceptance.plot(
        shares, [x.max_error for x in points], "s:", color=colour(1), label="bound", ms=3
    )
    acceptance.set(xlabel="Share accepted", ylabel="Error among the accepted")
    acceptance.set(title="What --max-error gives", xlim=(0, 1.02), ylim=(-0.005, None))
    acceptance.legend()
    return figure


def _dial_figure(dial: Dial) -> Figure:
    figure = Figure(figsize=(5.5, 3.6))
    axes = figure.subplots()
    for settings, style in ((dial.curve, "o-"), ([dial.setting], "s")):
        known = [x for x in settings if x.false_alarms.interval and x.misses.interval]
        shares = np.array([[x.false_alarms.estimate, x.misses.estimate] for x in known]).reshape(
            -1, 2
        )
        axes.plot(*shares.T, style, color=colour(style == "s"), ms=3 if style == "o-" else 7)
    alarms, misses = dial.setting.false_alarms, dial.setting.misses
    if alarms.interval and misses.interval:
        axes.plot(alarms.interval, np.full(2, misses.estimate), color=colour(1), linewidth=1)
        axes.plot(np.full(2, alarms.estimate), misses.interval, color=colour(1), linewidth=1)
    axes.set(xlabel="Good images flagged", ylabel="Defects missed", xlim=(0, None), ylim=(0, None))
    axes.set(title="The dial, and where it stands")
    return figure
