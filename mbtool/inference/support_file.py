"""The file that keeps a support set with a saved classifier. docs/formats.md describes it."""

from collections import Counter
from pathlib import Path
from typing import NamedTuple

import h5py
import msgspec
import numpy as np

from mbtool.encoders.bank import Bank
from mbtool.episode import Pretrained, as_pixels, as_vectors
from mbtool.images.value_ranges import ValueRange, ValueRanges
from mbtool.inference.choices import Choices
from mbtool.inference.patches import Patches
from mbtool.inference.support import Example, Lesson, Support
from mbtool.io.files import read_hdf5, write_hdf5
from mbtool.io.migrations import Content, migrated
from mbtool.uncertainty.evidence import Evidence

TEXT_COLUMNS = ("path", "label", "content")
MOST_WITH_PATCHES = 1000  # examples. The others keep only their features, which are far smaller.
REMEDY = "Restore it from a copy, or save the classifier again."


class SavedRanges(NamedTuple):
    given: ValueRange | None = None
    shared: dict[str, tuple[float, float]] | None = None


def save(path: Path, support: Support, patch_width: int) -> None:
    support, bank = support.compared(patch_width)
    with write_hdf5(path) as file:
        _write_examples(file, support.examples)
        if support.outsiders:
            _write_examples(file.create_group("outsiders"), support.outsiders)
        if bank:
            file["bank"] = bank.codes
            is_tied = max(len(support.examples), len(support.outsiders)) > MOST_WITH_PATCHES
            file.attrs["keeps_its_bank"] = bool(support.bank) or is_tied
        if support.unlabelled:
            # Without their paths, which the user never chose to pass on.
            blanks = [Example("", "", each.content, each.inputs) for each in support.unlabelled]
            _write_examples(file.create_group("unlabelled"), blanks)
        for name, arrays in (("lesson", support.lesson), ("verdicts", support.verdicts)):
            if arrays:
                file.create_group(name).update(arrays._asdict())
        if support.verdicts and support.check_report:
            file["check_report"] = support.check_report
        ranges = SavedRanges(support.ranges.given, support.ranges.shared)
        file.attrs["value_ranges"] = msgspec.json.encode(ranges).decode()
        file.attrs["choices"] = msgspec.json.encode(support.choices).decode()
        file.attrs["near_duplicate_distance"] = support.closest


def load(path: Path, encoder: Pretrained | None) -> Support:
    with read_hdf5(path, REMEDY) as file:
        stored = migrated(path.name, _content_of(file))
        width = encoder.patch_width if encoder else 0
        bank = Bank(stored["bank"], width) if width else None
        outsiders, unlabelled = (
            _examples_in(stored[name], bool(encoder), bank) if name in stored else []
            for name in ("outsiders", "unlabelled")
        )
        ranges = msgspec.json.decode(stored["value_ranges"], type=SavedRanges)
        return Support(
            _examples_in(stored, bool(encoder), bank),
            ValueRanges(ranges.given, ranges.shared or {}),
            closest=float(stored["near_duplicate_distance"]),
            outsiders=outsiders,
            unlabelled=[each.as_read for each in unlabelled],
            bank=bank if stored.get("keeps_its_bank") else None,
            choices=msgspec.json.decode(stored["choices"], type=Choices),
            lesson=Lesson(**stored["lesson"]) if "lesson" in stored else None,
            verdicts=Evidence(**stored["verdicts"]) if "verdicts" in stored else None,
            check_report=stored["check_report"].decode() if "check_report" in stored else None,
        )


def saved_counts(path: Path) -> dict[str, int]:
    """The number of saved examples of each class, without reading their inputs."""
    with read_hdf5(path, REMEDY) as file:
        return dict(sorted(Counter(file["label"].asstr()[:]).items()))


def _write_examples(group: h5py.Group, examples: list[Example]) -> None:
    for name in TEXT_COLUMNS:
        group[name] = [getattr(example, name) for example in examples]
    group["is_guess"] = [example.is_guess for example in examples]
    group["evidence_weight"] = np.array([example.weight for example in examples], float)
    if known := [row for row, each in enumerate(examples) if each.fingerprint is not None]:
        group["fingerprinted"] = known
        group["fingerprints"] = np.array([examples[row].fingerprint for row in known])
    codes = [x.patches and x.patches.code for x in examples[:MOST_WITH_PATCHES]]
    if coded := [row for row, code in enumerate(codes) if code is not None]:
        group["coded"], group["codes"] = coded, np.array([codes[row] for row in coded])
    inputs = as_pixels(np.stack([example.inputs for example in examples]))
    group.create_dataset("inputs", data=inputs, compression="gzip", fletcher32=True)


def _content_of(group: h5py.Group) -> Content:
    def value_of(name: str, entry: h5py.Group | h5py.Dataset) -> object:
        if isinstance(entry, h5py.Group):
            return _content_of(entry)
        return entry.asstr()[:] if name in TEXT_COLUMNS else entry[()]

    return {**group.attrs, **{name: value_of(name, entry) for name, entry in group.items()}}


def _examples_in(stored: Content, holds_features: bool, bank: Bank | None) -> list[Example]:
    inputs = as_vectors(stored["inputs"]) if holds_features else stored["inputs"]
    weights = [None if np.isnan(each) else each for each in stored["evidence_weight"].tolist()]
    known = dict(zip(stored.get("fingerprinted", ()), stored.get("fingerprints", ()), strict=True))
    columns = [*(stored[name] for name in TEXT_COLUMNS), inputs, stored["is_guess"].tolist()]
    columns += [weights, [known.get(row) for row in range(len(inputs))]]
    codes = dict(zip(stored.get("coded", ()), stored.get("codes", ()), strict=True))
    columns += [[bank and Patches(codes.get(row), bank.identity) for row in range(len(inputs))]]
    return [Example(*row) for row in zip(*columns, strict=True)]
