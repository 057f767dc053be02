"""mbtool tune"""

import logging
from typing import TYPE_CHECKING

import click

from mbtool.cli.classifier_options import ClassifierOptions, example_options
from mbtool.cli.common import Command, common_options

if TYPE_CHECKING:
    from mbtool.workspace import Workspace

log = logging.getLogger(__name__)


@click.command("tune", cls=Command)
@click.argument("run")
@example_options
@click.option("--save", required=True, metavar="NAME", help="The name of the new classifier.")
@click.option("--force", is_flag=True, help="Replace a saved classifier of that name.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@common_options
def command(
    workspace: "Workspace",
    run: str,
    options: ClassifierOptions,
    save: str,
    force: bool,
    as_json: bool,
) -> None:
    """Let the encoder learn your images, for fewer errors.

    It needs 180 labels or more, and takes a few minutes. If it is stopped, the same command goes
    on. Where tuning does not pay, the classifier is saved with the pretrained encoder.
    """
    from mbtool.report import console

    (model := options.load(run, workspace)).check_can_save(save, force)
    tuning = model.tune(*options.support, value_range=options.value_range)
    for each in tuning.classifier.report.skipped:
        log.warning("Skipped %s: %s.", each.path, each.reason)
    for warning in tuning.classifier.report.warnings:
        log.warning("%s", warning)
    tuning.classifier.save(save, force)
    if as_json:
        figures = {
            "tuned": tuning.is_tuned,
            "reason": tuning.reason,
            "symmetries": tuning.symmetries,
        }
        console.print_json({"run": save} | figures, None)
    else:
        which = "tuned" if tuning.is_tuned else "pretrained"
        click.echo(f"{tuning.reason} Saved as '{save}', with the {which} encoder.")
