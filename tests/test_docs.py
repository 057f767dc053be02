"""The generated parts of the manual are up to date."""

import runpy
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_command_reference_is_up_to_date():
    reference = runpy.run_path(ROOT / "scripts/command_reference.py")["reference"]
    assert reference() == (ROOT / "docs/commands.md").read_text()


def test_the_tables_of_results_are_those_of_the_result_files():
    filled_page = runpy.run_path(ROOT / "scripts/results_tables.py")["filled_page"]
    assert filled_page() == (ROOT / "docs/results.md").read_text()
