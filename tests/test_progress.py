"""Progress on a terminal and in a log file."""

import io
import logging

import pytest
from rich.console import Console

from mbtool.process import progress
from mbtool.report import console


@pytest.fixture
def shown(monkeypatch):
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_REPORTS", 0)
    monkeypatch.setenv("TERM", "xterm")

    def of(work, on_terminal, level=logging.INFO):
        stderr = Console(file=io.StringIO(), force_terminal=on_terminal, color_system=None)
        monkeypatch.setattr(console, "stderr", stderr)
        console.show_messages(level)
        work()
        return stderr.file.getvalue()

    return of


def count_twice():
    for label in ("First", "\x1b[31mSecond"):
        assert list(progress.track("ab", 2, label)) == ["a", "b"]


def test_a_log_file_gets_one_line_for_short_work_and_quiet_gets_none(shown):
    assert shown(count_twice, on_terminal=False) == "First: 0/2\n\\x1b[31mSecond: 0/2\n"
    assert shown(count_twice, on_terminal=False, level=logging.WARNING) == ""


def test_a_terminal_has_one_line_drawn_over_and_erased_at_the_end(shown):
    drawn = shown(count_twice, on_terminal=True)
    assert "━━━━━..... First: 1/2\r" in drawn
    assert "\n" not in drawn and drawn.endswith("\r\x1b[2K")
