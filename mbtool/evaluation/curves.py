"""Predictions along x for a few regression tasks, to be drawn."""

from collections.abc import Sequence

import numpy as np

from mbtool.data.sampler import sample_episode
from mbtool.data.sources import sine_line
from mbtool.episode import Episode, Examples
from mbtool.evaluation import exact_bayes
from mbtool.evaluation.plan import EvalOptions, Trial, plan_trials
from mbtool.evaluation.results import TaskCurves
from mbtool.metrics.regression import ValuePredictions
from mbtool.process import runtime
from mbtool.runs.run import Run
from mbtool.workspace import Workspace

FIRST_TASKS, BUNCHED_TASKS, SEARCHED = 2, 3, 100
GRID_POINTS = 200


def task_curves(
    workspace: Workspace, runs: Sequence[Run], options: EvalOptions
) -> list[TaskCurves]:
    """Predict along x for a few of the first run's episodes.

    The list is empty unless every run is a regressor with one input.
    """
    if not all(
        run.settings.inputs.is_regression and run.settings.inputs.channels == 1 for run in runs
    ):
        return []
    runtime.load_tensorflow()
    from mbtool.data.shards import read_episodes
    from mbtool.evaluation.predictor import Predictor, method_to_score

    trials = [plan_trials(workspace, run, options)[0] for run in runs]
    first = trials[0]
    inputs = first.run.settings.inputs
    searched = list(read_episodes(first.dataset, first.stream, inputs, 0, SEARCHED))
    # Tasks whose support points lie close together show how the band widens far from them.
    by_span = sorted(
        range(FIRST_TASKS, SEARCHED), key=lambda at: np.ptp(searched[at].support.inputs)
    )
    numbers = [*range(FIRST_TASKS), *by_span[:BUNCHED_TASKS]]
    episodes = [searched[number] for number in numbers]
    grids = [_grid(first, episode) for episode in episodes]
    along_grid = [
        Episode(episode.support, Examples(grid[:, None], np.zeros_like(grid)))
        for episode, grid in zip(episodes, grids, strict=True)
    ]
    answers = {
        trial.run.name: Predictor(method_to_score(trial.run, trial.inner_steps), trial.samples)(
            along_grid, options.seed
        )
        for trial in trials
    }
    if first.has_exact_answer:
        answers[exact_bayes.NAME] = exact_bayes.exact_predictions(along_grid)
    truths = sine_line.true_functions() if first.has_exact_answer else {}
    return [
        TaskCurves(
            x=grid,
            support=(support.inputs.ravel(), support.targets),
            queries=(query.inputs.ravel(), query.targets),
            truth=truths[_task_name(first, numbers[index])](grid) if truths else None,
            predictions={
                name: (answer.mean[index], answer.deviation[index])
                for name, answer in answers.items()
                if isinstance(answer, ValuePredictions)
            },
        )
        for index, ((support, query), grid) in enumerate(zip(episodes, grids, strict=True))
    ]


def _grid(trial: Trial, episode: Episode) -> np.ndarray:
    seen = np.concatenate([episode.support.inputs, episode.query.inputs])
    low, high = sine_line.X_RANGE if trial.has_exact_answer else (seen.min(), seen.max())
    return np.linspace(low, high, GRID_POINTS, dtype=np.float32)


def _task_name(trial: Trial, index: int) -> str:
    tasks = trial.dataset.store.classes_in(trial.stream.split)
    row = sample_episode(tasks, trial.stream, index).query_indices[0]
    return tasks[int(trial.dataset.store.class_numbers(row, trial.stream.split))].name
