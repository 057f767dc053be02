"""mbtool export"""

import importlib.util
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
    warn_of,
)
from mbtool.errors import UsageError
from mbtool.images.label_source import LabelSource

if TYPE_CHECKING:
    from mbtool.workspace import Workspace


@click.command("export", cls=Command)
@click.argument("run")
@support_options
@unlabelled_option
@limit_options
@click.option(
    "--format",
    "style",
    type=click.Choice(["bundle", "savedmodel", "tflite", "onnx"]),
    required=True,
    help="One file for mbtool on another machine, a SavedModel folder for TensorFlow, a TFLite "
    "file for LiteRT, or an ONNX file.",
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
    help="Replace an earlier export or, unless the format is savedmodel, another file.",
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
    """Write a classifier to take elsewhere, with its encoder.

    A bundle serves as RUN for any command, with no network. The other formats run without mbtool.
    The classes are those of --support, or of a saved classifier.
    """
    from mbtool.export.target import check_target
    from mbtool.process import runtime

    if style == "onnx" and not importlib.util.find_spec("tf2onnx"):
        raise UsageError("ONNX needs its converter.", "Install it: pip install 'mbtool[onnx]'.")
    if flags["half"] and style != "tflite":
        raise UsageError("Only a TFLite file can have 16-bit weights.", "Leave out --half.")
    model = model_named(run, workspace, flags)
    check_target(out, style, flags["force"])
    classifier = model.adapt(*support, **adapting(flags))
    warn_of(classifier)
    classifier.warn_of(classifier.predictor.shortfalls())
    if style == "bundle":
        classifier.bundle(out)
    else:
        runtime.load_tensorflow()
        from mbtool.export.saved_model import export

        export(classifier.predictor, out, style, flags["half"])
    click.echo(out)
