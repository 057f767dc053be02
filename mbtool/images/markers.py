"""What spreadsheets and labelling tools write for "no label", for "yes" and for "no"."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping

from mbtool.errors import MbtoolError

# Tools put the images that no one has labelled in such a folder. The last two are mbtool's own.
UNTAGGED = re.compile(
    r"no[ _-]?(label|class|tag)s?|un(labell?ed|tagged|annotated)|_review|_unknown", re.IGNORECASE
)
# Only these exact spellings match, so that the classes "none", "Nan" and "na" need no option.
MISSING = re.compile(
    r"NA|N/A|n/a|<NA>|NaN|nan|None|NULL|null|\(null\)|undefined|\\N|\[\]|[-.?\u2013\u2014]"
    r"|#(N/A|N/D|NV|REF!|VALUE!|NAME\?|NULL!)"
)
YES = re.compile(
    r"x|\[x\]|y|yes|true|ok|checked|1([.,]0*)?|[\u2611\u2705\u2713\u2714]\ufe0f?", re.I
)
NO = re.compile(r"|\[ \]|n|no|false|unchecked|0([.,]0*)?|\u2610", re.I)


def is_marker(label: str, in_table: bool) -> bool:
    return bool(UNTAGGED.fullmatch(label) or (in_table and MISSING.fullmatch(label)))


def check_plain(label: str, where: str) -> None:
    """Refuse a table's label that may well be a class, and may as well be something else."""
    if label == "None" or "|" in label:
        other = "no label" if label == "None" else "several classes"
        raise MbtoolError(
            f"{where} has the label '{label}', which may be a class or mean {other}.",
            f"If it is a class, add --keep-class '{label}'. If not, clear it or write one class.",
        )


def is_checked(row: Mapping[str, str], where: str) -> bool:
    """Whether a row is marked in the column `checked`. An unknown word may well mean no."""
    cell = row.get("checked", "")
    if not any(each.fullmatch(cell) for each in (YES, NO, MISSING)):
        raise MbtoolError(
            f"{where} has '{cell}' in the column 'checked', which may mean yes or no.",
            "Write x in each row that you have checked, and leave the others blank.",
        )
    return bool(YES.fullmatch(cell))


def warnings_of(left_out: Counter[str]) -> Iterator[str]:
    for name, count in left_out.items():
        yield (
            f"'{name}' is taken to mean that an image has no label, so {count:,} are left out. If "
            f"it is a real class, add --keep-class '{name}'."
        )
