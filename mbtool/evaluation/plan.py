"""Which data sets and episodes a run is scored on."""

import logging
from dataclasses import dataclass, field, replace
from typing import Any

from mbtool.data.dataset import Dataset, open_dataset
from mbtool.data.prepare import prepared
from mbtool.data.sampler import Stream
from mbtool.data.sources.sine_line import SINE_LINE
from mbtool.errors import MbtoolError, UsageError
from mbtool.methods import entry_for
from mbtool.runs.run import Run, RunSettings
from mbtool.workspace import Workspace

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class EvalOptions:
    data: str | None = None
    split: str = "test"
    ood: tuple[str, ...] = ()
    episodes: int = 1000
    episode_changes: dict[str, Any] = field(default_factory=dict)  # to the run's own settings
    seed: int = 0
    approx: str = "both"
    samples: int = 10
    bins: int = 15


@dataclass(frozen=True)
class Trial:
    """One run on one sequence of episodes, under one approximation."""

    run: Run
    dataset: Dataset
    stream: Stream
    episodes: int
    samples: int  # 0 for the naive approximation

    @property
    def approx(self) -> str:
        return "mc" if self.samples else "naive"

    @property
    def has_exact_answer(self) -> bool:
        return self.dataset.info.source == SINE_LINE.name and not self.dataset.info.source_digest

    @property
    def ood(self) -> bool:
        return self.dataset.info.store.fingerprint != self.run.settings.data_fingerprint


def plan_trials(workspace: Workspace, run: Run, options: EvalOptions) -> list[Trial]:
    """All that is to be scored, checked before any of it starts."""
    check_trained(run)
    settings = replace(run.settings.episodes, **options.episode_changes)
    _check_ways(run, settings.ways)
    first = open_dataset(workspace, options.data) if options.data else own_data(workspace, run)
    streams = {first.name: (first, Stream(options.split, settings, options.seed))}
    for dataset in (prepared(workspace, name) for name in options.ood):
        split = options.split if dataset.has_split(options.split) else "test"
        if split != options.split:
            log.warning("'%s' has no %s split: using its test split.", dataset.name, options.split)
        streams.setdefault(dataset.name, (dataset, Stream(split, settings, options.seed)))
    for dataset, stream in streams.values():
        dataset.check_readable_as(run.settings.inputs)
        dataset.check(stream)
        if dataset.info.encoder != first.info.encoder:
            raise UsageError(
                f"The features of '{dataset.name}' and '{first.name}' come from different weights.",
                "Prepare both with the same --encoder.",
            )
    sample_counts = _sample_counts(run.settings, options)
    return [
        Trial(run, dataset, stream, options.episodes, samples)
        for dataset, stream in streams.values()
        for samples in sample_counts
    ]


def own_data(workspace: Workspace, run: Run) -> Dataset:
    dataset = open_dataset(workspace, run.settings.data)
    if dataset.info.store.fingerprint != run.settings.data_fingerprint:
        raise MbtoolError(
            f"'{dataset.name}' holds other images than when '{run.name}' was trained on it.",
            f"Prepare it as it was then, or name it with --data {dataset.name} to use it as it is.",
        )
    return dataset


def check_trained(run: Run) -> None:
    if not run.best_checkpoint.exists():
        raise MbtoolError(
            f"'{run.name}' has no validated weights yet.",
            "Let it train on: repeat its `mbtool train` command with --resume.",
        )
    if not run.finished:
        log.warning("'%s' has not finished training: using its best weights so far.", run.name)


def _check_ways(run: Run, ways: int) -> None:
    trained_ways = run.settings.episodes.ways
    if run.settings.recipe.fixed_ways and trained_ways not in (1, ways):
        raise UsageError(
            f"The head of '{run.name}' is fixed at {trained_ways} ways.",
            f"Use --ways {trained_ways}, or a run of the tuned preset, which takes any number.",
        )


def _sample_counts(settings: RunSettings, options: EvalOptions) -> list[int]:
    if not entry_for(settings.method).samples:
        if options.approx == "mc":
            log.warning("%s does not sample: its rows are naive.", settings.method)
        return [0]
    return {"mc": [options.samples], "naive": [0], "both": [options.samples, 0]}[options.approx]
