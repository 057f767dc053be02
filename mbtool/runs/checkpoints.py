"""Weights and optimiser state, in HDF5."""

from collections.abc import Mapping
from pathlib import Path

import keras
import msgspec

from mbtool.errors import MbtoolError
from mbtool.io.files import read_hdf5, write_hdf5
from mbtool.methods import build_method
from mbtool.methods.base.contract import Method, Phase
from mbtool.runs.run import REMEDY, History, Run, RunSettings


def save(path: Path, variables: Mapping[str, keras.Variable], history: History) -> None:
    """Save the variables and the history in one file, so that they can never be out of step."""
    with write_hdf5(path) as file:
        file["history"] = msgspec.json.encode(history)
        for name, variable in variables.items():
            file.create_dataset(name, data=variable.numpy(), fletcher32=variable.ndim > 0)


def restore(path: Path, variables: Mapping[str, keras.Variable]) -> None:
    with read_hdf5(path, REMEDY) as file:
        for name, variable in variables.items():
            if file[name].shape != tuple(variable.shape):
                raise MbtoolError(f"{path} does not fit the settings of its run.", REMEDY)
            variable.assign(file[name][()])


def history_of(path: Path) -> History:
    with read_hdf5(path, REMEDY) as file:
        return msgspec.json.decode(file["history"][()], type=History)


def weights_of(method: Method, phase: Phase | None = None) -> dict[str, keras.Variable]:
    """Return all the method's weights, or those that `phase` trains, by their stored names."""
    parts = (
        [each.variables for each in phase.groups.values()] if phase else [method.variables.by_name]
    )
    return {f"weights/{name}": each for part in parts for name, each in part.items()}


def untrained_method(settings: RunSettings) -> Method:
    return build_method(
        settings.method, settings.recipe, settings.inputs, settings.episodes, settings.seed
    )


def trained_method(run: Run) -> Method:
    method = untrained_method(run.settings)
    restore(run.best_checkpoint, weights_of(method))
    return method
