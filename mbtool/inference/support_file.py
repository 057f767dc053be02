"""The file that keeps a support set with a saved classifier. docs/formats.md describes it."""

from collections import Counter
from pathlib import Path
from typing import NamedTuple

import h5py
import msgspec
import numpy as np

from mbtool.data.value_ranges import ValueRange, ValueRanges
from mbtool.episode import as_pixels, as_vectors
from mbtool.files import read_hdf5, write_hdf5
from mbtool.inference.choices import Choices
from mbtool.inference.reader import Read
from mbtool.inference.support import Example, Lesson, Support
from mbtool.uncertainty.evidence import Evidence

# An mbtool that reads only version 1 would ignore the folder and the check, and answer otherwise.
VERSION = 2
TEXT_COLUMNS = ("path", "label", "content")
REMEDY = "Restore it from a copy, or save the classifier again."


class SavedRanges(NamedTuple):
    given: ValueRange | None = None
    shared: dict[str, tuple[float, float]] | None = None


def save(path: Path, support: Support) -> None:
    with write_hdf5(path, version=VERSION) as file:
        _write_examples(file, support.examples)
        if support.outsiders:
            _write_examples(file.create_group("outsiders"), support.outsiders)
        if support.unlabelled:
            # Without their paths, which the user never chose to pass on.
            blanks = [Example("", "", each.content, each.inputs) for each in support.unlabelled]
            _write_examples(file.create_group("unlabelled"), blanks)
        for name, arrays in (("lesson", support.lesson), ("verdicts", support.verdicts)):
            if arrays:
                file.create_group(name).update(arrays._asdict())
        ranges = SavedRanges(support.ranges.given, support.ranges.shared)
        file.attrs["value_ranges"] = msgspec.json.encode(ranges).decode()
        file.attrs["choices"] = msgspec.json.encode(support.choices).decode()
        file.attrs["near_duplicate_distance"] = support.closest


def load(path: Path, holds_features: bool) -> Support:
    with read_hdf5(path, REMEDY, VERSION) as file:
        examples, outsiders, unlabelled = (
            _read_examples(file[name], holds_features) if name in file else []
            for name in ("/", "outsiders", "unlabelled")
        )
        lesson, verdicts = (
            {key: each[()] for key, each in file.get(name, {}).items()}
            for name in ("lesson", "verdicts")
        )
        ranges = msgspec.json.decode(file.attrs.get("value_ranges", "[]"), type=SavedRanges)
        return Support(
            examples,
            ValueRanges(ranges.given, ranges.shared or {}),
            closest=float(file.attrs.get("near_duplicate_distance", 0)),
            outsiders=outsiders,
            unlabelled=[Read(each.path, each.content, each.inputs) for each in unlabelled],
            choices=msgspec.json.decode(file.attrs.get("choices", "{}"), type=Choices),
            lesson=Lesson(**lesson) if lesson else None,
            verdicts=Evidence(**verdicts) if verdicts else None,
        )


def saved_counts(path: Path) -> dict[str, int]:
    """Images by class, without reading them."""
    with read_hdf5(path, REMEDY, VERSION) as file:
        return dict(sorted(Counter(file["label"].asstr()[:]).items()))


def _write_examples(group: h5py.Group, examples: list[Example]) -> None:
    for name in TEXT_COLUMNS:
        group[name] = [getattr(example, name) for example in examples]
    group["is_guess"] = [example.is_guess for example in examples]
    group["evidence_weight"] = np.array([example.weight for example in examples], float)
    if known := [row for row, each in enumerate(examples) if each.fingerprint is not None]:
        group["fingerprinted"] = known
        group["fingerprints"] = np.array([examples[row].fingerprint for row in known])
    inputs = as_pixels(np.stack([example.inputs for example in examples]))
    group.create_dataset("inputs", data=inputs, compression="gzip", fletcher32=True)


def _read_examples(group: h5py.Group, holds_features: bool) -> list[Example]:
    inputs = as_vectors(group["inputs"][:]) if holds_features else group["inputs"][:]
    guesses = group.get("is_guess", np.zeros(len(inputs), bool))[:].tolist()
    stored = group.get("evidence_weight", np.full(len(inputs), np.nan))[:].tolist()
    weights = [None if np.isnan(each) else each for each in stored]
    columns = [*(group[name].asstr()[:] for name in TEXT_COLUMNS), inputs, guesses, weights]
    rows, stored = (group.get(name, np.zeros(0))[:] for name in ("fingerprinted", "fingerprints"))
    fingerprints = dict(zip(rows.tolist(), stored, strict=True))
    columns.append([fingerprints.get(row) for row in range(len(inputs))])
    return [Example(*row) for row in zip(*columns, strict=True)]
