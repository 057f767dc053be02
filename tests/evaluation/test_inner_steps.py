import json

from tests.tiny import PLAIN_TASKS, QUICK_TRAINING, mbtool


def test_eval_takes_other_inner_steps_than_training_did(workspace):
    inner = ["--set", "inner.steps=1", "--set", "inner.step_size=3"]
    mbtool("train", "maml", *QUICK_TRAINING, *PLAIN_TASKS, *inner, "--steps", 2)
    own, one, three = (
        json.loads(mbtool("eval", "--episodes", 2, *steps, "--json").stdout)["results"][0]
        for steps in ([], ["--inner-steps", 1], ["--inner-steps", 3])
    )
    assert own["nll"] == one["nll"] != three["nll"] and three["inner_steps"] == 3
