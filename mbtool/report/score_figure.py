"""The plots of `score --html`."""

from matplotlib.figure import Figure

from mbtool.inference.score import Score
from mbtool.report.figure_style import colour


def score_figure(score: Score) -> Figure:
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
