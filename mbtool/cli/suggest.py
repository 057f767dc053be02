"""mbtool suggest"""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from mbtool.cli.classifier_options import ClassifierOptions, example_options
from mbtool.cli.common import Command, common_options
from mbtool.cli.output import Style, out_option, output_at, style_options

if TYPE_CHECKING:
    from mbtool.workspace import Workspace


@click.command("suggest", cls=Command)
@click.argument("run")
@click.argument("queries", nargs=-1, required=True, metavar="QUERY...")
@example_options
@click.option(
    "--count",
    type=click.IntRange(1, 1000),
    default=20,
    show_default=True,
    metavar="N",
    help="How many images to suggest.",
)
@click.option(
    "--like",
    multiple=True,
    metavar="IMAGE",
    help="Suggest the unlabelled images that are nearest to this one. Repeat it for several.",
)
@click.option(
    "--like-text",
    metavar="WORDS",
    help="Suggest the unlabelled images that these words describe best. Only builtin:photos-large "
    "reads words.",
)
@style_options(csv="CSV that, once filled in, serves as --support")
@out_option
@common_options
def command(
    workspace: "Workspace",
    run: str,
    queries: tuple[str, ...],
    options: ClassifierOptions,
    count: int,
    like: tuple[str, ...],
    like_text: str | None,
    style: Style,
    out: Path | None,
    force: bool,
) -> None:
    """Name the images that are most worth labelling next.

    With no labels yet, it picks images that cover the folder's variety. Later it picks varied
    images that the classifier is unsure of or, if one class fills the folder, that may be rare.
    Every fourth is then drawn at random, so that its label counts as evidence for --max-error.

    RUN and QUERY are as for `predict`.
    """
    from mbtool.images.blank_table import rows_to_label
    from mbtool.inference import ImageRef
    from mbtool.io.csv_writing import write_rows
    from mbtool.report import console
    from mbtool.report.sheets import Sheet

    output = output_at(out, force) if out else None
    suggestions = options.load(run, workspace).suggest(
        options.images(queries),
        *options.support,
        count=count,
        value_range=options.value_range,
        like=like or None,
        like_text=like_text,
    )
    if style == "json":
        console.print_json({"suggestions": suggestions}, output)
    elif style == "csv":
        with console.results_to(output) as file:
            weights = [each.evidence_weight for each in suggestions]
            rows = rows_to_label([ImageRef.named(x.path) for x in suggestions], weights, out)
            write_rows(file, ([console.for_output(cell, file) for cell in row] for row in rows))
    else:
        guesses = [[each.path, each.decision or each.label or "-"] for each in suggestions]
        table = Sheet("", ["image", "present guess"], [], guesses)
        console.print_report(table if suggestions else "Every image is in the support set.", output)
