"""Take a run through its method's phases, validating and saving on the way."""

import logging
import math
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, nullcontext
from dataclasses import replace
from statistics import fmean

from mbtool.data.sampler import Stream
from mbtool.data.shards import read_episodes
from mbtool.methods.base.contract import Phase
from mbtool.process.progress import Progress
from mbtool.runs import checkpoints
from mbtool.runs.run import History, Run, Validation
from mbtool.training.budget import pace_of
from mbtool.training.descent import Descent
from mbtool.training.distributed.replicas import LostPeer
from mbtool.training.recent_steps import RecentSteps
from mbtool.training.signals import deferred_stop
from mbtool.training.tensorboard_log import TensorBoardLog

CHECKPOINT_SECONDS = 60
VALIDATION_SEED = 0

log = logging.getLogger(__name__)


class Trainer:
    def __init__(
        self, run: Run, descent: Descent, planning_seconds: float = 0.0, tensorboard: bool = False
    ) -> None:
        """`planning_seconds`, spent on turning --time into steps, counts as training time."""
        self.planning_seconds = planning_seconds
        self.board = TensorBoardLog(run.folder / "tensorboard") if tensorboard else None
        self.run, self.descent, self.settings = run, descent, run.settings
        self.dataset, self.state, self.spans = descent.dataset, descent.state, descent.spans
        self.training = run.settings.recipe.training
        self.weights = checkpoints.weights_of(descent.method)
        self.warm_weights = checkpoints.weights_of(descent.method, descent.phases[0])
        self.history = History()
        if run.latest_checkpoint.exists():
            checkpoints.restore(run.latest_checkpoint, self.state)
            self.history = checkpoints.history_of(run.latest_checkpoint)
            log.info("Resuming at step %d.", self.history.step)
        elif run.warm_start_checkpoint.exists():
            checkpoints.restore(run.warm_start_checkpoint, self.warm_weights)
            self.history = checkpoints.history_of(run.warm_start_checkpoint)
        descent.agree_on_start(self.history.step)
        # Phases differ in pace, so the time left needs an estimate of those still to come.
        later_seconds = {
            span.start: len(span) * pace_of(phase_step, descent).warm
            for phase_step, span in zip(descent.phase_steps, self.spans, strict=True)
            if span.start > self.history.step and not descent.replicas.in_cluster
        }
        self.recent_steps = RecentSteps(self.training.steps, later_seconds)

    def train(self) -> None:
        validation_steps = self._validation_steps()
        recent: dict[str, list[float]] = defaultdict(list)
        saved_at = time.monotonic()
        started_at = saved_at - self.history.seconds - self.planning_seconds
        board = closing(self.board) if self.board else nullcontext()
        with deferred_stop() as stop_signals, board, Progress("Training") as progress:
            for step, phase, metrics in self._descend():
                self.history = replace(
                    self.history, step=step, seconds=time.monotonic() - started_at
                )
                for name, value in metrics.items():
                    recent[name].append(value)
                if self.board:
                    span = next(each for each in self.spans if step - 1 in each)
                    self.board.add_step(step, phase, span.index(step - 1) / len(span), metrics)
                if step == self.spans[0].stop and self.settings.recipe.warm_start_share:
                    self._save_warm_start()
                if step in validation_steps:
                    self._validate(phase, {name: fmean(recent.pop(name)) for name in list(recent)})
                overdue = time.monotonic() - saved_at > CHECKPOINT_SECONDS
                if step in validation_steps or overdue or stop_signals:
                    self._save()
                    saved_at = time.monotonic()
                    if stop_signals:
                        log.info("Saved at step %d. Continue with --resume.", step)
                        break
                self._report(progress, phase, metrics)
        self.run.record(self.history)

    def _descend(self) -> Iterator[tuple[int, Phase, dict[str, float]]]:
        try:
            yield from self.descent.steps_from(self.history.step)
        except LostPeer:
            self._save()  # the failed step changed no weights, so they are safe to save
            raise

    def _validation_steps(self) -> set[int]:
        """Spread the validations evenly over each phase, with one at its last step."""
        count = self.training.validations_per_phase
        return {
            span.stop - part * len(span) // count for span in self.spans for part in range(count)
        }

    def _validate(self, phase: Phase, training: dict[str, float]) -> None:
        stream = Stream("val", self.settings.episodes, VALIDATION_SEED)
        episodes = read_episodes(
            self.dataset, stream, self.settings.inputs, 0, self.training.validation_episodes
        )
        predictions = self.descent.predictor(episodes, VALIDATION_SEED)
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
        if self.board:
            self.board.add_validation(validation)
        if self.history.best is validation:
            checkpoints.save(self.run.best_checkpoint, self.weights, self.history)

    def _save_warm_start(self) -> None:
        """Save the warm start without this run's validations, so that other runs can reuse it."""
        history = History(self.history.step, self.history.seconds - self.planning_seconds)
        checkpoints.save(self.run.warm_start_checkpoint, self.warm_weights, history)

    def _save(self) -> None:
        checkpoints.save(self.run.latest_checkpoint, self.state, self.history)
        self.run.record(self.history)

    def _report(self, progress: Progress, phase: Phase, metrics: dict[str, float]) -> None:
        step, validations = self.history.step, self.history.validations
        self.recent_steps.add(phase.name, metrics.get(next(iter(phase.groups))))
        summary = self.recent_steps.summary(step, validations[-1].summary if validations else None)
        if step < self.training.steps:
            progress.report(summary, step, self.training.steps)
        else:
            log.info("%s: %s", progress.label, summary)
