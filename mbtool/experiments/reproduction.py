"""Train and score every cell of an experiment, skipping what is done."""

import logging
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Any

from mbtool.data.dataset import Dataset, open_dataset
from mbtool.data.prepare import PrepareOptions, prepared
from mbtool.encoders.features import prepare_features
from mbtool.errors import UsageError
from mbtool.evaluation.curves import task_curves
from mbtool.evaluation.evaluate import evaluate
from mbtool.evaluation.plan import EvalOptions, plan_trials
from mbtool.evaluation.pooling import pooled
from mbtool.evaluation.results import Evaluation, TaskCurves
from mbtool.evaluation.stored import is_stored
from mbtool.experiments.claims import verdicts
from mbtool.experiments.definitions import Cell, Column, Experiment, Row, Setting, episode_changes
from mbtool.experiments.grid import best_of, expanded
from mbtool.io.files import digest
from mbtool.methods import entry_for, preset_for
from mbtool.runs.run import RUN_FILE, Run
from mbtool.settings.overrides import flatten
from mbtool.training.distributed.cluster import configured_cluster
from mbtool.training.launch import TrainOptions, resolve
from mbtool.training.resuming import latest_run_with
from mbtool.workspace import Workspace, name_from

# Trains a run, and stores its predictions.
Work = Callable[[Workspace, TrainOptions, EvalOptions], None]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Budget:
    seconds: float | None
    steps: int | None  # if set, it replaces the time and any fixed length of the warm start
    seeds: int
    episodes: int
    split: str


@dataclass(frozen=True)
class Reproduction:
    document: dict[str, Any]  # as it is stored, and printed by --json
    evaluation: Evaluation  # of the first seed, with the rows' labels as names
    curves: list[TaskCurves]


def reproduce(
    workspace: Workspace, experiment: Experiment, budget: Budget, work: Work
) -> Reproduction:
    if configured_cluster():
        raise UsageError("`reproduce` runs on one machine.", "Unset TF_CONFIG.")
    experiment.check_names()
    if "training.steps" in flatten(experiment.grid):
        raise UsageError("The budget sets training.steps.", "Take it out of the grid.")
    experiment, choices = expanded(experiment) if experiment.grid else (experiment, {})
    # All data and settings are checked first, so that a mistake is found before hours of training.
    plans = {
        (row.label, column.label): _plan(workspace, experiment, row, column, budget)
        for column in experiment.columns
        for row in experiment.rows
    }
    evaluations: dict[Cell, list[Evaluation]] = defaultdict(list)
    runs: dict[Cell, list[Run]] = defaultdict(list)
    for seed in range(budget.seeds):
        for cell, (training, scoring) in plans.items():
            named = _named(workspace, replace(training, seed=seed))
            run = _completed(workspace, named, scoring, work)
            runs[cell].append(run)
            evaluations[cell].append(evaluate(workspace, [run], scoring))
    first_column = [cell for cell in plans if cell[1] == experiment.columns[0].label]
    by_row_label = [Run(runs[cell][0].folder, cell[0]) for cell in first_column]
    _, scoring = plans[first_column[0]]
    document = _document(experiment, budget, runs, evaluations)
    return Reproduction(
        document | ({"best": list(best_of(document, choices))} if choices else {}),
        _relabelled({cell: first for cell, (first, *_) in evaluations.items()}),
        task_curves(workspace, by_row_label, replace(scoring, approx="both")),
    )


def _completed(
    workspace: Workspace, training: TrainOptions, scoring: EvalOptions, work: Work
) -> Run:
    assert training.name
    folder = workspace.run_folder(training.name)
    run = Run(folder) if (folder / RUN_FILE).exists() else None
    if run and run.finished and all(map(is_stored, plan_trials(workspace, run, scoring))):
        log.info("'%s' has already finished.", run.name)
        return run
    work(workspace, training, scoring)
    return Run(folder)


def _document(
    experiment: Experiment,
    budget: Budget,
    runs: dict[Cell, list[Run]],
    evaluations: dict[Cell, list[Evaluation]],
) -> dict[str, Any]:
    results = {cell: [e.results[0] for e in each] for cell, each in evaluations.items()}
    published = {row.label: row.published for row in experiment.rows}
    warm_starts = [first.settings.recipe.warm_start for first, *_ in runs.values()]
    fixed_steps = {each.steps if each else 0 for each in warm_starts}
    is_regression = next(iter(evaluations.values()))[0].is_regression
    return {
        "title": experiment.title,
        "notes": experiment.notes,
        "scores": experiment.scores or ["nll" if is_regression else "accuracy"],
        **vars(budget),
        "published_steps": experiment.published_steps,
        "warm_start_steps": fixed_steps.pop() if len(fixed_steps) == 1 else 0,
        "frozen_network": any(
            first.settings.recipe.frozen_blocks and first.settings.preset != "paper"
            for first, *_ in runs.values()
        ),
        "cells": [
            {
                "row": row,
                "column": column,
                "runs": [run.name for run in its_runs],
                "train_seconds": fmean(run.history().seconds for run in its_runs),
                "train_steps": fmean(run.settings.recipe.training.steps for run in its_runs),
                "published": published[row].get(column) if _is_paper(its_runs[0]) else None,
                **pooled(results[row, column]),
            }
            for (row, column), its_runs in runs.items()
        ],
        "claims": [each for claim in experiment.claims for each in verdicts(claim, results)],
        "results": [result.as_json() for each in results.values() for result in each],
    }


def _is_paper(run: Run) -> bool:
    return run.settings.preset == "paper"


def _relabelled(evaluations: dict[Cell, Evaluation]) -> Evaluation:
    """Merge the cells into one evaluation, with row labels for runs and column labels for data."""
    results, references = [], {}
    for (row, column), evaluation in evaluations.items():
        first = evaluation.results[0]
        results.append(replace(first, setup=replace(first.setup, run=row, data=column)))
        for each in evaluation.references:
            references[column] = replace(each, setup=replace(each.setup, data=column))
    return Evaluation(results, list(references.values()))


def _training_data(workspace: Workspace, cell: Setting) -> Dataset:
    assert cell.data
    if not cell.encoder:
        return prepared(workspace, cell.data)
    options = PrepareOptions()
    # The size goes into the name, so that several sizes can be compared.
    if size := cell.encoder_size:
        name = f"{Path(cell.data).name}-{Path(cell.encoder).name}-{size}px"
        options = PrepareOptions(name_from(name), size=size)
    return prepare_features(workspace, cell.data, cell.encoder, options)


def _plan(
    workspace: Workspace,
    experiment: Experiment,
    row: Row,
    column: Column,
    budget: Budget,
) -> tuple[TrainOptions, EvalOptions]:
    cell = experiment.cell(row, column)
    dataset = _training_data(workspace, cell)
    if column.ood:
        other = prepared(workspace, column.ood, dataset.input_format.as_images)
        if experiment.grid and not (other.has_split("val") or other.info.uneven):
            raise UsageError(
                f"A grid chooses on validation data, and '{other.name}' has only test classes.",
                "Take that column out, and score the best run on it afterwards.",
            )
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
    if resolve(training, dataset).recipe.runs_users_code and not workspace.allow_code:
        raise UsageError(
            f"The row '{row.label}' would import and run the code that its backbone names.",
            "If you trust that code, add --allow-code.",
        )
    scoring = EvalOptions(
        split=budget.split,
        ood=(column.ood,) if column.ood else (),
        episodes=budget.episodes,
        episode_changes=column.test_changes,
        approx=cell.approx or ("mc" if entry_for(row.method).samples else "naive"),
        own_data=not column.ood,
    )
    return training, scoring


def _named(workspace: Workspace, training: TrainOptions) -> TrainOptions:
    """Name the run after its settings, so that tables share the runs that they have in common."""
    assert training.data
    settings = resolve(training, open_dataset(workspace, training.data))
    prefix = f"{name_from(f'{training.method}-{training.data}')}-"
    # Look for a matching run first, since an older release gave the same settings another digest.
    if run := latest_run_with(workspace, settings, prefix=prefix):
        return replace(training, name=run.name)
    key = digest(replace(settings, seed=0))[:8]
    return replace(training, name=f"{prefix}{key}-seed{training.seed}")
