"""Learning from a folder's unlabelled images, and telling strangers from them."""

import json

import numpy as np
import pytest

from mbtool.head import answering
from mbtool.inference import load
from tests.inference.arrays import answers, features, fitted, labelled, with_folder
from tests.sources import write_class_folders
from tests.tiny import mbtool


@pytest.mark.parametrize(("counts", "gain"), [((40, 40, 40), 0.02), ((170, 15, 15), 0.05)])
def test_a_folder_raises_accuracy_and_lowers_the_nll(counts, gain):
    model, changes = load("builtin:photos"), []
    for seed in range(4):
        alone = fitted(model, *features(model, (3, 3, 3), seed, gap=0.3))
        inputs, truths = features(model, counts, seed + 10, gap=0.3)
        both = [answers(x, inputs).probabilities for x in (alone, with_folder(alone, inputs))]
        scores = [
            [
                np.mean(each.argmax(axis=1) == truths),
                -np.log(each[range(len(truths)), truths]).mean(),
            ]
            for each in both
        ]
        changes.append(np.diff(scores, axis=0)[0])
    accuracy, nll = np.mean(changes, axis=0)
    assert accuracy > gain and nll < 0


@pytest.fixture
def wrongly_guessed():
    """A head, and a folder whose first image has a wrong pseudo-label."""
    model = load("builtin:photos")
    inputs, guesses = features(model, (20, 20, 20), seed=1)
    guesses[0] = 1
    return model.head.fit(labelled(*features(model, (3, 3, 3)))), inputs, guesses


@pytest.mark.parametrize("degree", [1, 12])
def test_an_image_that_taught_gets_no_help_from_its_own_guess(wrongly_guessed, degree):
    adapted, inputs, guesses = wrongly_guessed
    labels = np.concatenate([adapted.labels, guesses[1:]])
    others = adapted.head.experts(np.concatenate([adapted.features, inputs[1:]]), labels)
    kept = adapted.posterior | {"centre": others.centre, "kernel": others.kernel}
    without = answering.mixed(kept, answering.cosines_of(kept, inputs[:1], np), np)
    within = adapted.second_opinion(inputs, guesses, degree).scores(inputs[:1], np)
    assert within - within.mean() == pytest.approx(without - without.mean(), abs=0.03)


@pytest.mark.parametrize("degree", [1, 12])
def test_an_image_of_the_folder_is_answered_smoothly_as_it_changes(wrongly_guessed, degree):
    adapted, inputs, guesses = wrongly_guessed
    noise = np.random.default_rng(0).normal(0, inputs.std(axis=0), inputs[0].shape)
    versions = np.float32(inputs[0] + np.linspace(0, 0.4, 21)[:, None] * noise)
    scores = adapted.second_opinion(inputs, guesses, degree).scores(versions, np)
    assert np.abs(np.diff(scores, axis=0)).max() < 0.02


def test_a_given_prior_is_not_overruled_by_the_folder():
    model = load("builtin:photos")
    alone = fitted(model, *features(model, (3, 3, 3), gap=0.3))
    inputs, _ = features(model, (170, 15, 15), seed=1, gap=0.3)
    inferred, uniform = (with_folder(alone, inputs, prior=x) for x in ("folder", "uniform"))
    assert inferred.correction.balance.weights[:, 2].argmax() == 0
    assert not uniform.correction.balance.weights[:, 2].any()


def test_images_of_another_kind_are_unknown_and_rule_out_no_class():
    model, rng = load("builtin:photos"), np.random.default_rng(0)
    learned = fitted(model, *features(model, (6, 6, 6)))
    members, _ = features(model, (40, 40, 40), seed=1)
    # Each is as near to a class's mean as a member is, and has as much again that is new.
    strangers = members + np.float32(rng.normal(size=members.shape) / 384**0.5)
    own, other = answers(learned, members), answers(learned, strangers)
    assert (other.unknown > learned.cutoff).all() and other.in_set.all()
    assert np.mean(own.unknown > learned.cutoff) < 0.15
    assert with_folder(learned, strangers).correction is None


def test_a_saved_classifier_keeps_all_that_shaped_its_answers(support, queries, tmp_path):
    folder = write_class_folders(tmp_path / "folder", {"arc": 30, "hook": 3, "zigzag": 3}, first=40)
    plain = ["predict", "builtin:characters", "--support", support, queries, "--json"]
    options = ["--unlabelled", folder, "--coverage", 0.99, "--max-error", 0.3, "--max-miss", 0.4]
    first = json.loads(mbtool(*plain, *options, "--save", "kept").stdout)
    shortfalls = [each for each in first["warnings"] if "cannot back" in each]
    assert json.loads(mbtool("predict", "kept", queries, "--json").stdout) == first | {
        "warnings": shortfalls
    }
    without = json.loads(mbtool(*plain).stdout)["predictions"]
    assert [x["probabilities"] for x in without] != [
        x["probabilities"] for x in first["predictions"]
    ]
    (alone,) = load("kept").adapt().predict([queries / "hook/020.png"])
    assert alone.probabilities == pytest.approx(first["predictions"][2]["probabilities"], abs=1e-6)


def test_examples_picked_at_the_boundary_do_not_count_the_folders_shares_twice():
    model, rows = load("builtin:photos"), np.arange(600)
    inputs, truths = features(model, (510, 90), seed=3, gap=0.2)
    chosen = [0, 1, 598, 599]
    for _ in range(8):
        guesses = answers(fitted(model, inputs[chosen], truths[chosen]), inputs).probabilities
        chosen += [row for row in np.argsort(np.ptp(guesses, 1)) if row not in chosen][:6]

    def shift(origin):
        taught = fitted(model, inputs[chosen], truths[chosen], origin)
        correction = with_folder(taught, inputs[np.delete(rows, chosen)]).correction
        return -np.diff(correction.balance.weights[:, 2])[0]

    own = np.log(np.mean(truths[chosen] == 0) / np.mean(truths[chosen] == 1))
    assert abs(shift("chosen") - own) < 0.3 * abs(shift("given") - own)
