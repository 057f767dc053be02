"""mbtool label"""

import logging
from pathlib import Path
from typing import TYPE_CHECKING

import click
from click.core import ParameterSource

from mbtool.cli.classifier_options import ClassifierOptions, page_options
from mbtool.cli.common import Command, common_options

if TYPE_CHECKING:
    from mbtool.workspace import Workspace

log = logging.getLogger(__name__)


@click.command("label", cls=Command)
@click.argument(
    "images", nargs=-1, required=True, type=click.Path(exists=True), metavar="IMAGES..."
)
@click.option(
    "--run",
    default="builtin:photos",
    metavar="RUN",
    help="The run that makes the guesses.  "
    "[default: builtin:photos, or builtin:photos-large with --classes]",
)
@page_options
@click.option(
    "--labels",
    "table",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="The CSV file that keeps your labels. Other commands can take it as --support.  "
    "[default: labels.csv, or labels-FOLDER.csv if labels.csv is for other images]",
)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=0,
    metavar="N",
    help="The port on 127.0.0.1 to serve from.  [default: any free one]",
)
@click.option("--no-browser", is_flag=True, help="Only print the page's address.")
@common_options
def command(
    workspace: "Workspace",
    images: tuple[str, ...],
    run: str,
    options: ClassifierOptions,
    table: Path | None,
    port: int,
    no_browser: bool,
) -> None:
    """Label and sort a folder of images, in your browser.

    The page asks for the labels that help most, checks its guesses for the rest, and says when
    the folder is done. Every label is saved at once, and the same command picks up where you left
    off. It prints the page's address, and serves until you press Ctrl+C.
    """
    from mbtool.images.labels_file import labels_file_for, opened_labels
    from mbtool.labelling.project import Project
    from mbtool.labelling.server import PageServer

    is_chosen = click.get_current_context().get_parameter_source("run") != ParameterSource.DEFAULT
    model = options.load(run if is_chosen or not options.classes else f"{run}-large", workspace)
    usual = Path("labels.csv")
    table = table or (usual if usual in options.support_paths else labels_file_for(images))
    with opened_labels(table) as labels_file:
        project = Project(
            model,
            images,
            options.support,
            labels_file,
            options.value_range,
            classes=options.classes,
            coverage=options.coverage,
            prior=options.prior,
            max_error=options.max_error,
            max_miss=options.max_miss,
            false_alarms=options.false_alarms,
        )
        server = PageServer(project, port)
        click.echo(server.address)
        log.info("Labels are kept in %s. Press Ctrl+C to stop.", table)
        server.serve(open_browser=not no_browser)
