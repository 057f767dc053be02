"""Tables of text, for the terminal, Markdown, LaTeX, CSV and HTML. Users' text stays text."""

import base64
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple, TextIO, TypeVar

import jinja2
from rich.console import Group
from rich.text import Text

from mbtool.csv_writing import text_cell, write_rows
from mbtool.report import console
from mbtool.report.console import printable
from mbtool.report.tables import TextTable

LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "±": r"$\pm$"},
    **{"[": "{[}", "]": "{]}", "*": "{*}"},  # after \\, LaTeX would take these as its options
}


Record = Mapping[str, Any]
Cell = TypeVar("Cell")


class Sheet(NamedTuple):
    title: str
    labels: list[str]  # the headers of the columns of text
    numbers: list[str]  # and of those of numbers, which follow
    rows: list[list[str]]
    notes: Sequence[str] = ()
    bold: Collection[tuple[int, int]] = ()  # cells, by row and column
    most_width: int | None = None  # on a terminal

    def cells(self, plain: Callable[[str], Cell], bold: Callable[[str], Cell]) -> list[list[Cell]]:
        return [
            [(bold if (row, column) in self.bold else plain)(x) for column, x in enumerate(texts)]
            for row, texts in enumerate(self.rows)
        ]


def write_terminal(file: TextIO, sheets: Sequence[Sheet]) -> None:
    def bold(cell: str) -> Text:
        """A pipe or a file cannot show it, and gets a star."""
        return Text(printable(cell if file.isatty() else f"*{cell}"), "bold")

    for number, sheet in enumerate(sheets):
        table = TextTable(sheet.labels, sheet.numbers)
        for row in sheet.cells(lambda cell: Text(printable(cell)), bold):
            table.add_row(*row)
        title = ("\n" if number else "") + printable(sheet.title)
        report = Group(title, table, *map(printable, sheet.notes))
        console.write_report(report, file, sheet.most_width)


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
    """It needs the booktabs package."""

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
    # Character references, so that no encoding of stdout can spoil the page.
    file.writelines(part.encode("ascii", "xmlcharrefreplace").decode() for part in page)
