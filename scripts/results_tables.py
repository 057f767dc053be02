"""Write the tables of docs/results.md from the files in benchmarks/results/experiments/.

Each is a table.json of `mbtool reproduce`, named after its experiment. Its tables go between the
lines <!-- NAME --> and <!-- end -->.
"""

import io
import json
import re
from pathlib import Path

from mbtool.report.comparisons import reproduction_sheets
from mbtool.report.sheets import write_markdown

ROOT = Path(__file__).parents[1]
PAGE, RESULTS = ROOT / "docs/results.md", ROOT / "benchmarks/results/experiments"


def filled_page() -> str:
    def filled(place: re.Match[str]) -> str:
        document = json.loads((RESULTS / f"{place[1]}.json").read_bytes())
        write_markdown(tables := io.StringIO(), reproduction_sheets(document))
        return f"<!-- {place[1]} -->\n{tables.getvalue()}<!-- end -->"

    page = PAGE.read_text(encoding="utf-8")
    return re.sub(r"<!-- (\S+) -->\n.*?<!-- end -->", filled, page, flags=re.DOTALL)


if __name__ == "__main__":
    PAGE.write_text(filled_page(), encoding="utf-8")
