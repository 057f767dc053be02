from collections import defaultdict

import pytest
import tensorflow as tf

from mbtool.runs.run import open_run
from tests.tiny import PLAIN_TASKS, QUICK_TRAINING, mbtool


def test_tensorboard_gets_every_step(workspace):
    inner = ["--set", "inner.steps=1"]
    mbtool("train", "maml", *QUICK_TRAINING, *PLAIN_TASKS, *inner, "--steps", 10, "--tensorboard")
    run, logged = open_run(workspace, "maml-1"), defaultdict(dict)
    for record in tf.data.TFRecordDataset(list(map(str, run.folder.glob("tensorboard/*")))):
        event = tf.compat.v1.Event.FromString(record.numpy())
        for value in event.summary.value:
            logged[value.tag][event.step] = value.simple_value
    assert [*logged["warm-start/loss"], *logged["meta-training/gradient_norm"]] == [*range(1, 11)]
    assert logged["meta-training/learning_rate"][9] == pytest.approx(1e-3 * (2 / 5) / 0.7)
    validations = {each.step: each.nll for each in run.history().validations}
    assert logged["validation/nll"] == pytest.approx(validations)
