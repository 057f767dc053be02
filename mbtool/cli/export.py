"""mbtool export"""

import importlib.util
from pathlib import Path
from typing import TYPE_CHECKING

import click

from mbtool.cli.classifier_options import ClassifierOptions, classifier_options
from mbtool.cli.common import Command, common_options
from mbtool.cli.output import spare_inputs
from mbtool.errors import UsageError

if TYPE_CHECKING:
    from mbtool.workspace import Workspace


@click.command("export", cls=Command)
@click.argument("run")
@classifier_options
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
    options: ClassifierOptions,
    style: str,
    out: Path,
    half: bool,
    force: bool,
) -> None:
    """Write a classifier to take elsewhere, with its encoder.

    A bundle serves as RUN for any command, with no network. The other formats run without mbtool.
    RUN is a saved classifier, or any run with --support.
    """
    from mbtool.export.target import check_target
    from mbtool.process import runtime

    spare_inputs(out)
    if style == "onnx" and not importlib.util.find_spec("tf2onnx"):
        raise UsageError("ONNX needs its converter.", "Install it: pip install 'mbtool[onnx]'.")
    if half and style != "tflite":
        raise UsageError("Only a TFLite file can have 16-bit weights.", "Leave out --half.")
    model = options.load(run, workspace)
    check_target(out, style, force)
    classifier = options.adapt(model)
    classifier.warn_of(classifier.predictor.shortfalls())
    if style == "bundle":
        classifier.bundle(out)
    else:
        runtime.load_tensorflow()
        from mbtool.export.saved_model import export

        export(classifier.predictor, out, style, half)
    click.echo(out)
