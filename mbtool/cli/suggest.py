"""mbtool suggest"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mbtool.cli.common import Command, common_options
from mbtool.cli.options import model_named, out_option, query_paths, reading_options, support_option
from mbtool.cli.styles import take_style
from mbtool.images.label_source import LabelSource

if TYPE_CHECKING:
    from mbtool.workspace import Workspace


@click.command("suggest", cls=Command)
@click.argument("run")
@click.argument("queries", nargs=-1, required=True, metavar="QUERY...")
@support_option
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
@reading_options
@click.option("--json", is_flag=True, help="Print one JSON document.")
@click.option("--csv", is_flag=True, help="Print CSV that, once filled in, serves as --support.")
@out_option
@common_options
def command(
    workspace: "Workspace",
    run: str,
    queries: tuple[str, ...],
    support: tuple[LabelSource, ...],
    count: int,
    like: tuple[str, ...],
    out: Path | None,
    **flags: Any,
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

    style, model = take_style(flags, ("json", "csv")), model_named(run, workspace, flags)
    options = {"count": count, "value_range": flags["value_range"], "like": like or None}
    suggestions = model.suggest(query_paths(queries), *support, **options)
    if style == "json":
        console.print_json({"suggestions": suggestions}, out)
    elif style == "csv":
        with console.results_to(out) as file:
            weights = [each.evidence_weight for each in suggestions]
            rows = rows_to_label([ImageRef.named(x.path) for x in suggestions], weights, out)
            write_rows(file, ([console.for_output(cell, file) for cell in row] for row in rows))
    else:
        guesses = [[each.path, each.decision or each.label or "-"] for each in suggestions]
        table = Sheet("", ["image", "present guess"], [], guesses)
        console.print_report(table if suggestions else "Every image is in the support set.", out)
