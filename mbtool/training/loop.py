"""Take a run through its method's phases, validating and saving on the way."""

import itertools
import logging
import math
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from statistics import fmean

from mbtool.data.dataset import Dataset
from mbtool.data.sampler import Stream
from mbtool.data.shards import read_episodes
from mbtool.errors import MbtoolError
from mbtool.evaluation.predictor import Predictor
from mbtool.methods.contract import Phase
from mbtool.methods.tracing import seed_for
from mbtool.metrics.progress import Status
from mbtool.runs import checkpoints
from mbtool.runs.run import History, Run, Validation
from mbtool.training.batches import read_batches
from mbtool.training.budget import seconds_per_step
from mbtool.training.signals import deferred_stop
from mbtool.training.step import PhaseStep

CHECKPOINT_SECONDS = 60
MOST_SKIPS_IN_A_ROW = 20
VALIDATION_SEED = 0

log = logging.getLogger(__name__)


class Trainer:
    def __init__(self, run: Run, dataset: Dataset) -> None:
        self.run, self.dataset, self.settings = run, dataset, run.settings
        self.training = run.settings.recipe.training
        method = checkpoints.untrained_method(run.settings)
        phases = method.phases()
        self.phase_steps = [PhaseStep(phase, method.inputs) for phase in phases]
        self.spans = phase_spans(phases, self.training.steps)
        self.predictor = Predictor(method, self.training.validation_samples)
        self.weights = checkpoints.weights_of(method)
        self.warm_weights = checkpoints.weights_of(method, phases[0])
        self.state = dict(self.weights)
        for phase_step in self.phase_steps:
            self.state |= phase_step.state
        self.history = History()
        if run.latest_checkpoint.exists():
            checkpoints.restore(run.latest_checkpoint, self.state)
            self.history = checkpoints.history_of(run.latest_checkpoint)
            log.info("Resuming at step %d.", self.history.step)
        elif run.warm_start_checkpoint.exists():
            checkpoints.restore(run.warm_start_checkpoint, self.warm_weights)
            self.history = checkpoints.history_of(run.warm_start_checkpoint)
        # Phases differ in pace, so the time left needs an estimate of those still to come.
        self.seconds_from_step = {
            span.start: len(span) * seconds_per_step(phase_step, self.settings, dataset)
            for phase_step, span in zip(self.phase_steps, self.spans, strict=True)
            if span.start > self.history.step
        }

    def train(self, observe: Callable[[Status], None]) -> None:
        validation_steps = self._validation_steps()
        recent: dict[str, list[float]] = defaultdict(list)
        saved_at = time.monotonic()
        started_at = saved_at - self.history.seconds
        with deferred_stop() as stop_signals:
            for step, phase, metrics in self._descend():
                self.history = replace(
                    self.history, step=step, seconds=time.monotonic() - started_at
                )
                for name, value in metrics.items():
                    recent[name].append(value)
                if step == self.spans[0].stop and self.settings.recipe.warm_start_share:
                    unvalidated = replace(self.history, validations=[])  # fit for any method
                    checkpoints.save(self.run.warm_start_checkpoint, self.warm_weights, unvalidated)
                if step in validation_steps:
                    self._validate(phase, {name: fmean(recent.pop(name)) for name in list(recent)})
                overdue = time.monotonic() - saved_at > CHECKPOINT_SECONDS
                if step in validation_steps or overdue or stop_signals:
                    self._save()
                    saved_at = time.monotonic()
                    if stop_signals:
                        log.info("Saved at step %d. Go on with --resume.", step)
                        break
                observe(self._status(phase, metrics))
        self.run.record(self.history)

    def _descend(self) -> Iterator[tuple[int, Phase, dict[str, float]]]:
        """Take each remaining step, and yield how many are done."""
        skips_in_a_row = 0
        for phase_step, span in zip(self.phase_steps, self.spans, strict=True):
            remaining = range(max(span.start, self.history.step), span.stop)
            episodes = read_batches(self.dataset, phase_step.phase, self.settings, remaining)
            for step, episode in zip(remaining, episodes, strict=False):
                progress = (step - span.start) / len(span)
                metrics, taken = phase_step.run(
                    episode, seed_for(self.settings.seed, step), progress
                )
                skips_in_a_row = 0 if taken else skips_in_a_row + 1
                if skips_in_a_row >= min(MOST_SKIPS_IN_A_ROW, self.training.steps):
                    raise MbtoolError(
                        f"The loss or its gradient was not finite for {skips_in_a_row} steps in a "
                        f"row, up to step {step + 1}; none of them reached the weights.",
                        "Train again with a lower learning_rate or inner.step_size (see --set).",
                    )
                values = {name: float(value) for name, value in metrics.items()} if taken else {}
                yield step + 1, phase_step.phase, values

    def _validation_steps(self) -> set[int]:
        """Evenly spread over each phase, and always at its end."""
        count = self.training.validations_per_phase
        return {
            span.stop - part * len(span) // count for span in self.spans for part in range(count)
        }

    def _validate(self, phase: Phase, training: dict[str, float]) -> None:
        stream = Stream("val", self.settings.episodes, VALIDATION_SEED)
        episodes = read_episodes(
            self.dataset, stream, self.settings.inputs, 0, self.training.validation_episodes
        )
        predictions = self.predictor(episodes, VALIDATION_SEED)
        scores = {name: float(each.mean()) for name, each in predictions.per_episode().items()}
        validation = Validation(
            self.history.step,
            phase.name,
            self.history.seconds,
            training,
            accuracy=scores.get("accuracy"),
            nll=scores["nll"] if math.isfinite(scores["nll"]) else sys.float_info.max,
        )
        self.history = replace(self.history, validations=[*self.history.validations, validation])
        if self.history.best is validation:
            checkpoints.save(self.run.best_checkpoint, self.weights, self.history)

    def _save(self) -> None:
        checkpoints.save(self.run.latest_checkpoint, self.state, self.history)
        self.run.record(self.history)

    def _status(self, phase: Phase, metrics: dict[str, float]) -> Status:
        step, validations = self.history.step, self.history.validations
        to_come = {start: each for start, each in self.seconds_from_step.items() if start >= step}
        return Status(
            step=step,
            steps=self.training.steps,
            phase=phase.name,
            phase_end=min(to_come, default=self.training.steps),
            seconds_after_phase=sum(to_come.values()),
            loss=metrics.get(next(iter(phase.groups))),
            validation=validations[-1].summary if validations else None,
        )


def phase_spans(phases: Sequence[Phase], steps: int) -> list[range]:
    """The steps of each phase. The last, which makes the method what it is, has at least one."""
    shares_done = itertools.accumulate(phase.share for phase in phases[:-1])
    bounds = [0, *(min(round(share * steps), steps - 1) for share in shares_done), steps]
    return [range(start, stop) for start, stop in itertools.pairwise(bounds)]
