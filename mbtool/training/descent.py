"""A method's phases as one sequence of steps: what every process of a run goes through."""

import copy
import itertools
from collections.abc import Iterator, Sequence

import keras

from mbtool.data.dataset import Dataset
from mbtool.errors import MbtoolError
from mbtool.evaluation.predictor import Predictor
from mbtool.methods import METHODS
from mbtool.methods.base.contract import Phase
from mbtool.methods.base.tracing import seed_for
from mbtool.runs import checkpoints
from mbtool.runs.run import RunSettings
from mbtool.settings.recipe import steps_by
from mbtool.training.batches import read_batches
from mbtool.training.distributed.replicas import Replicas
from mbtool.training.step import PhaseStep

MOST_SKIPS_IN_A_ROW = 20


class Descent:
    def __init__(self, settings: RunSettings, dataset: Dataset, replicas: Replicas) -> None:
        self.settings, self.dataset, self.replicas = settings, dataset, replicas
        self.method = checkpoints.untrained_method(settings)
        self.phases = self.method.phases()
        self.phase_steps = [PhaseStep(self.method, phase, replicas) for phase in self.phases]
        self.spans = phase_spans(self.phases, settings.recipe.training.steps)
        self.predictor = Predictor(self.method, settings.recipe.training.validation_samples)
        self.state = checkpoints.weights_of(self.method)
        for phase_step in self.phase_steps:
            self.state |= phase_step.state

    def with_settings(self, settings: RunSettings) -> "Descent":
        """Copy this for settings that differ only in their number of steps.

        Tracing is slow, so the copy keeps the traced graphs where it can.
        """
        simba = settings.recipe.simba
        if settings.method not in METHODS or (simba and simba.clipped_tasks):
            # These methods' losses may depend on the number of steps, so they are traced again.
            return Descent(settings, self.dataset, self.replicas)
        changed, phases = copy.copy(self), checkpoints.untrained_method(settings).phases()
        changed.settings = settings
        changed.spans = phase_spans(phases, settings.recipe.training.steps)
        return changed

    def agree_on_start(self, chiefs_step: int | None) -> int:
        """Give every worker the chief's step and state. Only the chief passes a step."""
        step = keras.Variable(chiefs_step or 0, dtype="int64", trainable=False)
        self.replicas.copy_from_chief([step, *self.state.values()], chiefs_step is not None)
        return int(step.numpy())

    def steps_from(self, first: int) -> Iterator[tuple[int, Phase, dict[str, float]]]:
        """Take each remaining step, and yield the number done, the phase and the metrics."""
        settings, skips_in_a_row = self.settings, 0
        for phase_step, span in zip(self.phase_steps, self.spans, strict=True):
            remaining = range(max(span.start, first), span.stop)
            episodes = read_batches(self.dataset, phase_step.phase, settings, remaining)
            for step, episode in zip(remaining, episodes, strict=False):
                progress = (step - span.start) / len(span)
                metrics, taken = phase_step.run(episode, seed_for(settings.seed, step), progress)
                skips_in_a_row = 0 if taken else skips_in_a_row + 1
                if skips_in_a_row >= min(MOST_SKIPS_IN_A_ROW, settings.recipe.training.steps):
                    raise MbtoolError(
                        f"The loss or its gradient was not finite for {skips_in_a_row} steps in a "
                        f"row, up to step {step + 1}; none of them reached the weights.",
                        "Train again with a lower learning_rate or inner.step_size (see --set).",
                    )
                values = {name: float(value) for name, value in metrics.items()} if taken else {}
                yield step + 1, phase_step.phase, values

    def follow_chief(self) -> None:
        for _ in self.steps_from(self.agree_on_start(None)):
            pass


def phase_spans(phases: Sequence[Phase], steps: int) -> list[range]:
    """The steps of each phase."""
    shares_done = itertools.accumulate(phase.share for phase in phases[:-1])
    bounds = [0, *(steps_by(share, steps) for share in shares_done), steps]
    return [range(start, stop) for start, stop in itertools.pairwise(bounds)]
