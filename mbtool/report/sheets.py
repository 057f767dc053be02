"""Tables for the terminal, Markdown, LaTeX, CSV and HTML. Each format escapes users' text."""

import base64
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple, TextIO, TypeVar

import jinja2
from rich import box
from rich.console import Console, ConsoleOptions, RenderResult
from rich.table import Column, Table
from rich.text import Text

from mbtool.io.csv_writing import text_cell, write_rows
from mbtool.report import console
from mbtool.report.console import printable

LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "±": r"$\pm$"},
    **{"[": "{[}", "]": "{]}", "*": "{*}"},  # after \\, LaTeX would take these as its options
}


Record = Mapping[str, Any]
Cell = TypeVar("Cell")


class Sheet(NamedTuple):
    """A table in any output format. Rich can draw it, alone or in a `Group`."""

    title: str  # may be empty on a terminal
    labels: list[str]  # the headers of the columns of text
    numbers: list[str]  # the headers of the columns of numbers, which come after them
    rows: list[list[str]]
    notes: Sequence[str] = ()
    bold: Collection[tuple[int, int]] = ()  # cells, by row and column
    most_width: int | None = None  # the most characters in a line on a terminal

    def cells(self, plain: Callable[[str], Cell], bold: Callable[[str], Cell]) -> list[list[Cell]]:
        return [
            [(bold if (row, column) in self.bold else plain)(x) for column, x in enumerate(texts)]
            for row, texts in enumerate(self.rows)
        ]

    def __rich_console__(self, shown_on: Console, _options: ConsoleOptions) -> RenderResult:
        def bold(cell: str) -> Text:
            """A pipe or a file cannot show bold type, and gets a star."""
            return Text(printable(cell if shown_on.is_terminal else f"*{cell}"), "bold")

        table = Table(
            *(Column(printable(each), overflow="fold") for each in self.labels),
            *(Column(printable(each), justify="right", overflow="fold") for each in self.numbers),
            box=box.SIMPLE_HEAD,
            show_edge=False,
            pad_edge=False,
            collapse_padding=True,
        )
        for row in self.cells(lambda cell: Text(printable(cell)), bold):
            table.add_row(*row)
        if self.title:
            yield printable(self.title)
        yield table
        yield from map(printable, self.notes)


def write_terminal(file: TextIO, sheets: Sequence[Sheet]) -> None:
    for number, sheet in enumerate(sheets):
        file.write("\n" if number else "")
        console.write_report(sheet, file, sheet.most_width)


def write_markdown(file: TextIO, sheets: Sequence[Sheet]) -> None:
    def text(cell: str) -> str:
        return re.sub(r"[\\`*_\[\]<>|$&~]", r"\\\g<0>", printable(cell))

    for number, sheet in enumerate(sheets):
        rule = ["---"] * len(sheet.labels) + ["---:"] * len(sheet.numbers)
        file.write(("\n" if number else "") + f"**{text(sheet.title)}**\n\n")
        body = sheet.cells(text, lambda cell: f"**{text(cell)}**")
        for row in (map(text, sheet.labels + sheet.numbers), rule, *body):
            file.write(f"| {' | '.join(row)} |\n")
        if sheet.notes:
            file.write("\n" + "\n".join(map(text, sheet.notes)) + "\n")


def write_latex(file: TextIO, sheets: Sequence[Sheet]) -> None:
    """Write LaTeX tables, which need the booktabs package."""

    def text(cell: str) -> str:
        return printable(cell).translate(str.maketrans(LATEX))

    for sheet in sheets:
        body = sheet.cells(text, lambda cell: rf"\textbf{{{text(cell)}}}")
        header, *rows = (
            " & ".join(row) + r" \\" for row in (map(text, sheet.labels + sheet.numbers), *body)
        )
        alignment = "l" * len(sheet.labels) + "r" * len(sheet.numbers)
        caption = text(" ".join([f"{sheet.title}.", *sheet.notes]))
        lines = [r"\begin{table}", r"\centering", rf"\caption{{{caption}}}"]
        lines += [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", header, r"\midrule", *rows]
        file.write("\n".join([*lines, r"\bottomrule", r"\end{tabular}", r"\end{table}", ""]))


def write_csv(file: TextIO, records: Sequence[Record]) -> None:
    def cell(value: Any) -> Any:
        value = "|".join(value) if isinstance(value, list) else value
        return console.for_output(text_cell(value), file) if isinstance(value, str) else value

    columns = list(dict.fromkeys(key for record in records for key in record))
    write_rows(file, [columns, *([cell(each.get(x)) for x in columns] for each in records)])


def write_html(file: TextIO, sheets: Sequence[Sheet], figures: Mapping[str, bytes]) -> None:
    """One self-contained page. The figures are PNG files by name."""
    images = {name: base64.b64encode(content).decode() for name, content in figures.items()}
    write_page(file, "report.html", sheets=sheets, images=images)


def write_page(file: TextIO, template: str, **values: Any) -> None:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("mbtool.report"), autoescape=True, trim_blocks=True
    )
    page = templates.get_template(template).generate(**values)
    # The page is written as ASCII with character references, so any encoding of stdout will do.
    file.writelines(part.encode("ascii", "xmlcharrefreplace").decode() for part in page)
