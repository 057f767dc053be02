"""The output switches of commands that print tables."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mbtool.cli.common import combined
from mbtool.cli.options import out_option
from mbtool.errors import UsageError

if TYPE_CHECKING:
    from mbtool.report.sheets import Sheet

STYLES = {
    "json": "one JSON document",
    "csv": "CSV",
    "markdown": "Markdown tables",
    "latex": "LaTeX tables, for booktabs",
    "html": "one self-contained page, with the figures",
}

style_options = combined(
    *(
        click.option(f"--{name}", is_flag=True, help=f"Print {what}.")
        for name, what in STYLES.items()
    ),
    out_option,
)


def take_style(flags: dict[str, Any], styles: Sequence[str] = tuple(STYLES)) -> str:
    """Remove the style switches from the flags, and return the one given, or else "table"."""
    given = [style for style in styles if flags.pop(style)]
    if len(given) > 1:
        raise UsageError(f"--{given[0]} and --{given[1]} exclude each other.", "Give one of them.")
    return given[0] if given else "table"


def write(
    style: str,
    out: Path | None,
    document: Mapping[str, Any],
    records: Sequence[Mapping[str, Any]],
    tables: Sequence["Sheet"],
    figures: Callable[[], Mapping[str, bytes]],
) -> None:
    from mbtool.report import console, sheets

    if style == "json":
        console.print_json(document, out)
        return
    with console.results_to(out) as file:
        match style:
            case "csv":
                sheets.write_csv(file, records)
            case "markdown":
                sheets.write_markdown(file, tables)
            case "latex":
                sheets.write_latex(file, tables)
            case "html":
                sheets.write_html(file, tables, figures())
            case _:
                sheets.write_terminal(file, tables)
