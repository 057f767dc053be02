"""Bayesian task-adaptive meta-learning ("Learning to Balance")."""

from collections.abc import Iterator

import numpy as np
import tensorflow as tf
import tensorflow_probability as tfp

from mbtool.episode import Episode, Examples
from mbtool.methods.base.adaptive import AdaptiveMethod, as_posterior
from mbtool.methods.base.contract import Losses, Method, Posterior
from mbtool.methods.base.inner_loop import descend
from mbtool.methods.taml.inference_network import Balance, InferenceNetwork, Latents
from mbtool.nets import classes
from mbtool.nets.backbones import Backbone
from mbtool.nets.learner import Task
from mbtool.nets.randomness import Randomness
from mbtool.nets.samples import for_each_sample
from mbtool.nets.weights import Weights
from mbtool.settings.recipe import TamlSettings


class Taml(AdaptiveMethod):
    def build(self) -> None:
        super().build()
        self.settings: TamlSettings = self.recipe.taml
        self.infer = InferenceNetwork(
            self.settings, self.inputs, self.learner.shapes, self.variables
        )
        # The optimiser moves a factor by about its learning rate. Storing the factor divided by the
        # pace therefore makes the step size change that many times as fast.
        first_factor = 1 / self.inner.step_size_pace
        for name, shape in self.learner.tied_shapes.items():
            self.variables.add(f"step_sizes/{name}/factor", np.full(shape, first_factor))

    def adapt_task(self, weights: Weights, task: Task, balance: Balance) -> Weights:
        """Equations 2 and 3.

        theta_0 = theta g(z)
        theta_k = theta_(k-1) - f(gamma)^(k-1) alpha sum_c g(omega_c) grad L(theta_(k-1); D_c)
        """
        labels, class_weights = task.support.targets, balance.class_weights
        if self.settings.class_loss == "mean":
            class_weights /= classes.class_sizes(labels)
        if self.settings.class_weight_link == "shares":
            class_weights /= tf.reduce_sum(class_weights * classes.class_sizes(labels))

        def support_loss(adapted: Weights) -> tf.Tensor:
            losses = self.learner.support_losses(weights | adapted, task, self.likelihood.nll)
            class_losses = classes.class_sums(losses[:, None], labels)
            return tf.reduce_sum(class_weights * class_losses[:, 0])

        factors = {
            n: self.step_size_share(n) * weights[f"step_sizes/{n}/factor"] for n in task.initial
        }

        def schedule() -> Iterator[Weights]:
            rate = self.inner.step_size * self.inner.step_size_pace
            for _ in range(self.inner.steps):
                yield {name: rate * factor for name, factor in factors.items()}
                rate *= balance.step_decay  # not a power, whose gradient at 0^0 is undefined

        start = {
            name: each * balance.init_scales.get(name, 1) for name, each in task.initial.items()
        }
        adapted = descend(start, support_loss, schedule(), self.inner.clip or None)
        # A head that starts at zero has nothing for z to scale, so it is scaled after adapting.
        if self.settings.z_scales_logits:
            for name in ("head/kernel", "head/bias"):
                adapted[name] *= balance.init_scales["head/kernel"]
        return adapted

    def adapt(self, support: Examples, seed: tf.Tensor, samples: int) -> Posterior:
        weights, task, beliefs = self.read_task(support)
        if self.settings.deterministic:
            samples = 0
        return self.posterior(weights, task, draw(beliefs, seed, samples))

    def read_task(self, support: Examples) -> tuple[Weights, Task, Latents]:
        """The shared weights, the task, and the inference network's beliefs q(phi | D)."""
        weights = self.variables.read()
        task = self.learner.begin(weights, support)
        inputs = support.inputs
        if not self.infer.reads_pixels:
            inputs = self.learner.directions(weights, task)
        return weights, task, self.infer(weights, inputs, support.targets)

    def net_and_head(self) -> tuple[Backbone, Method] | None:
        return None if self.infer.reads_pixels else super().net_and_head()

    def posterior(self, weights: Weights, task: Task, draws: Latents) -> Posterior:
        """One adapted learner for each draw of phi."""

        def adapted(latents: Latents) -> Weights:
            return self.learner.finish(
                self.adapt_task(weights, task, self.infer.link(latents)), task
            )

        return as_posterior(task, for_each_sample(adapted, draws))

    def episode_loss(self, episode: Episode, seed: tf.Tensor, progress: tf.Tensor) -> Losses:
        """Equation 7 with S = 1: the queries' mean NLL, plus KL[q || N(0, 1)] over their number."""
        weights, task, beliefs = self.read_task(episode.support)
        sampled = () if self.settings.deterministic else self.settings.variables
        draws = draw(beliefs, seed, samples=1 if sampled else 0)
        nll = self.query_nll(self.posterior(weights, task, draws), episode.query)
        prior, kl = tfp.distributions.Normal(tf.zeros_like(nll), 1), tf.zeros_like(nll)
        for name in sampled:
            kl += tf.reduce_sum(getattr(beliefs, name).kl_divergence(prior))
        queries = tf.cast(tf.size(episode.query.targets), nll.dtype)
        return Losses(
            {"loss": nll + self.settings.kl_weight * kl / queries}, {"nll": nll, "kl": kl}
        )


def draw(beliefs: Latents, seed: tf.Tensor, samples: int) -> Latents:
    """Reparameterised samples along a new first axis; with `samples=0`, the means."""
    if not samples:
        return Latents(*(belief.mean()[None] for belief in beliefs))
    random = Randomness(seed)
    return Latents(
        *(each.loc + each.scale * random.normal(samples, tf.size(each.loc)) for each in beliefs)
    )
