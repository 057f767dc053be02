"""The look that all figures share."""

from collections.abc import Sequence

from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.typing import RcKeyType

from mbtool.evaluation.results import Result

# Okabe and Ito's colours, with markers that tell the curves apart in grey print too.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MARKERS = "os^Dv<>PX"
# These fonts of Linux, macOS and Windows have the CJK characters that Matplotlib's own font lacks.
CJK_FONTS = {"Noto Sans CJK JP", "Hiragino Sans", "Microsoft YaHei", "Malgun Gothic"}
STYLE: dict[RcKeyType, object] = {
    "font.family": ["DejaVu Sans", *sorted(CJK_FONTS.intersection(fontManager.get_font_names()))],
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "savefig.dpi": 200,
    "svg.hashsalt": "mbtool",  # the same figure gives the same file
    "pdf.fonttype": 42,  # TrueType, since many publishers refuse Type 3
    "text.parse_math": False,  # a $ in a name must not start a formula
    "figure.constrained_layout.use": True,
    "figure.constrained_layout.wspace": 0.07,
}


def colour(number: int) -> str:
    return COLOURS[number % len(COLOURS)]


def marker(number: int) -> str:
    return MARKERS[number % len(MARKERS)]


def footnote(figure: Figure, text: str) -> None:
    figure.supxlabel(text, fontsize=7.5, color="0.35")


def panels_and_series(results: Sequence[Result]) -> tuple[list[str], list[str]]:
    """A panel for each data set, and a series for each run and approximation."""
    panels = dict.fromkeys(result.setup.data_label for result in results)
    return list(panels), list(dict.fromkeys(map(series_label, results)))


def series_label(result: Result) -> str:
    setup = result.setup
    if not setup.preset:
        return setup.run
    mark = ", transductive" if setup.transductive else ""
    approx = f"MC, {setup.samples} samples" if setup.samples else "naive"
    return f"{setup.run} ({setup.preset}{mark})" + (f", {approx}" if setup.draws_samples else "")
