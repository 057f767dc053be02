"""Predictions kept in the run's folder, keyed by all that could change them."""

import logging
from collections.abc import Callable, Iterable
from pathlib import Path

from mbtool import __version__, runtime
from mbtool.episode import Episode
from mbtool.errors import MbtoolError
from mbtool.evaluation.plan import Trial
from mbtool.files import digest, file_digest, read_hdf5, write_hdf5
from mbtool.metrics.classification import Predictions

# Passes episodes through, given their number and a label, to show how far they have come.
Tracker = Callable[[Iterable[Episode], int, str], Iterable[Episode]]

log = logging.getLogger(__name__)


def predictions_for(trial: Trial, track: Tracker) -> Predictions:
    path = _path_of(trial)
    if path.exists():
        try:
            with read_hdf5(path, "Predicting again.") as file:
                return Predictions(file["log_probabilities"][:], file["labels"][:])
        except MbtoolError as error:
            log.warning("%s", error)
    predictions = _predict(trial, track)
    try:
        with write_hdf5(path) as file:
            for name, values in vars(predictions).items():
                file.create_dataset(name, data=values, compression="gzip", fletcher32=True)
    except OSError as error:
        log.warning("The predictions could not be kept for next time (%s).", error)
    return predictions


def _path_of(trial: Trial) -> Path:
    key = digest(
        __version__,
        file_digest(trial.run.best_checkpoint),
        trial.run.settings,
        trial.dataset.info.store.fingerprint,
        trial.stream,
        trial.episodes,
        trial.samples,
    )
    return trial.run.folder / "predictions" / f"{trial.dataset.name}-{trial.approx}-{key}.h5"


def _predict(trial: Trial, track: Tracker) -> Predictions:
    runtime.load_tensorflow()
    from mbtool.data.shards import read_episodes
    from mbtool.evaluation.predictor import Predictor
    from mbtool.runs.checkpoints import trained_method

    predictor = Predictor(trained_method(trial.run), trial.samples)
    inputs = trial.run.settings.inputs
    episodes = read_episodes(trial.dataset, trial.stream, inputs, 0, trial.episodes)
    label = f"{trial.run.name} on {trial.dataset.name}, {trial.approx}"
    return predictor(track(episodes, trial.episodes, label), trial.stream.seed)
