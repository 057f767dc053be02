"""The papers' figure for a result, where the experiments' files have one on the same protocol."""

from dataclasses import replace
from functools import cache

from mbtool.data.sources import SOURCES
from mbtool.episode import EpisodeSettings
from mbtool.evaluation.results import Setup
from mbtool.experiments.definitions import episode_changes, experiment_names, load_experiment
from mbtool.runs.run import RunSettings

Protocol = tuple[str, str, str, EpisodeSettings]  # method, trained on, scored on, episodes


def published_accuracy(settings: RunSettings, setup: Setup) -> float | None:
    """The network and the training time may differ from the paper's: that is the preset."""
    if setup.split != "test" or setup.reduced or settings.episodes != setup.episode_settings:
        return None
    return _figures().get((settings.method, settings.data, setup.data, settings.episodes))


@cache
def _figures() -> dict[Protocol, float]:
    figures: dict[Protocol, float] = {}
    for experiment in map(load_experiment, experiment_names()):
        for row in experiment.rows if experiment.same_protocol else ():
            for column in (each for each in experiment.columns if each.label in row.published):
                cell = experiment.cell(row, column)
                assert cell.data
                episodes = replace(SOURCES[cell.data].episodes, **episode_changes(cell))
                protocol = (row.method, cell.data, column.ood or cell.data, episodes)
                figures.setdefault(protocol, round(row.published[column.label] / 100, 4))
    return figures
