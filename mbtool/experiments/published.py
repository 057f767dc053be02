"""The papers' figure for a result, where the experiments' files have one on the same protocol."""

from dataclasses import replace
from functools import cache
from typing import NamedTuple

from mbtool.data.sources import SOURCES
from mbtool.episode import EpisodeSettings
from mbtool.evaluation.results import Setup
from mbtool.experiments.definitions import episode_changes, experiment_names, load_experiment
from mbtool.runs.run import RunSettings

Protocol = tuple[str, str, str, EpisodeSettings]  # method, trained on, scored on, episodes


class Published(NamedTuple):
    accuracy: float | None = None
    steps: int | None = None  # if the paper says


def published_beside(settings: RunSettings, setup: Setup) -> Published:
    """Find the paper's figure for a result, if the run used the `paper` preset.

    Beside any other preset, the figure would wrongly suggest a reproduction.
    """
    is_like_the_paper = settings.preset == "paper" and settings.episodes == setup.episode_settings
    if setup.split != "test" or setup.reduced or not is_like_the_paper:
        return Published()
    protocol = (settings.method, settings.data, setup.data, settings.episodes)
    return _figures().get(protocol, Published())


@cache
def _figures() -> dict[Protocol, Published]:
    figures: dict[Protocol, Published] = {}
    for experiment in map(load_experiment, experiment_names()):
        for row in experiment.rows if experiment.same_protocol else ():
            for column in (each for each in experiment.columns if each.label in row.published):
                cell = experiment.cell(row, column)
                assert cell.data
                episodes = replace(SOURCES[cell.data].episodes, **episode_changes(cell))
                protocol = (row.method, cell.data, column.ood or cell.data, episodes)
                accuracy = round(row.published[column.label] / 100, 4)
                figures.setdefault(protocol, Published(accuracy, experiment.published_steps))
    return figures
