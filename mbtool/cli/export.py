"""mbtool export"""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mbtool.cli.common import Command, common_options
from mbtool.cli.options import (
    adapting,
    limit_options,
    model_named,
    support_options,
    unlabelled_option,
)
from mbtool.errors import UsageError
from mbtool.images.label_source import LabelSource

if TYPE_CHECKING:
    from mbtool.workspace import Workspace

log = logging.getLogger(__name__)


@click.command("export", cls=Command)
@click.argument("run")
@support_options
@unlabelled_option
@limit_options
@click.option(
    "--format",
    "style",
    type=click.Choice(["savedmodel", "tflite"]),
    required=True,
    help="A SavedModel folder for TensorFlow, or a TFLite file for LiteRT.",
)
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    required=True,
    metavar="PATH",
    help="Where to write the model.",
)
@click.option(
    "--half", is_flag=True, help="Store a TFLite file's weights in 16 bits, at half the size."
)
@click.option(
    "--force",
    is_flag=True,
    help="Replace an earlier export or, with --format tflite, another file.",
)
@common_options
def command(
    workspace: "Workspace",
    run: str,
    support: tuple[LabelSource, ...],
    style: str,
    out: Path,
    **flags: Any,
) -> None:
    """Write a classifier that runs without mbtool.

    With --support, or from a saved classifier, its classes are fixed. Otherwise it is a
    SavedModel that takes labelled examples with each call.
    """
    from mbtool import runtime
    from mbtool.export.target import check_target

    tflite = style == "tflite"
    if flags["half"] and not tflite:
        raise UsageError("Only a TFLite file can have 16-bit weights.", "Leave out --half.")
    model = model_named(run, workspace, flags)
    fixed = support or model.run.saved_support.exists()
    if tflite and not fixed:
        raise UsageError("TFLite cannot learn new classes.", "Fix its classes with --support.")
    for name in ("unlabelled", "max_error", "max_miss"):
        if flags[name] and not fixed:
            cause = f"--{name.replace('_', '-')} needs fixed classes."
            raise UsageError(cause, "Give their examples with --support.")
    check_target(out, tflite, flags["force"])
    runtime.load_tensorflow()
    from mbtool.export.saved_model import export_adaptable, export_fixed

    if fixed:
        classifier = model.adapt(*support, **adapting(flags))
        for each in classifier.report.skipped:
            log.warning("Skipped %s: %s.", each.path, each.reason)
        shortfalls = classifier.learned.shortfalls(classifier.support.choices.limits)
        for warning in (*classifier.report.warnings, *shortfalls):
            log.warning("%s", warning)
        export_fixed(classifier, out, tflite, flags["half"])
    else:
        export_adaptable(model, out)
    click.echo(out)
