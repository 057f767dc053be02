"""A run's scalars as TensorBoard's event files. Writing them needs only TensorFlow."""

from collections.abc import Mapping
from pathlib import Path

import tensorflow as tf

from mbtool.methods.base.contract import Phase
from mbtool.runs.run import Validation
from mbtool.training.optimisers import learning_rate

FLUSH_MILLISECONDS = 5000


class TensorBoardLog:
    def __init__(self, folder: Path) -> None:
        self.writer = tf.summary.create_file_writer(str(folder), 1000, FLUSH_MILLISECONDS)

    def add_step(
        self, step: int, phase: Phase, progress: float, metrics: Mapping[str, float]
    ) -> None:
        """`metrics` has the losses, their gradients' norms, and the method's diagnostics."""
        scalars = dict(metrics)
        for name, group in phase.groups.items():
            label = "learning_rate" if name == "loss" else f"{name}_learning_rate"
            scalars[label] = float(learning_rate(group.optimiser, tf.constant(progress)))
        self._add(step, phase.name, scalars)

    def add_validation(self, validation: Validation) -> None:
        scores = {"nll": validation.nll, "accuracy": validation.accuracy}
        self._add(validation.step, "validation", {k: v for k, v in scores.items() if v is not None})
        self.writer.flush()

    def close(self) -> None:
        self.writer.close()

    def _add(self, step: int, section: str, scalars: Mapping[str, float]) -> None:
        summary = tf.compat.v1.Summary()
        for name, value in scalars.items():
            summary.value.add(tag=f"{section}/{name}", simple_value=value)
        with self.writer.as_default():
            tf.summary.experimental.write_raw_pb(summary.SerializeToString(), step)
