"""ResNet-12 and a user's Keras model. tests/methods checks their gradients."""

import json
import sys

import keras
import numpy as np
import pytest
import tensorflow as tf

from mbtool.errors import UsageError
from mbtool.images.decoding import read_input
from mbtool.inference import load
from mbtool.methods import METHODS
from mbtool.nets.backbones import build_backbone
from mbtool.nets.kernels import for_this_device
from mbtool.nets.weights import Variables
from mbtool.runs.run import open_run
from mbtool.settings.recipe import Network
from tests import own_networks
from tests.tiny import (
    BACKBONES,
    INPUTS,
    mbtool,
    probabilities,
    stored_arrays,
    tiny_episode,
    tiny_method,
)

OWN = "tests.own_networks:residual"
QUICK = [
    *("--steps", 4, "--set", "warm_start.ways=8", "--set", "training.validation_episodes=2"),
    *("--set", "training.shifted_tasks=false", "--set", "warm_start.jitter=0"),
]


def backbone_named(name, **settings):
    network, variables = Network((), "linear", backbone=name, **settings), Variables(0)
    return build_backbone(network, INPUTS, variables, frozen_blocks=0), variables.read()


def test_a_keras_model_gives_what_it_would_with_the_support_sets_moments():
    backbone, weights = backbone_named(OWN)
    support, query = (each.inputs for each in tiny_episode())
    features, moments = backbone.fit(weights, support)
    keras.utils.set_random_seed(0)
    model = own_networks.residual(INPUTS.shape)
    for layer in model._flatten_layers():
        layer.momentum, layer.rate = 0.0, 0.0  # of batch normalisation, and of dropout
    np.testing.assert_allclose(features, model(support, training=True), atol=1e-5)
    np.testing.assert_allclose(backbone(weights | moments, query), model(query), atol=1e-5)


def test_layers_that_are_not_trainable_are_stored_and_never_change():
    name = "tests.own_networks:partly_pretrained"
    method = tiny_method("maml", "paper", {"network.backbone": name})
    (phase,) = method.phases()
    layers = {key.split("/")[1] for key in phase.groups["loss"].variables if key.startswith("net/")}
    assert layers == {"layer2"} and len(method.variables.under("net/")) == 8
    assert sum(key.startswith("net/") for key in method.learner.shapes) == 2


def test_resnet_12_is_the_same_in_keras_and_with_the_cpus_kernels():
    backbone, weights = backbone_named("resnet-12", resnet_widths=(4, 5, 6, 7))
    maps = images = tiny_episode().support.inputs

    def normalised(name, inputs):
        convolved = tf.nn.conv2d(inputs, weights[f"{name}/kernel"], 1, "SAME")
        return keras.layers.BatchNormalization()(convolved, training=True)

    for block in (f"net/block{number}" for number in range(4)):
        path = maps
        for part in ("first", "second"):
            path = tf.nn.leaky_relu(normalised(f"{block}/{part}", path), 0.1)
        total = normalised(f"{block}/third", path) + normalised(f"{block}/shortcut", maps)
        maps = tf.nn.max_pool2d(tf.nn.leaky_relu(total, 0.1), 2, 2, "SAME")
    with for_this_device():
        fast = backbone.fit(weights, images)[0]
    for features in (backbone.fit(weights, images)[0], fast):
        np.testing.assert_allclose(features, tf.reduce_mean(maps, [1, 2]), atol=2e-3)


@pytest.mark.slow
@pytest.mark.parametrize("backbone", BACKBONES)
@pytest.mark.parametrize("name", METHODS)
def test_every_method_answers_each_query_alone_unless_transductive(name, backbone):
    method, (support, query) = tiny_method(name, "paper", BACKBONES[backbone]), tiny_episode()
    few, many = (probabilities(method, support, x)[:2] for x in (query.inputs[:2], query.inputs))
    gap = np.abs(few - many).max()
    assert gap > 1e-4 if METHODS[name].transductive else gap <= 1e-4


def test_a_users_backbone_is_warm_started_frozen_and_exported_only_by_leave(
    workspace, support, queries, tmp_path, monkeypatch
):
    own = ["--set", f"network.backbone={OWN}", "--set", "network.stored_moments=true"]
    mbtool("train", "protonet", "--name", "own", *QUICK, *own)
    run = open_run(workspace, "own")
    warm, last = map(stored_arrays, (run.warm_start_checkpoint, run.best_checkpoint))
    own_weights = [name for name in warm if name.startswith("weights/net/")]
    assert len(own_weights) == 9 and all((warm[x] == last[x]).all() for x in own_weights)
    export = [
        "export",
        "own",
        "--support",
        support,
        "--format",
        "savedmodel",
        "--out",
        tmp_path / "x",
    ]
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "tests.own_networks", None)  # so that importing it would fail
        assert "own" in mbtool("list").stdout
        for command in (["eval"], export, ["prepare", "mnist", "--encoder", "own"]):
            assert "--allow-code" in mbtool(*command, exit_code=2).stderr
    assert json.loads(mbtool("eval", "--episodes", 2, "--allow-code", "--json").stdout)["results"]
    mbtool(*export, "--allow-code")
    model = load("own", allow_code=True)
    (answer,) = model.adapt(support).predict([queries / "arc/020.png"])
    pixels = read_input(queries / "arc/020.png", model.embedder.format)[None]
    exported = tf.saved_model.load(tmp_path / "x")
    found = exported.classify(pixels)["probabilities"][0]
    np.testing.assert_allclose(found, list(answer.probabilities.values()), atol=1e-4)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("resnet", "must be convnet, resnet-12 or"),
        ("no_such_module:build", "cannot be imported"),
        ("tests.own_networks:missing", "has no attribute"),
        ("tests.own_networks:no_model", "returned a tuple"),
        ("tests.own_networks:two_outputs", "no single tensor"),
        ("tests.own_networks:shared_norm", "BatchNormalization layer twice"),
    ],
)
def test_a_bad_backbone_is_refused_by_name(name, cause):
    with pytest.raises(UsageError, match=cause):
        tiny_method("maml", "paper", {"network.backbone": name})
