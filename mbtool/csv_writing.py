"""Text for the cells of a table, which a spreadsheet must not take for a formula."""

import os
import re
from pathlib import Path

from mbtool.names import as_text

FORMULA = re.compile(r"^(?='*[=+\-@])")  # where a guarding quote goes
GUARDED_FORMULA = re.compile(r"^'(?='*[=+\-@])")


def path_cell(given: str, out: Path | None) -> str:
    """One that holds wherever the file is read as a support set: relative to it, or absolute."""
    path = Path(given)
    if not path.is_absolute():
        path = path.parent.resolve() / path.name
        if out and path.anchor == out.resolve().anchor:
            path = Path(os.path.relpath(path, out.resolve().parent))
    return FORMULA.sub("'", as_text(path))
