"""MT-Net (Lee and Choi 2018): gradient steps in a learned subspace, under a learned metric."""

import numpy as np
import tensorflow as tf

from mbtool.episode import Examples
from mbtool.methods.base.adaptive import AdaptiveMethod, as_posterior
from mbtool.methods.base.contract import Posterior
from mbtool.nets.learner import Task
from mbtool.nets.randomness import Randomness
from mbtool.nets.samples import for_each_sample
from mbtool.nets.weights import Weights

TEMPERATURE = 1.0  # of the Gumbel-softmax


class MtNet(AdaptiveMethod):
    """Each layer is T W. A task adapts W alone, in the units that a mask M picks.

    A head that is built class by class has no fixed output units, so its T and M act on its input
    features instead.
    """

    def build(self) -> None:
        super().build()
        axis = 0 if self.learner.class_by_class else -1
        shapes = self.learner.shapes
        self.units = {name: shapes[name][axis] for name in shapes if name.endswith("/kernel")}
        for name, units in self.units.items():
            self.variables.add(f"transformations/{name}/matrix", np.eye(units))
            self.variables.add(f"masks/{name}/logits", np.zeros(units))

    def adapt(self, support: Examples, seed: tf.Tensor, samples: int) -> Posterior:
        """W_k = W_(k-1) - alpha M * grad L(T W_(k-1); D)"""
        weights = self.variables.read()
        task = self.learner.begin(weights, support)
        loss = self.support_loss(weights, task)

        def adapted(masks: Weights) -> Weights:
            kernels = self.descend(
                {name: task.initial[name] for name in masks},
                lambda kernels: loss(self.layers(weights, task, kernels)),
                {
                    n: self.inner.step_size * self.step_size_share(n) * mask
                    for n, mask in masks.items()
                },
            )
            return self.learner.finish(self.layers(weights, task, kernels), task)

        masks = self.masks(weights, Randomness(seed), samples)
        return as_posterior(task, for_each_sample(adapted, masks))

    def layers(self, weights: Weights, task: Task, kernels: Weights) -> Weights:
        """T W, as one kernel."""
        layers = dict(task.initial)
        for name, kernel in kernels.items():
            matrix = weights[f"transformations/{name}/matrix"]
            if self.learner.class_by_class:  # the class means stay as they are
                layers[name] += matrix @ (kernel - layers[name])
            else:
                layers[name] = tf.tensordot(kernel, matrix, 1)
        return layers

    def masks(self, weights: Weights, random: Randomness, samples: int) -> Weights:
        """Relaxed Bernoulli draws along a first axis; with `samples=0`, their probabilities."""
        masks = {}
        for name, units in self.units.items():
            logits = weights[f"masks/{name}/logits"][None]
            if samples:
                uniform = tf.clip_by_value(random.uniform(samples, units), 1e-6, 1 - 1e-6)
                logits = (logits + tf.math.log(uniform / (1 - uniform))) / TEMPERATURE
            mask = tf.sigmoid(logits)
            masks[name] = mask[..., None] if self.learner.class_by_class else mask
        return masks
