"""mbtool clean"""

from typing import TYPE_CHECKING

import click

from mbtool.cli.common import Command, common_options
from mbtool.cli.options import json_option

if TYPE_CHECKING:
    from mbtool.workspace import Workspace


@click.command("clean", cls=Command)
@click.option("--dry-run", is_flag=True, help="List what would be removed, and remove nothing.")
@json_option
@common_options
def command(workspace: "Workspace", dry_run: bool, as_json: bool) -> None:
    """Free disk space, by removing files that can be made again.

    Those are the cache, the episode files, stored predictions, and whatever killed commands left
    behind. Data sets, weights, saved classifiers and figures stay.
    """
    from mbtool.maintenance.cleaning import clean
    from mbtool.report import console

    sizes = clean(workspace, dry_run)
    if as_json:
        console.print_json({"paths": [str(path) for path in sizes], "bytes": sum(sizes.values())})
        return
    for path in sizes:
        click.echo(console.printable(str(path)))
    click.echo(f"{'Would free' if dry_run else 'Freed'} {sum(sizes.values()) / 1e6:.1f} MB.")
