"""Results to stdout or a file, and messages to stderr."""

import logging
import sys
from pathlib import Path
from typing import Any

import msgspec
from rich.console import Console, RenderableType

from mbtool.files import atomic_file

UNWRAPPED = 200  # columns, where no terminal sets the width

# Without markup, a name such as [red] stays text.
stderr = Console(stderr=True, markup=False, highlight=False, emoji=False)


class _StderrHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.WARNING:
            stderr.print(f"Warning: {record.getMessage()}", style="yellow", soft_wrap=True)
        else:
            stderr.print(record.getMessage(), soft_wrap=True)


def show_messages(level: int) -> None:
    logger = logging.getLogger("mbtool")
    logger.handlers = [_StderrHandler()]
    logger.setLevel(level)
    logger.propagate = False


def print_json(document: Any, out: Path | None = None) -> None:
    _write(msgspec.json.format(msgspec.json.encode(document)).decode() + "\n", out)


def print_report(report: RenderableType, out: Path | None = None) -> None:
    on_terminal = out is None and sys.stdout.isatty()
    console = Console(
        markup=False,
        highlight=False,
        emoji=False,
        force_terminal=on_terminal,
        width=None if on_terminal else UNWRAPPED,
    )
    with console.capture() as capture:
        console.print(report)
    _write("".join(f"{line.rstrip()}\n" for line in capture.get().splitlines()), out)


def _write(text: str, out: Path | None) -> None:
    if out is None:
        print(text, end="", flush=True)
    else:
        with atomic_file(out) as draft:
            draft.write_text(text, encoding="utf-8")
