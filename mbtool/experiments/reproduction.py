"""Train and score every cell of an experiment, skipping what is done."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

from mbtool.data.dataset import Dataset
from mbtool.data.prepare import PrepareOptions, prepared
from mbtool.episode import shots_settings
from mbtool.errors import UsageError
from mbtool.evaluation.curves import task_curves
from mbtool.evaluation.evaluate import evaluate
from mbtool.evaluation.features import prepare_features
from mbtool.evaluation.plan import EvalOptions
from mbtool.evaluation.stored import Tracker
from mbtool.experiments.definitions import Claim, Column, Experiment, Row, episode_changes
from mbtool.files import digest
from mbtool.methods import entry_for, preset_for
from mbtool.metrics.pooling import difference, pooled
from mbtool.metrics.results import Evaluation, Result, TaskCurves
from mbtool.runs.run import Run
from mbtool.settings.overrides import flatten
from mbtool.training.launch import TrainOptions, resolve
from mbtool.workspace import Workspace, name_from

Cell = tuple[str, str]  # the labels of its row and column
Train = Callable[[TrainOptions], Run | None]


@dataclass(frozen=True)
class Budget:
    seconds: float | None
    steps: int | None  # in place of the time, and of any shared warm start
    seeds: int
    episodes: int
    split: str


@dataclass(frozen=True)
class Reproduction:
    document: dict[str, Any]  # as it is stored, and printed by --json
    evaluation: Evaluation  # of the first seed, with the rows' labels as names
    curves: list[TaskCurves]


def reproduce(
    workspace: Workspace, experiment: Experiment, budget: Budget, train: Train, track: Tracker
) -> Reproduction:
    cells = [(row, column) for column in experiment.columns for row in experiment.rows]
    experiment.check_names()
    # Data and settings first, so that no mistake waits hours to be found.
    plans = [_plan(workspace, experiment, *cell, budget, track) for cell in cells]
    results: dict[Cell, list[Result]] = {}
    runs: dict[Cell, list[Run]] = {}
    for seed in range(budget.seeds):
        for (row, column), (training, scoring) in zip(cells, plans, strict=True):
            run = train(replace(training, name=f"{training.name}-seed{seed}", seed=seed))
            if not run:
                raise UsageError("`reproduce` runs on one machine.", "Unset TF_CONFIG.")
            evaluation = evaluate(workspace, [run], scoring, track)
            results.setdefault((row.label, column.label), []).append(evaluation.results[0])
            runs.setdefault((row.label, column.label), []).append(run)
    document = {
        "title": experiment.title,
        "notes": experiment.notes,
        "scores": experiment.scores or ["nll" if evaluation.is_regression else "accuracy"],
        **vars(budget),
        "cells": [
            {
                "row": row.label,
                "column": column.label,
                "runs": [each.setup.run for each in results[row.label, column.label]],
                "train_seconds": fmean(
                    run.history().seconds for run in runs[row.label, column.label]
                ),
                "published": row.published.get(column.label),
                **pooled(results[row.label, column.label]),
            }
            for row, column in cells
        ],
        "claims": [each for claim in experiment.claims for each in _judged(claim, results)],
        "results": [result.as_json() for each in results.values() for result in each],
    }
    labelled = [
        replace(first, setup=replace(first.setup, run=row, data=column))
        for (row, column), (first, *_) in results.items()
    ]
    first_column = [
        Run(runs[row.label, experiment.columns[0].label][0].folder, row.label)
        for row in experiment.rows
    ]
    curves = task_curves(workspace, first_column, replace(plans[0][1], approx="both"))
    references = [
        replace(each, setup=replace(each.setup, data=column.label))
        for each in evaluation.references
    ]
    return Reproduction(document, Evaluation(labelled, references), curves)


def _plan(
    workspace: Workspace,
    experiment: Experiment,
    row: Row,
    column: Column,
    budget: Budget,
    track: Tracker,
) -> tuple[TrainOptions, EvalOptions]:
    cell = experiment.cell(row, column)
    assert cell.data
    dataset: Dataset = (
        prepare_features(workspace, cell.data, cell.encoder, PrepareOptions(), track)
        if cell.encoder
        else prepared(workspace, cell.data)
    )
    if column.ood:
        prepared(workspace, column.ood, dataset.input_format.as_images)
    preset = cell.preset or "tuned"
    known = flatten(preset_for(row.method, preset, dataset.input_format.domain))
    overrides = {key: value for key, value in cell.set.items() if key in known} | flatten(row.set)
    if budget.steps:
        overrides.pop("warm_start.steps", None)
        overrides["training.steps"] = budget.steps
    seconds = None if budget.steps else budget.seconds
    training = TrainOptions(
        row.method,
        dataset.name,
        None,
        preset,
        seconds,
        overrides,
        episode_changes(cell),
        resume=True,
    )
    # Named by its settings, so that tables share their common runs.
    name = f"{name_from(f'{row.method}-{dataset.name}')}-{digest(resolve(training, dataset))[:8]}"
    scoring = EvalOptions(
        split=budget.split,
        ood=(column.ood,) if column.ood else (),
        episodes=budget.episodes,
        episode_changes=shots_settings(column.test_shots) if column.test_shots else {},
        approx=cell.approx or ("mc" if entry_for(row.method).samples else "naive"),
        own_data=not column.ood,
    )
    return replace(training, name=name), scoring


def _judged(claim: Claim, results: dict[Cell, list[Result]]) -> Iterator[dict[str, Any]]:
    """In each column, by the lead over each rival. A lead inside its interval is unclear."""
    rows, columns = (list(dict.fromkeys(labels)) for labels in zip(*results, strict=True))
    sign = 1 if claim.score == "accuracy" else -1
    for column in claim.columns or columns:
        leads = {}
        for rival in claim.beats or [row for row in rows if row != claim.row]:
            lead, half_width = _lead(
                results[claim.row, column], results[rival, column], claim.score
            )
            leads[rival] = (sign * lead, half_width)
        clear = [lead for lead, width in leads.values() if width is not None and abs(lead) > width]
        held = len(clear) == len(leads) and min(clear) > 0
        verdict = "held" if held else "failed" if min(clear, default=0) < 0 else "unclear"
        yield {"text": claim.text, "column": column, "verdict": verdict, "leads": leads}


def _lead(ours: list[Result], theirs: list[Result], score: str) -> tuple[float, float | None]:
    """With the wider of its intervals. A calibration error has one only over seeds."""
    scores = difference(ours, theirs)
    widths = [
        w for key in ("ci95", "seeds_ci95") if (w := scores.get(f"{score}_{key}")) is not None
    ]
    return scores.get(score) or 0.0, max(widths, default=None)
