"""Fitting the head to a support set, in the same way for training, `eval` and a user's images."""

from types import ModuleType
from typing import NamedTuple

from mbtool.episode import Array
from mbtool.head import answering
from mbtool.head.answering import Posterior
from mbtool.head.experts import Experts, as_blocks
from mbtool.head.posterior import Beliefs, Inference, Noise, Weights


class Task(NamedTuple):
    features: Array  # [examples, blocks x width]
    members: Array  # [examples, ways], one-hot
    trusted: Array  # [examples]: 0 where a label is only a guess, and otherwise 1


class Fit(NamedTuple):
    posterior: Posterior
    of_distinct: Posterior  # as if the distinct examples were the only ones
    inference: Inference
    beliefs: Beliefs
    left_out: Array | None = None  # [distinct examples, ways]: their probabilities


class Prior(NamedTuple):
    """All that a run contributes to the head: its meta-learned weights, and its settings."""

    weights: Weights
    width: int  # of a block
    shrinkage: float
    adapt_z: bool

    def experts(self, features: Array, members: Array, ops: ModuleType) -> Experts:
        return Experts(as_blocks(features, self.width, ops), members, self.shrinkage, ops)


def infer(prior: Prior, support: Task, distinct: Task, noise: Noise, ops: ModuleType) -> Fit:
    """Fit the experts to every example, but infer the beliefs from the distinct ones only.

    Near-duplicates would otherwise give the same evidence several times.
    """
    judges = prior.experts(distinct.features, distinct.members, ops)
    inference = Inference(
        prior.weights, judges.leave_one_out(), judges.members, distinct.trusted, ops
    )
    beliefs = inference.beliefs(prior.adapt_z)
    posterior = of_distinct = answering.posterior_of(judges, beliefs, noise, ops)
    if support is not distinct:
        experts = prior.experts(support.features, support.members, ops)
        posterior = answering.posterior_of(experts, beliefs, noise, ops)
    return Fit(posterior, of_distinct, inference, beliefs)


def fit(prior: Prior, support: Task, distinct: Task, noise: Noise, ops: ModuleType) -> Fit:
    """Infer the posterior, and make it as sharp as its left-out answers bear out."""
    posterior, of_distinct, inference, beliefs, _ = infer(prior, support, distinct, noise, ops)
    plain = answering.probabilities_from(posterior, inference.unaided_scores(beliefs.z), ops)
    sharpness = answering.sharpness_for(plain, inference.judged, ops)
    posterior, of_distinct = (each | {"sharpness": sharpness} for each in (posterior, of_distinct))
    return Fit(
        posterior, of_distinct, inference, beliefs, answering.sharpened(plain, sharpness, ops)
    )
