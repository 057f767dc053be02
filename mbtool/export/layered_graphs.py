"""The head for an encoder's layers, as TensorFlow graphs that use the same noise as `predict`."""

import keras
import tensorflow as tf

from mbtool.episode import Examples
from mbtool.head import answering
from mbtool.methods.taml.layered import LayeredTaml
from mbtool.nets import classes
from mbtool.runs.checkpoints import trained_method
from mbtool.runs.run import Run


class LayeredGraphs:
    def __init__(self, run: Run) -> None:
        method = trained_method(run)
        assert isinstance(method, LayeredTaml)
        self.method, self.variables = method, list(method.variables.by_name.values())

    def posterior(self, inputs: tf.Tensor, labels: tf.Tensor) -> answering.Posterior:
        noise = answering.fixed_noise(
            inputs, classes.membership(labels), self.method.blocks, keras.ops
        )
        return self.method.adapt_for_answers(Examples(inputs, labels), noise)

    def answer(
        self, posterior: answering.Posterior, inputs: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        return answering.answer(posterior, inputs, keras.ops)
