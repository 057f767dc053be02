"""How what an earlier mbtool stored is brought up to date as it is read. No file is rewritten.

To change a file's format, add a migration at the end of the list. That raises the version which the
file is written with, so that an earlier mbtool refuses it rather than misreads it.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

FIRST_VERSION = 1

Content = dict[str, Any]  # a JSON file's object, or an HDF5 file's arrays and attributes by name


class Migration(NamedTuple):
    file_name: str  # or how it ends
    from_version: int
    apply: Callable[[Content], Content]


def _rename_network_settings(run: Content) -> Content:
    network = run["settings"]["recipe"].get("network") or {}
    for old, new in (("turns", "rotations"), ("emphasis", "class_subspace_gain")):
        if old in network:
            network[new] = network.pop(old)
    return run


def _add_evidence_and_choices(support: Content) -> Content:
    """Give defaults to all that older support files lack, such as weights and choices."""
    count = len(support["label"])
    return {
        "is_guess": np.zeros(count, bool),
        "evidence_weight": np.full(count, np.nan),
        "value_ranges": "[]",
        "near_duplicate_distance": 0.0,
        "choices": "{}",
    } | support


def _add_fingerprint_and_degree(support: Content) -> Content:
    """A certificate with no fingerprint is for the classifier that it was saved with.

    Version 2 corrected the second opinion only for the folder's own images, by looking them up. A
    narrow kernel gives nearly those answers, smoothly, so the classifier's check still holds.
    """
    if lesson := support.pop("lesson", None):
        names = {"guesses": "pseudo_labels", "scale": "scale", "balance": "weights"}
        support["balance"] = {new: lesson[old] for old, new in names.items()} | {"degree": 12}
    return {"certified": ""} | support


def _attach_the_classifier(check: Content) -> Content:
    attached = check.pop("classifier", {}) | {"cells.json": check.pop("cells")}
    renamed = {"cutoff": check.pop("strange_above"), "attached": attached}
    return check | renamed | {"fingerprint": b'""', "folder": b'""'}


MIGRATIONS = (
    Migration("run.json", 1, _rename_network_settings),
    Migration("support.h5", 1, _add_evidence_and_choices),
    Migration("support.h5", 2, _add_fingerprint_and_degree),
    Migration(".check.h5", 1, _attach_the_classifier),
)


def version_of(file_name: str) -> int:
    """The format version with which a file of this name is written."""
    return FIRST_VERSION + sum(file_name.endswith(each.file_name) for each in MIGRATIONS)


def migrated(file_name: str, content: Content) -> Content:
    version = content["format_version"]
    for each in MIGRATIONS:
        if file_name.endswith(each.file_name) and each.from_version >= version:
            content = each.apply(content)
    return content
