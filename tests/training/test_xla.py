"""The path that a GPU takes, here on the CPU."""

import itertools

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from mbtool.episode import EpisodeSettings
from mbtool.training.distributed.replicas import Replicas
from mbtool.training.padding import BUCKETS, bucket_sizes, padded
from mbtool.training.step import PhaseStep
from tests.tiny import EPISODES, SEED, tiny_episode, tiny_method


@given(st.integers(2, 50), st.integers(1, 50), st.integers(0, 50))
def test_a_few_buckets_hold_every_support_set(ways, fewest, extra):
    sizes = bucket_sizes(EpisodeSettings(ways, (fewest, fewest + extra), 1))
    assert len(sizes) <= BUCKETS and sizes[-1] == ways * (fewest + extra)
    assert max(np.diff([ways * fewest, *sizes])) <= ways * extra / BUCKETS + 1


@pytest.mark.slow
def test_compilations_are_bounded_by_the_buckets(monkeypatch):
    monkeypatch.setattr("mbtool.training.padding.BUCKETS", 2)
    method = tiny_method("protonet", "paper")
    step = PhaseStep(method, method.phases()[-1], Replicas(xla=True))
    for shots in itertools.combinations_with_replacement((1, 2, 3, 4), 3):
        assert step.run(tiny_episode(shots), SEED, 0.5)[1]
    assert step.gradient.compiled.experimental_get_tracing_count() == 2


@pytest.mark.parametrize(("kind", "tasks"), [("images", 1), ("photos", 2)])
@pytest.mark.slow
def test_every_phase_compiles_with_its_augmentation_and_tasks(kind, tasks, unoptimised):
    method = tiny_method("protonet", "tuned", {"training.tasks_per_step": tasks}, kind)
    for phase in method.phases():
        episode = tiny_episode(phase.episodes.shots[:1] * 3, phase.episodes.queries)
        if phase.tasks > 1:
            episode = tf.nest.map_structure(lambda each: tf.stack([each, each]), episode)
        assert PhaseStep(method, phase, Replicas(xla=True)).run(episode, SEED, 0.5)[1]


@pytest.mark.slow
def test_tasks_as_one_batch_under_xla_give_the_graphs_mean_gradient(unoptimised):
    method = tiny_method("maml", "paper", {"training.tasks_per_step": 2, "inner.steps": 1})
    tasks = tf.nest.map_structure(
        lambda *each: tf.stack(each), tiny_episode(), tiny_episode(seed=1)
    )

    def gradients(episodes, xla):
        step = PhaseStep(method, method.phases()[-1], Replicas(xla=xla))
        return tf.nest.flatten(
            tf.function(step.mean_over_tasks, autograph=False)(episodes, SEED, 0.5)
        )

    longer = padded(tasks, EPISODES)
    assert longer.support.targets.shape == (2, 8)
    for found, expected in zip(gradients(longer, True), gradients(tasks, False), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-5)
