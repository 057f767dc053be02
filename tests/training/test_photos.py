"""The parts of the recipe for photographs."""

import json

import h5py
import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

from mbtool.data.dataset import open_dataset
from mbtool.data.prepare import PrepareOptions, prepare
from mbtool.data.sampler import Stream
from mbtool.data.shards import read_episodes
from mbtool.data.sources.source import Source, split_at_random
from mbtool.episode import EpisodeSettings
from mbtool.methods.base.distortions import crop_and_tint
from mbtool.nets.randomness import Randomness
from mbtool.runs.run import open_run
from mbtool.training.optimisers import orthogonalised
from tests.tiny import SEED, mbtool, tiny_method

EPISODES = EpisodeSettings(ways=3, shots=(1, 2), queries=2)


@pytest.fixture
def colours(empty_workspace):
    """Each class has a colour of its own, and its number in its first pixel."""

    def images(_scratch, _folder):
        rng = np.random.default_rng(0)
        for label, colour in enumerate(rng.integers(0, 200, (30, 3))):
            for pixels in colour + rng.integers(0, 55, (4, 64, 64, 3)):
                pixels[0, 0] = label
                yield f"{label:02d}", Image.fromarray(np.uint8(pixels))

    source = Source("colours", 64, 3, EPISODES, split_at_random, images)
    prepare(empty_workspace, source, PrepareOptions())
    return open_dataset(empty_workspace, "colours")


def test_global_labels_number_the_classes_of_the_split(colours):
    numbers = np.array([int(stored.name) for stored in colours.store.classes_in("train")])
    stream = Stream("train", EPISODES, seed=0)
    for episode in read_episodes(colours, stream, colours.input_format, 0, 5, global_labels=True):
        for images, labels in episode:
            np.testing.assert_allclose(255 * images[:, 0, 0, 0], numbers[labels], atol=1e-4)


def test_the_three_phases_train_and_the_last_moves_only_the_temperature(colours, empty_workspace):
    small = ["network.blocks=[{channels = 8, stride = 4}]", "training.validation_episodes=3"]
    small += [
        "warm_start.share=0.6",
        "warm_start.crop=16",
        "network.views=[16, 24]",
        "training.calibration_share=0.2",
    ]
    flags = [part for each in small for part in ("--set", each)]
    mbtool("train", "protonet", "--data", "colours", "--name", "run", "--steps", 100, *flags)
    run = open_run(empty_workspace, "run")
    phases = [each.phase for each in run.history().validations]
    assert list(dict.fromkeys(phases)) == ["warm-start", "meta-training", "calibration"]
    with h5py.File(run.warm_start_checkpoint) as warm, h5py.File(run.latest_checkpoint) as last:
        for name in ("net/block0/kernel", "moments/net/block0/mean"):
            np.testing.assert_array_equal(warm["weights"][name], last["weights"][name])
    assert (
        json.loads(mbtool("eval", "--episodes", 9, "--json").stdout)["results"][0]["accuracy"] > 0.9
    )
    calibration = tiny_method("simba", "tuned", kind="photos").phases()[-1]
    assert (calibration.split, list(calibration.groups["loss"].variables)) == (
        "val",
        ["head/log_sharpness"],
    )


def test_crops_stay_inside_the_image_and_half_are_mirrored():
    ramp = tf.broadcast_to(tf.linspace(1.0, 2.0, 20)[:, None], [400, 20, 20, 3])
    crops = crop_and_tint(ramp, size=8, strength=0, random=Randomness(SEED)).numpy()
    spans = crops[:, 0, -1, 0] - crops[:, 0, 0, 0]
    assert crops.min() >= 1 - 1e-6 and crops.max() <= 2 and 0.35 < np.abs(spans).min() < 0.55
    assert np.mean(spans < 0) == pytest.approx(0.5, abs=0.08)


def test_orthogonalising_keeps_the_singular_vectors_and_evens_their_values():
    matrix = np.random.default_rng(0).normal(size=(40, 6)) * np.geomspace(1, 0.02, 6)
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    values = left.T @ orthogonalised(tf.constant(matrix)).numpy() @ right.T
    np.testing.assert_allclose(values, np.diag(np.diag(values)), atol=1e-9)
    np.testing.assert_allclose(np.diag(values), 1, atol=0.35)
