"""The file beside a sample's table, with all that its report needs. docs/formats.md has more."""

from pathlib import Path
from typing import NamedTuple, get_type_hints

import msgspec
import numpy as np

from mbtool.inference.drawn import Drawn
from mbtool.inference.saving import CLASSIFIER_FILES
from mbtool.io.files import read_hdf5, write_hdf5

SUFFIX = ".check.h5"
ARRAYS = ("probabilities", "unknown", "chances", "rows")
REMEDY = "Restore it from a copy, or draw a new sample."


class Kept(NamedTuple):
    drawn: Drawn
    cells: list[str]  # the sample's paths, as its table has them
    classifier: dict[str, bytes]  # the files of a saved classifier, by name


def save(path: Path, kept: Kept) -> None:
    with write_hdf5(path) as file:
        for name, value in (vars(kept.drawn) | {"cells": kept.cells}).items():
            file[name] = value if name in ARRAYS else msgspec.json.encode(value)
        for name, content in kept.classifier.items():
            file[f"classifier/{name}"] = np.frombuffer(content, np.uint8)


def load(path: Path) -> Kept:
    with read_hdf5(path, REMEDY) as file:
        fields = {
            name: file[name][()]
            if name in ARRAYS
            else msgspec.json.decode(file[name][()], type=kind)
            for name, kind in get_type_hints(Drawn).items()
        }
        # Read only the known names, since they are later used as file names.
        names = CLASSIFIER_FILES if "classifier" in file else ()
        classifier = {name: file["classifier"][name][:].tobytes() for name in names}
        cells = msgspec.json.decode(file["cells"][()], type=list[str])
    return Kept(Drawn(**fields), cells, classifier)
