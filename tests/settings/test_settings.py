import re
from dataclasses import replace

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mbtool.cli.options import parse_duration
from mbtool.episode import parse_shots
from mbtool.errors import UsageError
from mbtool.methods import METHODS, build_method, ignored_by, preset_for
from mbtool.nets.backbones.wrappers import Wrapper
from mbtool.settings.idle import idle_settings
from mbtool.settings.overrides import flatten, override, parse_assignment, read_config
from mbtool.settings.recipe import Recipe, TamlSettings
from tests.tiny import EPISODES, INPUTS, PROTONET, mbtool

TAML = METHODS["taml"].presets["images"]["tuned"]
RECIPES = [
    recipe
    for entry in METHODS.values()
    for pair in entry.presets.values()
    for recipe in pair.values()
]


@given(st.integers(1, 999), st.integers(0, 999))
def test_shots_round_trip(fewest, more):
    assert parse_shots(f"{fewest}-{fewest + more}") == (fewest, fewest + more)
    assert parse_shots(str(fewest)) == (fewest, fewest)


@pytest.mark.parametrize("text", ["15-1", "0", "0-5", "-3", "1-", "1-2-3", "five", "", "1.5", "²"])
def test_bad_shots_are_refused(text):
    with pytest.raises(UsageError):
        parse_shots(text)


def test_durations():
    assert [parse_duration(text) for text in ("90s", "1.5m", "1h30m")] == [90, 90, 5400]
    for text in ("10", "0m", "ten minutes", "-5m", "5m!"):
        with pytest.raises(UsageError):
            parse_duration(text)


@pytest.mark.parametrize("recipe", RECIPES)
def test_every_preset_is_valid_and_survives_flattening(recipe):
    assert override(recipe, flatten(recipe)) == recipe


def test_assignments_take_toml_values_and_bare_words():
    texts = ["inner.steps=2", "taml.decay_link = clip", "training.optimiser.learning_rate=1e-2"]
    recipe = override(TAML, dict(map(parse_assignment, texts)))
    assert (recipe.inner.steps, recipe.taml.decay_link) == (2, "clip")
    assert recipe.training.optimiser.learning_rate == 0.01
    assert recipe.network == TAML.network


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("inner.stepz=2", "Did you mean 'inner.steps'"),
        ("inner.steps=-1", "inner.steps"),
        ("inner.steps=many", "inner.steps"),
        ("inner.step_size=inf", "finite"),
        ("warm_start.share=1", "warm_start.share"),
        ("network.blocks=[{channels = 8, strides = 2}]", "Did you mean 'stride'"),
        ("inner.steps", "KEY=VALUE"),
    ],
)
def test_bad_settings_are_named(assignment, message):
    with pytest.raises(UsageError, match=message):
        override(TAML, dict([parse_assignment(assignment)]))


@pytest.mark.parametrize(
    ("domain", "changes", "reason"),
    [
        ("photos", {"network.head": "euclidean"}, "calibration_share must be 0"),
        ("photos", {"training.calibration_share": 0.5}, "must leave steps"),
        ("photos", {"warm_start.targets": "prototypes"}, "class_subspace_gain must be 0"),
        ("photos", {"network.rotations": 2}, "rotations must be 1"),
        ("photos", {"network.grid": 2}, "grid must be 1"),
        ("images", {"network.task_temperature": True, "network.transductive": True}, "exclude"),
        ("images", {"network.head": "linear"}, "no inner loop"),
        ("images", {"network.blocks": []}, "share must be 0"),
        ("images", {"network.head": "euclidean", "training.frozen_blocks": 5}, "nothing to learn"),
    ],
)
def test_settings_that_cannot_go_together_are_refused(domain, changes, reason):
    with pytest.raises(UsageError, match=reason):
        override(preset_for("protonet", "tuned", domain), changes)


def test_a_setting_of_another_method_is_refused():
    with pytest.raises(UsageError, match="no setting"):
        override(METHODS["protonet"].presets["images"]["tuned"], {"inner.steps": 1})


@given(st.sampled_from(sorted(flatten(TAML))), st.text(max_size=12))
def test_any_value_is_taken_or_refused_cleanly(key, text):
    try:
        recipe = override(TAML, dict([parse_assignment(f"{key}={text}")]))
    except UsageError:
        return
    assert flatten(recipe)[key] == parse_assignment(f"{key}={text}")[1]


def test_a_config_saved_on_windows_reads_the_same(tmp_path):
    path = tmp_path / "recipe.toml"
    path.write_bytes(b"\xef\xbb\xbf[inner]\r\nsteps = 2\r\n")
    assert read_config(path) == {"inner.steps": 2}


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_recipe_is_read_back_as_it_was_stored(recipe):
    assert msgspec.json.decode(msgspec.json.encode(recipe), type=Recipe) == recipe


def test_a_methods_own_section_is_given_and_read_like_a_shared_one():
    changed = replace(TAML, taml=replace(TAML.taml, kl_weight=0.5))
    assert changed == override(TAML, {"taml.kl_weight": 0.5}) != TAML
    assert Recipe(TAML.training, taml=TamlSettings()).taml == TamlSettings()
    assert TAML.simba is None and replace(TAML, taml=None).taml is None
    with pytest.raises(TypeError, match="no section 'iner'"):
        replace(TAML, iner=TAML.inner)


@pytest.mark.parametrize(
    ("method", "changes", "reason"),
    [
        ("llama", {"llama.damping": 0}, "at `llama.damping`"),
        ("taml", {"taml.kl_weight": -1}, "at `taml.kl_weight`"),
        ("taml", {"taml.count_pace": 1, "taml.count_statistic": False}, "count_pace must be 0"),
        ("taml", {"taml.z_scales_logits": True}, "unless network.zero_head"),
        ("leo", {"network.head": "linear"}, "makes its own head"),
    ],
)
def test_a_methods_own_settings_are_checked(method, changes, reason):
    with pytest.raises(UsageError, match=reason):
        override(preset_for(method, "tuned", "images"), changes)


@pytest.mark.parametrize("method", METHODS)
def test_a_method_ignores_only_settings_that_it_has(method):
    assert set(ignored_by(method)) <= flatten(preset_for(method, "tuned", "images")).keys()


@pytest.mark.parametrize(
    ("preset", "change"),
    [
        ("tuned", {"network.rotations": 4}),
        ("tuned", {"network.views": [28, 32], "network.grid": 1}),
        ("tuned", {"network.class_subspace_gain": 0.5, "warm_start.targets": "vectors"}),
        ("paper", {"network.rotations": 2}),
    ],
)
def test_a_setting_that_needs_others_names_them_and_then_acts(preset, change):
    recipe = preset_for("maml", preset, "images")
    (key, *_), said = change, list(idle_settings(override(recipe, change), recipe, "maml"))
    assert len(said) == 1 and said[0].startswith(f"{key} has no effect unless")
    needed = dict(map(parse_assignment, re.findall(r"\S+=[\w.]*\w", said[0])))
    mended = override(recipe, change | needed)
    assert not list(idle_settings(mended, recipe, "maml"))
    net = build_method("maml", mended, INPUTS, EPISODES, seed=0).learner.net
    assert isinstance(net, Wrapper)


def test_train_warns_of_idle_settings(workspace):
    idle = ["--set", "network.rotations=4", "--set", "training.validation_samples=3"]
    said = mbtool(*PROTONET, "--steps", 1, *idle).stderr
    assert "network.rotations has no effect" in said and "has no effect on protonet" in said
