"""Scores pooled over runs that differ only in their training seed, and met the same episodes."""

from collections.abc import Sequence

import numpy as np

from mbtool.evaluation.results import Result
from mbtool.metrics.intervals import bootstrap_half_width, mean_interval, welch_half_width
from mbtool.metrics.predictions import Scores

POOLED = ("accuracy", "mse", "nll", "ece", "mce", "calibration_error", "coverage90")
RESAMPLES = 400


def pooled(results: Sequence[Result]) -> Scores:
    """Each score's mean, with `_ci95` over the seeds and `_episodes_ci95` over the episodes."""
    scores: Scores = {}
    for name in (name for name in POOLED if name in results[0].scores):
        values = [result.scores[name] for result in results]
        undefined = None in values
        scores[name], scores[f"{name}_ci95"] = (
            (None, None) if undefined else mean_interval(np.array(values))
        )
    for name, values_by_seed in _per_episode(results).items():
        scores[f"{name}_episodes_ci95"] = mean_interval(values_by_seed.mean(axis=0)).ci95
    return scores


def difference(first: Sequence[Result], second: Sequence[Result]) -> Scores:
    """Subtract the second group's scores from the first's.

    `_ci95` is a paired interval over the episodes. `_seeds_ci95` is Welch's interval over the
    seeds, or a paired one if both groups hold the same runs.
    """
    scores: Scores = {}
    theirs = _per_episode(second)
    same_runs = [each.setup.run for each in first] == [each.setup.run for each in second]
    for name in (name for name in POOLED if name in first[0].scores):
        # None becomes NaN.
        mine, others = (np.array([r.scores[name] for r in each], float) for each in (first, second))
        if not np.isnan(gap := mine.mean() - others.mean()):
            over_seeds = (
                mean_interval(mine - others).ci95 if same_runs else welch_half_width(mine, others)
            )
            scores[name], scores[f"{name}_seeds_ci95"] = float(gap), over_seeds
    for name, ours in _per_episode(first).items():
        scores[f"{name}_ci95"] = mean_interval(ours.mean(axis=0) - theirs[name].mean(axis=0)).ci95
    return scores | _bootstrapped(first, second)


def wider_half_width(scores: Scores, name: str) -> float | None:
    """Return the wider of a difference's intervals over the episodes and over the seeds."""
    widths = (scores.get(f"{name}_{kind}") for kind in ("ci95", "seeds_ci95"))
    return max((width for width in widths if width is not None), default=None)


def _per_episode(results: Sequence[Result]) -> dict[str, np.ndarray]:
    """[seeds, episodes]"""
    each = [result.predictions.per_episode() for result in results]
    return {name: np.array([scores[name] for scores in each]) for name in each[0]}


def _bootstrapped(first: Sequence[Result], second: Sequence[Result]) -> Scores:
    """Paired intervals for the calibration scores, from the same resamples of whole episodes."""
    episodes, bins = first[0].setup.episodes, first[0].setup.bins
    chances = np.full(episodes, 1 / episodes)
    times = np.random.default_rng(0).multinomial(episodes, chances, RESAMPLES)

    def mean_over_seeds(results: Sequence[Result]) -> dict[str, np.ndarray]:
        each = [result.predictions.resampled(times, bins) for result in results]
        return {name: np.mean([scores[name] for scores in each], axis=0) for name in each[0]}

    ours, theirs = mean_over_seeds(first), mean_over_seeds(second)
    return {
        f"{name}_ci95": bootstrap_half_width(ours[name] - theirs[name], episodes) for name in ours
    }
