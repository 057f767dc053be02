"""mbtool ask"""

import logging
from pathlib import Path
from typing import TYPE_CHECKING

import click

from mbtool.cli.classifier_options import ClassifierOptions, job_options
from mbtool.cli.common import Command, common_options
from mbtool.cli.output import Style, output_at, save_or_out_option, style_options

if TYPE_CHECKING:
    from mbtool.workspace import Workspace

log = logging.getLogger(__name__)


@click.command("ask", cls=Command)
@click.argument("run")
@click.argument("folder", type=click.Path(exists=True))
@click.option(
    "--labels",
    "table",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="LABELS.csv",
    help="The CSV file that keeps your labels. It is made if need be.",
)
@job_options
@click.option(
    "--count",
    type=click.IntRange(1, 1000),
    default=24,
    show_default=True,
    metavar="N",
    help="How many images to ask for, at most.",
)
@click.option(
    "--seed",
    type=click.IntRange(0),
    default=0,
    show_default=True,
    metavar="N",
    help="It decides which images a check draws.",
)
@click.option(
    "--tune",
    is_flag=True,
    help="Tune the encoder once there are enough labels. That round takes some minutes to end, but "
    "you can fill in its rows meanwhile.",
)
@click.option("--save", metavar="NAME", help="Once the job is done, keep its classifier as a run.")
@click.option(
    "--sort-into",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Once the job is done, copy each image into a subfolder for its class.",
)
@style_options(csv="every image's answer as CSV, and ask for nothing")
@save_or_out_option
@common_options
def command(
    workspace: "Workspace",
    run: str,
    folder: str,
    table: Path,
    options: ClassifierOptions,
    count: int,
    seed: int,
    tune: bool,
    save: str | None,
    sort_into: Path | None,
    style: Style,
    out: Path | None,
    force: bool,
) -> None:
    """Ask for the next labels, until a folder is done.

    It adds rows with blank labels to the labels file. Fill them in, and run the same command again
    until it says that the job is done. Then every image has a class, and in at least 90% of jobs
    at most --max-error of mbtool's own answers are wrong. The page can go on from the same file.

    RUN is as for `predict`.
    """
    from mbtool.images.sorting import check_apart
    from mbtool.report.jobs import write_answers, write_progress

    output, model = output_at(out, force) if out else None, options.load(run, workspace)
    if save:
        model.check_can_save(save, force)
    if sort_into:
        check_apart(sort_into, [folder], "images")
    job = model.start(
        folder,
        table,
        *options.support,
        max_error=options.max_error,
        max_miss=options.max_miss,
        seed=seed,
        value_range=options.value_range,
        classes=options.classes,
        tune=tune,
    )
    if style != "csv":
        job.ask(count)
    progress = job.progress
    for warning in progress["warnings"]:
        log.warning("%s", warning)
    report = job.report() if progress["stage"] == "done" else None
    if report and save:
        job.save(save, force)
        log.info("Saved as '%s'.", save)
    if report and sort_into:
        job.classifier().sort_into(sort_into, job.answers())
        log.info("Sorted into %s.", sort_into)
    if style == "csv":
        write_answers(job.answers(), output)
    else:
        write_progress(progress, report, table, style == "json", output)
    job.wait()
