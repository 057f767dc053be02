"""What spreadsheets, statistics packages and labelling tools write for "no label" and for "no"."""

import re
from collections import Counter
from collections.abc import Iterator

# Tools put the images that no one has labelled in such a folder. The last two are mbtool's own.
UNTAGGED = re.compile(
    r"no[ _-]?(label|class|tag)s?|un(labell?ed|tagged|annotated)|_review|_unknown", re.IGNORECASE
)
# Only these exact spellings match, so that the classes "none", "Nan" and "na" need no option.
MISSING = re.compile(
    r"NA|N/A|n/a|<NA>|NaN|nan|None|NULL|null|\(null\)|undefined|\\N|\[\]|[-.?\u2013\u2014]"
    r"|#(N/A|N/D|NV|REF!|VALUE!|NAME\?|NULL!)"
)
NO = re.compile(
    r"false|falsch|faux|falso|onwaar|f|no?|nein|non|nee|off|0([.,]0*)?|unchecked|\[ \]|\u2610",
    re.IGNORECASE,
)


def is_marker(label: str, in_table: bool) -> bool:
    return bool(UNTAGGED.fullmatch(label) or (in_table and MISSING.fullmatch(label)))


def is_ticked(cell: str) -> bool:
    return bool(cell) and not (NO.fullmatch(cell) or MISSING.fullmatch(cell))


def warnings_of(left_out: Counter[str]) -> Iterator[str]:
    for name, count in left_out.items():
        yield (
            f"'{name}' is taken to mean that an image has no label, so {count:,} are left out. If "
            f"it is a real class, add --keep-class '{name}'."
        )
