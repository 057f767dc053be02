"""Predictions kept in the run's folder, keyed by all that could change them."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

from mbtool import __version__, runtime
from mbtool.data.dataset import EncodedDataset
from mbtool.episode import Episode
from mbtool.errors import MbtoolError
from mbtool.evaluation import exact_bayes
from mbtool.evaluation.plan import Trial
from mbtool.evaluation.results import predictions_from
from mbtool.files import digest, file_digest, read_hdf5, write_hdf5
from mbtool.metrics.predictions import Predictions
from mbtool.progress import Tracker

log = logging.getLogger(__name__)


def predictions_for(trial: Trial, track: Tracker) -> Predictions:
    return _kept(_predictions_path(trial), lambda: _predict(trial, track))


def is_stored(trial: Trial) -> bool:
    return _predictions_path(trial).exists()


def exact_predictions_for(trial: Trial, track: Tracker) -> Predictions:
    """The Bayes predictor's answers to the trial's episodes."""
    return _kept(
        _path_of(trial, "exact"),
        lambda: exact_bayes.exact_predictions(_episodes(trial, exact_bayes.NAME, track)),
    )


def _kept(path: Path, predict: Callable[[], Predictions]) -> Predictions:
    if path.exists():
        try:
            with read_hdf5(path, "Predicting again.") as file:
                return predictions_from({name: values[:] for name, values in file.items()})
        except MbtoolError as error:
            log.warning("%s", error)
    predictions = predict()
    try:
        with write_hdf5(path) as file:
            for name, values in vars(predictions).items():
                if values is not None:
                    file.create_dataset(name, data=values, compression="gzip", fletcher32=True)
    except OSError as error:
        log.warning("The predictions could not be kept for next time (%s).", error)
    return predictions


def _predictions_path(trial: Trial) -> Path:
    weights = (file_digest(trial.run.best_checkpoint), trial.run.settings, trial.samples)
    return _path_of(trial, trial.approx, weights)


def _path_of(trial: Trial, kind: str, predictor: object = None) -> Path:
    stream = {name: getattr(trial.stream, name) for name in ("split", "settings", "seed")}
    episodes = (trial.dataset.info.store.fingerprint, stream, trial.episodes)
    key = digest(__version__, predictor, episodes)
    return trial.run.outputs / "predictions" / f"{trial.dataset.name}-{kind}-{key}.h5"


def _predict(trial: Trial, track: Tracker) -> Predictions:
    runtime.load_tensorflow()
    from mbtool.evaluation.predictor import Predictor, frozen_part, method_to_score

    method = method_to_score(trial.run)
    if parts := frozen_part(method):  # then each image need go through the network only once
        encode, method = parts
        trial = replace(trial, dataset=EncodedDataset(trial.dataset.folder, encode))
    episodes = _episodes(trial, f"{trial.run.name} ({trial.approx})", track)
    return Predictor(method, trial.samples)(episodes, trial.stream.seed)


def _episodes(trial: Trial, predictor: str, track: Tracker) -> Iterable[Episode]:
    runtime.load_tensorflow()
    from mbtool.data.shards import read_episodes

    inputs = trial.run.settings.inputs
    episodes = read_episodes(trial.dataset, trial.stream, inputs, 0, trial.episodes)
    label = f"Predicting {trial.episodes} episodes: {predictor} on {trial.dataset.name}"
    return track(episodes, trial.episodes, label)
