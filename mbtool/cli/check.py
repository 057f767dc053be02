"""mbtool check draw, and mbtool check report"""

import logging
from pathlib import Path
from typing import TYPE_CHECKING

import click

from mbtool.cli.classifier_options import ClassifierOptions, classifier_options
from mbtool.cli.common import Command, CommandGroup, common_options
from mbtool.cli.options import COUNT, SHARE
from mbtool.cli.output import Style, output_at, save_or_out_option, spare_inputs, style_options
from mbtool.errors import UsageError

if TYPE_CHECKING:
    from mbtool.workspace import Workspace

log = logging.getLogger(__name__)


@click.group("check", cls=CommandGroup)
@common_options
def command() -> None:
    """Measure a classifier on your folder, from a sample that you judge.

    \b
      mbtool check draw builtin:photos --support labels.csv images/ --out sample.csv
      (fill in the labels of sample.csv)
      mbtool check report sample.csv --save checked
    """


@command.command("draw", cls=Command)
@click.argument("run")
@click.argument("queries", nargs=-1, required=True, metavar="QUERY...")
@classifier_options
@click.option(
    "--count",
    type=COUNT,
    default=100,
    show_default=True,
    metavar="N",
    help="How many images to draw. More give narrower intervals, and let more be accepted.",
)
@click.option(
    "--seed",
    type=click.IntRange(0, 2**31 - 1),
    default=0,
    show_default=True,
    metavar="N",
    help="The random seed, which decides the sample.",
)
@click.option(
    "--extend",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    metavar="SAMPLE.csv",
    help="Add --count images to this check, and keep its verdicts. Give the same run, examples and "
    "folder as when it was drawn. Without --out, its own file grows.",
)
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE.csv",
    help="The CSV file to fill in. A file beside it keeps the classifier and its answers.",
)
@click.option("--force", is_flag=True, help="Let --out replace a file other than a blank sample.")
@common_options
def draw(
    workspace: "Workspace",
    run: str,
    queries: tuple[str, ...],
    options: ClassifierOptions,
    count: int,
    seed: int,
    extend: Path | None,
    out: Path | None,
    force: bool,
) -> None:
    """Draw a random sample of a folder, for you to label.

    RUN and QUERY are as for `predict`. The check finds how confident an answer must be for the
    accepted ones to meet --max-error. That limit is 0.1, unless you or a saved classifier set it.
    """
    from mbtool.inference import Check, read_check

    if out and not (extend and out.exists() and out.samefile(extend)):
        spare_inputs(out)
    if not (out := out or extend):
        raise UsageError("The sample needs a file.", "Name one with --out, such as sample.csv.")
    Check.check_room_for(out, force, extend)
    earlier, verdicts = read_check(extend, workspace=workspace.root) if extend else (None, {})
    classifier = options.adapt(options.load(run, workspace))
    check = classifier.draw_check(options.images(queries), count, seed, extend=earlier)
    for warning in check.sample.warnings:
        log.warning("%s", warning)
    check.within(options.max_error).write(out, force, extend)
    click.echo(out)
    blank = len(check.paths) - len(verdicts)
    log.info("Give each of its %d blank rows a label, then run `mbtool check report`.", blank)


@command.command("report", cls=Command)
@click.argument(
    "sample", type=click.Path(exists=True, dir_okay=False, path_type=Path), metavar="SAMPLE.csv"
)
@click.option(
    "--save",
    metavar="NAME",
    help="Save the checked classifier under this name, with the threshold that the check found.",
)
@click.option(
    "--max-error",
    type=SHARE,
    metavar="E",
    help="The share of the accepted answers that may be wrong.  [default: as it was drawn]",
)
@click.option(
    "--by",
    metavar="COLUMN",
    help="Also count each class by this column of the table that was drawn from.",
)
@style_options(html="a web page that also says what was checked, and how")
@save_or_out_option
@common_options
def report(
    workspace: "Workspace",
    sample: Path,
    save: str | None,
    by: str | None,
    max_error: float | None,
    style: Style,
    out: Path | None,
    force: bool,
) -> None:
    """Estimate the errors and each class's count, from a filled-in sample.

    Every figure is for the whole folder, and has a 95% interval.
    """
    from mbtool.inference import read_check
    from mbtool.report import checks, console, sheets

    output = output_at(out, force) if out else None
    if force and not (save or out):
        raise UsageError("--force has nothing to replace.", "Add --save NAME or --out FILE.")
    check, verdicts = read_check(sample, workspace=workspace.root)
    check = check.within(max_error)
    found = check.report(verdicts, by)
    for warning in found.warnings:
        log.warning("%s", warning)
    if save:
        check.save(save, verdicts, force)
        log.info("Saved as '%s'. It needs neither --support nor --max-error.", save)
    if style == "json":
        console.print_json(found, output)
        return
    with console.results_to(output) as file:
        if style == "html":
            checks.write_check_page(file, found)
        else:
            sheets.write_terminal(file, checks.check_sheets(found))
