"""mbtool compare"""

import fnmatch
import logging
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mbtool.cli import styles
from mbtool.cli.common import Command, common_options
from mbtool.cli.options import scoring_options
from mbtool.errors import UsageError

if TYPE_CHECKING:
    from mbtool.workspace import Workspace

log = logging.getLogger(__name__)


@click.command("compare", cls=Command)
@click.argument("runs", nargs=-1, required=True, metavar="RUN...")
@scoring_options
@click.option(
    "--wide",
    is_flag=True,
    help="Print one table, with methods down and data sets across, and the best in bold.",
)
@click.option(
    "--score",
    type=click.Choice(["accuracy", "nll", "ece", "mce", "mse", "calibration_error"]),
    help="The score that --wide shows.  [default: accuracy, or nll in regression]",
)
@click.option(
    "--label",
    "labels",
    multiple=True,
    metavar="RUN=TEXT",
    help="Show this run, and its other seeds, under that name. Repeat it for several.",
)
@styles.style_options
@common_options
def command(
    workspace: "Workspace",
    runs: tuple[str, ...],
    wide: bool,
    score: str | None,
    labels: tuple[str, ...],
    out: Path | None,
    **flags: Any,
) -> None:
    """Compare runs on identical episodes.

    It shows each run's scores, and its difference from the first with a 95% interval. It warns if
    their budgets or networks differ.

    RUN may be a pattern, such as 'taml-*'. The data and episodes default to the first run's. Runs
    that differ only in their training seed are pooled.
    """
    from mbtool.cli.scoring import pick_runs, scoring_options_from
    from mbtool.experiments.comparison import compare
    from mbtool.experiments.wide import flattened, wide_rows
    from mbtool.report import figures
    from mbtool.report.comparisons import comparison_sheets, wide_sheet
    from mbtool.report.inspection_figures import learning_figure

    if score and not wide:
        raise UsageError("--score works only with --wide.", "Add --wide.")
    style, picked = styles.take_style(flags), pick_runs(workspace, runs)
    by_run = _labels_of([run.name for run in picked], labels)
    comparison = compare(workspace, picked, scoring_options_from(flags, picked), by_run)
    for warning in comparison.warnings:
        log.warning("%s", warning)
    curves = {run.name: list(map(vars, run.history().validations)) for run in picked}

    def drawn() -> dict[str, bytes]:
        return figures.as_png(
            lambda: (
                figures.calibration_figures(comparison.evaluation)
                | {"learning-curves": learning_figure(curves)}
            )
        )

    if wide:
        rows = wide_rows(comparison, score)
        document, records = comparison.as_json() | {"wide": rows}, list(map(flattened, rows))
        styles.write(style, out, document, records, [wide_sheet(comparison, rows)], drawn)
    else:
        sheets = comparison_sheets(comparison)
        styles.write(style, out, comparison.as_json(), comparison.groups, sheets, drawn)


def _labels_of(names: list[str], labels: tuple[str, ...]) -> dict[str, str]:
    by_run: dict[str, str] = {}
    for pattern, _, text in (label.partition("=") for label in labels):
        if not (text.strip() and (matches := fnmatch.filter(names, pattern.strip()))):
            raise UsageError(
                f"--label {pattern}={text} does not give one of these runs a name.",
                f"Write RUN=TEXT, as in --label '{names[0]}=Our method'.",
            )
        by_run |= dict.fromkeys(matches, text.strip())
    return by_run
