"""Users' names for files, classes and tasks, as text."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

MOST_NAMED = 8  # the most names that one warning lists
INVISIBLE = re.compile("[\u00ad\u200b\u2060\ufeff]")
SURROGATE = re.compile("[\ud800-\udfff]")  # how Python holds what it could not decode
ESCAPED_BYTE = re.compile(r"\\x([89a-f][0-9a-f])")


def as_text(name: object) -> str:
    """A file name as valid text. Stray bytes become \\xNN, so that names stay distinct."""
    return SURROGATE.sub(lambda found: ascii(found[0])[1:-1].replace("udc", "x"), str(name))


def from_text(text: str) -> str:
    """The file name that this text stands for: the reverse of `as_text`."""
    return ESCAPED_BYTE.sub(lambda found: os.fsdecode(bytes.fromhex(found[1])), text)


def class_name(name: object) -> str:
    """The name in Unicode NFC, so that a macOS folder and a typed label with accents match."""
    return unicodedata.normalize("NFC", as_text(name))


def plain_spaces(name: str) -> str:
    """The name in Unicode NFC, with single spaces and no invisible characters."""
    return " ".join(INVISIBLE.sub("", unicodedata.normalize("NFC", name)).split())


def look_alikes(names: Iterable[str], kind: str) -> Iterator[str]:
    """A warning for each group of names that were probably meant as one."""
    groups = defaultdict(list)
    for name in sorted(names):
        groups[_likeness(name)].append(name)
    for group in (each for each in groups.values() if len(each) > 1):
        yield (
            f"{' and '.join(map(repr, group))} look alike, and are kept as different {kind}. "
            "If they are the same, give them one name."
        )


def as_meant(name: str, classes: Collection[str]) -> str:
    """The class whose name a spreadsheet has turned into this, by dropping spaces or zeros."""
    if name in classes:
        return name
    is_number = re.fullmatch(r"\d+([.,]0*)?", name)
    fitting = [
        x for x in classes if x.strip() == name or (is_number and _likeness(x) == _likeness(name))
    ]
    return fitting[0] if len(fitting) == 1 else name


def own_name(column: str, taken: Collection[str]) -> str:
    """The header for a user's column, beside mbtool's own."""
    return f"your {column}" if column.lower() in taken else column


def some_of(names: list[str]) -> str:
    more = f" and {len(names) - MOST_NAMED} more" if len(names) > MOST_NAMED else ""
    return ", ".join(names[:MOST_NAMED]) + more


def _likeness(name: str) -> str:
    """A key that look-alike names share. It ignores case and spacing, and reads 01 or 1.0 as 1."""
    plain = plain_spaces(unicodedata.normalize("NFKC", name)).casefold()
    if number := re.fullmatch(r"0*(\d+)([.,]0*)?", plain):
        return number[1]
    return re.sub(r"(?<=\D)[ _-]+(?=.)|(?<=\d)[ _-]+(?=\D)", "", plain.removesuffix("."))
