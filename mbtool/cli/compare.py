"""mbtool compare"""

import fnmatch
import logging
from pathlib import Path
from typing import TYPE_CHECKING

import click

from mbtool.cli.common import Command, common_options
from mbtool.cli.options import scoring_options
from mbtool.cli.output import Style, out_option, output_at, table_styles, write_tables
from mbtool.errors import UsageError

if TYPE_CHECKING:
    from mbtool.evaluation.plan import EvalOptions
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
@table_styles
@out_option
@common_options
def command(
    workspace: "Workspace",
    runs: tuple[str, ...],
    scoring: "EvalOptions",
    wide: bool,
    score: str | None,
    labels: tuple[str, ...],
    style: Style,
    out: Path | None,
    force: bool,
) -> None:
    """Compare runs on identical episodes.

    It shows each run's scores, and its difference from the first with a 95% interval. It warns if
    their budgets or networks differ.

    RUN may be a pattern, such as 'taml-*'. The data and episodes default to the first run's. Runs
    that differ only in their training seed are pooled.
    """
    from mbtool.cli.scoring import fitted_to, pick_runs
    from mbtool.experiments.comparison import compare
    from mbtool.experiments.wide import flattened, wide_rows
    from mbtool.report import figures
    from mbtool.report.comparisons import comparison_sheets, wide_sheet
    from mbtool.report.inspection_figures import learning_figure

    output = output_at(out, force) if out else None
    if score and not wide:
        raise UsageError("--score works only with --wide.", "Add --wide.")
    picked = pick_runs(workspace, runs)
    by_run = _labels_of([run.name for run in picked], labels)
    comparison = compare(workspace, picked, fitted_to(picked, scoring), by_run)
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
        write_tables(style, output, document, records, [wide_sheet(comparison, rows)], drawn)
    else:
        sheets = comparison_sheets(comparison)
        write_tables(style, output, comparison.as_json(), comparison.groups, sheets, drawn)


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
