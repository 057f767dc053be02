"""mbtool import"""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from mbtool.cli.common import Command, common_options
from mbtool.cli.options import json_option

if TYPE_CHECKING:
    from mbtool.workspace import Workspace


@click.command("import", cls=Command)
@click.argument(
    "files",
    nargs=-1,
    required=True,
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    metavar="FILE.npz...",
)
@click.option("--name", required=True, metavar="RUN", help="A name for the run.")
@click.option("--force", is_flag=True, help="Replace an imported run of the same name.")
@json_option
@common_options
def command(
    workspace: "Workspace", files: tuple[Path, ...], name: str, force: bool, as_json: bool
) -> None:
    """Import another program's answers to `mbtool episodes` as a run.

    A file holds `id`, copied from the episodes, and `probabilities`, in the shape [episodes,
    queries, ways]. `eval`, `calibrate` and `compare` then take the run, on those episodes. Files
    after the first answer other data sets, which count as out of distribution.
    """
    from mbtool.evaluation.exchange import import_predictions
    from mbtool.report import console

    run = import_predictions(workspace, files, name, force)
    if as_json:
        console.print_json({"run": run.name, "path": str(run.folder)})
    else:
        click.echo(run.name)
