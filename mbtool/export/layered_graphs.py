"""The head for an encoder's layers as graphs, with the samples that `predict` uses."""

import keras
import tensorflow as tf

from mbtool.episode import Examples
from mbtool.methods.taml.layered import LayeredTaml
from mbtool.nets import classes
from mbtool.nets.layered import head
from mbtool.runs.checkpoints import trained_method
from mbtool.runs.run import Run


class LayeredGraphs:
    def __init__(self, run: Run) -> None:
        method = trained_method(run)
        assert isinstance(method, LayeredTaml)
        self.method, self.variables = method, list(method.variables.by_name.values())

    def posterior(self, inputs: tf.Tensor, labels: tf.Tensor) -> head.Posterior:
        noise = head.fixed_noise(inputs, classes.membership(labels), self.method.blocks, keras.ops)
        return self.method.adapt_for_answers(Examples(inputs, labels), noise)

    def answer(self, posterior: head.Posterior, inputs: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        return head.answer(posterior, inputs, keras.ops)
