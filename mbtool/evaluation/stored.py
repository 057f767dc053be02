"""Predictions kept in the run's folder, keyed by all that could change them."""

import itertools
import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from mbtool import __version__
from mbtool.data.dataset import EncodedDataset
from mbtool.episode import Episode
from mbtool.errors import MbtoolError
from mbtool.evaluation import exact_bayes
from mbtool.evaluation.plan import Trial
from mbtool.evaluation.results import predictions_from
from mbtool.io.files import digest, file_digest, read_hdf5, write_hdf5
from mbtool.metrics.predictions import Predictions
from mbtool.process import runtime
from mbtool.process.progress import track

log = logging.getLogger(__name__)


def predictions_of(trials: Sequence[Trial]) -> list[Predictions]:
    """Read each trial's stored predictions, and compute and store any that are missing.

    The trials of one run share its model, and take one pass over each data set.
    """
    paths = [_predictions_path(trial) for trial in trials]
    found = {path: _read(path, trial) for path, trial in zip(paths, trials, strict=True)}
    missing = [trial for trial, path in zip(trials, paths, strict=True) if not found[path]]
    for _, of_run in itertools.groupby(missing, lambda trial: trial.run):
        for trial, predictions in _predict(list(of_run)):
            path = _predictions_path(trial)
            found[path] = _kept(path, predictions)
    return [each for path in paths if (each := found[path])]


def predictions_for(trial: Trial) -> Predictions:
    return predictions_of([trial])[0]


def is_stored(trial: Trial) -> bool:
    return _predictions_path(trial).exists()


def exact_predictions_for(trial: Trial) -> Predictions:
    """The Bayes predictor's answers to the trial's episodes."""
    path = _path_of(trial, "exact")
    return _read(path, trial) or _kept(
        path, exact_bayes.exact_predictions(_episodes(trial, exact_bayes.NAME))
    )


def write_predictions(path: Path, predictions: Predictions) -> None:
    with write_hdf5(path) as file:
        for name, values in vars(predictions).items():
            if values is not None:
                file.create_dataset(name, data=values, compression="gzip", fletcher32=True)


def _read(path: Path, trial: Trial) -> Predictions | None:
    is_imported = bool(trial.run.imported)
    if not (path.exists() or is_imported):
        return None
    try:
        with read_hdf5(path, "Import it again." if is_imported else "Predicting again.") as file:
            return predictions_from({name: values[:] for name, values in file.items()})
    except MbtoolError as error:
        if is_imported:
            raise
        log.warning("%s", error)
        return None


def _kept(path: Path, predictions: Predictions) -> Predictions:
    try:
        write_predictions(path, predictions)
    except OSError as error:
        log.warning("The predictions could not be kept for next time (%s).", error)
    return predictions


def _predictions_path(trial: Trial) -> Path:
    if trial.run.imported:
        return trial.run.imported_predictions(trial.dataset.info.store.fingerprint)
    weights = (file_digest(trial.run.best_checkpoint), trial.run.settings)
    return _path_of(trial, trial.approx, (*weights, trial.samples, trial.inner_steps))


def _path_of(trial: Trial, kind: str, predictor: object = None) -> Path:
    stream = {name: getattr(trial.stream, name) for name in ("split", "settings", "seed")}
    episodes = (trial.dataset.info.store.fingerprint, stream, trial.episodes)
    key = digest(__version__, predictor, episodes)
    return trial.run.outputs / "predictions" / f"{trial.dataset.name}-{kind}-{key}.h5"


def _predict(trials: list[Trial]) -> Iterator[tuple[Trial, Predictions]]:
    runtime.load_tensorflow()
    from mbtool.evaluation.predictor import Predictor, frozen_part, method_to_score

    method, encode = method_to_score(trials[0].run, trials[0].inner_steps), None
    if parts := frozen_part(method):  # then each image need go through the network only once
        encode, method = parts
    predictor_for = cache(partial(Predictor, method))
    for _, group in itertools.groupby(trials, lambda trial: trial.dataset):
        alike = list(group)
        first, counts = alike[0], tuple(trial.samples for trial in alike)
        if encode:
            first = replace(first, dataset=EncodedDataset(first.dataset.folder, encode))
        label = f"{first.run.name} ({' and '.join(trial.approx for trial in alike)})"
        episodes = _episodes(first, label)
        each = predictor_for(counts).for_each_count(episodes, first.stream.seed)
        yield from zip(alike, each, strict=True)


def _episodes(trial: Trial, predictor: str) -> Iterable[Episode]:
    runtime.load_tensorflow()
    from mbtool.data.shards import read_episodes

    inputs = trial.run.settings.inputs
    episodes = read_episodes(trial.dataset, trial.stream, inputs, 0, trial.episodes)
    label = f"Predicting {trial.episodes} episodes: {predictor} on {trial.dataset.name}"
    return track(episodes, trial.episodes, label)
