"""From runs to rows of results."""

from collections.abc import Sequence

from mbtool import __version__
from mbtool.evaluation.plan import EvalOptions, Trial, plan_trials
from mbtool.evaluation.stored import Tracker, predictions_for
from mbtool.metrics.calibration import Reliability
from mbtool.metrics.classification import Predictions, paired_difference
from mbtool.metrics.intervals import mean_interval
from mbtool.metrics.results import Evaluation, McMinusNaive, Result
from mbtool.runs.run import Run
from mbtool.workspace import Workspace


def evaluate(
    workspace: Workspace, runs: Sequence[Run], options: EvalOptions, track: Tracker
) -> Evaluation:
    trials = [trial for run in runs for trial in plan_trials(workspace, run, options)]
    evaluation = Evaluation([], [], [])
    sampled: dict[tuple[Run, str], Predictions] = {}
    for trial in trials:
        predictions = predictions_for(trial, track)
        reliability = predictions.reliability(options.bins)
        evaluation.results.append(_result(trial, predictions, reliability))
        evaluation.reliabilities.append(reliability)
        key = (trial.run, trial.dataset.name)
        if trial.samples:
            sampled[key] = predictions
        elif key in sampled:
            accuracy, nll = paired_difference(sampled.pop(key), predictions)
            evaluation.mc_minus_naive.append(
                McMinusNaive(trial.run.name, trial.dataset.name, *accuracy, *nll)
            )
    return evaluation


def _result(trial: Trial, predictions: Predictions, reliability: Reliability) -> Result:
    settings, episode_settings = trial.run.settings, trial.stream.settings
    accuracy = mean_interval(predictions.accuracy_per_episode)
    return Result(
        run=trial.run.name,
        method=settings.method,
        preset=settings.preset,
        train_seed=settings.seed,
        steps=trial.run.history().step,
        data=trial.dataset.name,
        data_fingerprint=trial.dataset.info.store.fingerprint,
        reduced=trial.dataset.info.reduced,
        split=trial.stream.split,
        ood=trial.ood,
        ways=episode_settings.ways,
        shots=episode_settings.shots,
        queries=episode_settings.queries,
        seed=trial.stream.seed,
        episodes=trial.episodes,
        approx=trial.approx,
        samples=trial.samples,
        bins=len(reliability.counts),
        transductive=settings.recipe.network.transductive,
        mbtool_version=__version__,
        accuracy=accuracy.mean,
        accuracy_ci95=accuracy.ci95,
        nll=float(predictions.nll_per_episode.mean()),
        ece=reliability.ece,
        mce=reliability.mce,
    )
