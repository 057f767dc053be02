"""Where a command's results go, and in which style."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import click

from mbtool.cli.common import CommonOptions, Decorator, combined, gathered
from mbtool.errors import UsageError

if TYPE_CHECKING:
    from mbtool.io.outputs import Output
    from mbtool.report.sheets import Sheet

Style = Literal["table", "json", "jsonl", "csv", "markdown", "latex", "html"]

force_option = click.option(
    "--force",
    is_flag=True,
    help="Let --out replace a file that is not mbtool's own unedited output.",
)

_out = click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Write the results to this file, and not to the terminal.",
)

out_option = combined(_out, force_option)

save_or_out_option = combined(
    _out,
    click.option(
        "--force",
        is_flag=True,
        help="Let --save replace a saved classifier, and --out a file that is not mbtool's own "
        "unedited output.",
    ),
)

figures_option = combined(
    click.option(
        "--out",
        type=click.Path(file_okay=False, path_type=Path),
        metavar="DIR",
        help="The folder for the figures.  [default: figures/ in the first run's folder]",
    ),
    force_option,
)


def style_options(**printed: str) -> Decorator:
    """A switch for JSON, and for each style that is named with what it prints."""
    switches = (
        click.option(f"--{style}", is_flag=True, help=f"Print {what}.")
        for style, what in {"json": "one JSON document", **printed}.items()
    )
    return combined(*switches, gathered("style", _only_style))


def _only_style(
    json: bool,
    jsonl: bool = False,
    csv: bool = False,
    markdown: bool = False,
    latex: bool = False,
    html: bool = False,
) -> Style:
    switches: dict[Style, bool] = {"json": json, "jsonl": jsonl, "csv": csv}
    switches |= {"markdown": markdown, "latex": latex, "html": html}
    given = [style for style, is_on in switches.items() if is_on]
    if len(given) > 1:
        raise UsageError(f"--{given[0]} and --{given[1]} exclude each other.", "Give one of them.")
    return given[0] if given else "table"


table_styles = style_options(
    csv="CSV",
    markdown="Markdown tables",
    latex="LaTeX tables, for booktabs",
    html="one self-contained page, with the figures",
)


def output_at(path: Path, force: bool) -> "Output":
    """A file or a folder for results. Call this first, so that a refusal wastes no work."""
    from mbtool.io.outputs import Output, check_replaceable

    spare_inputs(path)
    output = Output(path, CommonOptions.current().workspace.root / "written", force)
    check_replaceable(output)
    return output


def spare_inputs(out: Path) -> None:
    """Refuse to write over a file that another argument of the running command names."""
    from mbtool.io.outputs import check_no_input

    def inputs() -> Iterator[str | os.PathLike[str]]:
        for value in click.get_current_context().params.values():
            for each in value if isinstance(value, tuple) else [value]:
                # A string with no dot names a run or a data set, even if a file has the same name.
                is_file_name = isinstance(each, str) and ("." in each or each == "-")
                if is_file_name or (isinstance(each, Path) and each is not out):
                    yield each

    check_no_input(out, inputs())


def write_tables(
    style: Style,
    out: "Output | None",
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
