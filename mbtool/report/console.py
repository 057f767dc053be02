"""Results to stdout or a file, and messages to stderr."""

import logging
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TextIO

import msgspec
from rich.console import Console, RenderableType
from rich.control import Control
from rich.segment import ControlType
from rich.text import Text

from mbtool.io.outputs import Output, results_file
from mbtool.process.progress import Progress

SECONDS_BETWEEN_LINES = 30  # how often progress is printed when stderr is not a terminal
BAR_WIDTH = 10
UNWRAPPED = 200  # columns, where no terminal sets the width
CONTROL_CHARACTERS = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")

# Without markup, a name such as [red] stays text.
stderr = Console(stderr=True, markup=False, highlight=False, emoji=False)


class _StderrHandler(logging.Handler):
    """Redraws progress as one line on a terminal. Elsewhere it prints a line now and then."""

    def __init__(self) -> None:
        super().__init__()
        self.printed: Progress | None = None
        self.printed_at = 0.0

    def emit(self, record: logging.LogRecord) -> None:
        message, progress = printable(record.getMessage()), getattr(record, "progress", None)
        erase_progress()
        if record.levelno >= logging.WARNING:
            stderr.print(f"Warning: {message}", style="yellow", soft_wrap=True)
        elif not progress:
            stderr.print(message, soft_wrap=True)
        elif progress.is_over:
            return
        elif stderr.is_terminal:
            line = _bar(progress.share) + message
            stderr.print(line, end="\r", no_wrap=True, overflow="ellipsis")
        elif progress != self.printed or record.created - self.printed_at >= SECONDS_BETWEEN_LINES:
            self.printed, self.printed_at = progress, record.created
            stderr.print(message, soft_wrap=True)


def erase_progress() -> None:
    if stderr.is_terminal:
        stderr.control(Control((ControlType.ERASE_IN_LINE, 2)))


def _bar(share: float | None) -> Text:
    if share is None:
        return Text()
    done, stroke = round(BAR_WIDTH * share), "-" if stderr.options.ascii_only else "━"
    return Text.assemble((stroke * done, "bar.complete"), ("." * (BAR_WIDTH - done), "dim"), " ")


def printable(text: str) -> str:
    """Escape the control characters in a user's text, so that a terminal cannot obey them."""
    return CONTROL_CHARACTERS.sub(lambda found: ascii(found[0])[1:-1], text)


def for_output(text: str, file: TextIO) -> str:
    """Escape control characters for a terminal. A file or a pipe gets the text unchanged."""
    return printable(text) if file.isatty() else text


def show_messages(level: int) -> None:
    logger = logging.getLogger("mbtool")
    logger.handlers = [_StderrHandler()]
    logger.setLevel(level)
    logger.propagate = False


@contextmanager
def results_to(out: Output | None) -> Iterator[TextIO]:
    """Yield stdout, or a file that appears at `out` only once it is complete."""
    if out is None:
        yield sys.stdout
        sys.stdout.flush()
        return
    with results_file(out) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        yield file


def print_json(document: Any, out: Output | None = None) -> None:
    with results_to(out) as file:
        print(msgspec.json.format(msgspec.json.encode(document)).decode(), file=file)


def print_report(report: RenderableType, out: Output | None = None) -> None:
    with results_to(out) as file:
        write_report(report, file)


def write_report(report: RenderableType, file: TextIO, most_width: int | None = None) -> None:
    on_terminal = file.isatty()
    console = Console(
        markup=False,
        highlight=False,
        emoji=False,
        force_terminal=on_terminal,
        width=None if on_terminal else UNWRAPPED,
    )
    console.width = min(console.width, most_width or console.width)
    with console.capture() as capture:
        console.print(report)
    file.writelines(f"{line.rstrip()}\n" for line in capture.get().splitlines())
