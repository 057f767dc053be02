"""OVD and its parts, the sets cut from ImageNet, and episodes of a fixed imbalance."""

import shutil
import zipfile
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from mbtool.data.dataset import open_dataset
from mbtool.data.sampler import Stream, sample_episode
from mbtool.data.sources.imagenet import splits_of
from mbtool.data.store import StoredClass
from mbtool.episode import EpisodeSettings, shots_settings
from tests.tiny import QUICK_TRAINING, mbtool


@pytest.fixture(autouse=True)
def few_shards(monkeypatch):
    monkeypatch.setattr("mbtool.data.prepare.EPISODES_PREPARED", 1)


@pytest.fixture(scope="module")
def imagenet(tmp_path_factory):
    """ImageNet's layout, with three plain images a class. Their grey is their place in it."""
    root = tmp_path_factory.mktemp("imagenet")
    for name in {*splits_of("mini_imagenet"), *splits_of("tiered_imagenet"), "n99999999"}:
        (root / "train" / name).mkdir(parents=True)
        for grey, number in [(50, 9), (100, 10), (150, 200)]:
            Image.new("L", (12, 9), grey).save(root / "train" / name / f"{name}_{number}.JPEG")
    return root


def test_ovd_is_the_union_of_its_parts_in_their_own_splits(sources, empty_workspace, tmp_path):
    shutil.copytree(sources / "omniglot", tmp_path / "omniglot")
    for name in ("flowers102", "dtd"):
        (tmp_path / name).mkdir()
        with zipfile.ZipFile(tmp_path / name / f"{name}_32.zip", "w") as archive:
            for number in range(60):
                with archive.open(f"{name}/{number // 2:03d}/{number}.png", "w") as file:
                    Image.new("RGB", (8, 8), (number, 200, 0)).save(file, "PNG")
    mbtool("prepare", "ovd", "--from", tmp_path)
    mbtool("prepare", "dtd", "--from", tmp_path / "dtd")
    union, part = (open_dataset(empty_workspace, name).store for name in ("ovd", "dtd"))
    splits = {each.name: each.split for each in union.classes}
    assert {name.split("/")[0] for name in splits} == {"omniglot", "flowers102", "dtd"}
    assert all(splits[f"dtd/{each.name}"] == each.split for each in part.classes)
    assert Counter(each.split for each in part.classes) == {"train": 19, "val": 5, "test": 6}
    drawing = union.read(np.array([union.classes[-1].start]))[0]
    assert drawing.shape == (32, 32, 3) and np.median(drawing) < 30


@pytest.mark.slow
def test_both_cuts_of_imagenet_and_their_shared_classes(imagenet, empty_workspace):
    small = ["--from", imagenet, "--size", 8]
    mbtool("prepare", "mini_imagenet", *small)
    mbtool("prepare", "tiered_imagenet", *small, "--shots", 1, "--queries", 1)
    for name, counts in [("mini_imagenet", [64, 16, 20]), ("tiered_imagenet", [351, 97, 160])]:
        info = open_dataset(empty_workspace, name).info
        assert list(info.store.classes.values()) == counts and info.reduced
    mbtool("train", "protonet", *QUICK_TRAINING, "--steps", 1)
    warned = mbtool("eval", "--ood", "mini_imagenet", "--episodes", 2).stderr
    assert "of the 20 classes scored on 'mini_imagenet' are, by name, training classes" in warned


def test_the_published_lists_pick_images_by_their_place(imagenet, empty_workspace, tmp_path):
    (tmp_path / "train").symlink_to(imagenet / "train")
    for split in ("train", "val", "test"):
        names = [name for name, each in splits_of("mini_imagenet").items() if each == split]
        rows = "".join(f"{name}00000002.jpg,{name}\n" for name in names)
        (tmp_path / f"{split}.csv").write_text(f"filename,label\n{rows}")
    mbtool("prepare", "mini_imagenet", "--from", tmp_path, "--size", 4)
    pixels = open_dataset(empty_workspace, "mini_imagenet").store.read(np.arange(100))
    assert np.abs(pixels.astype(int) - 100).max() < 3


def test_a_missing_imagenet_class_is_named(tmp_path):
    (tmp_path / "n01530575").mkdir()
    assert (
        "lacks 607" in mbtool("prepare", "tiered_imagenet", "--from", tmp_path, exit_code=1).stderr
    )
    assert "--from" in mbtool("prepare", "tiered_imagenet", exit_code=1).stderr


@pytest.mark.parametrize("ratio", [1, 5, 15])
def test_a_fixed_imbalance_gives_half_the_classes_one_shot(ratio):
    classes = [StoredClass(str(number), "test", 20 * number, 20) for number in range(12)]
    settings = replace(EpisodeSettings(10, (3, 3), 5), **shots_settings(f"x{ratio}"))
    episodes = (sample_episode(classes, Stream("test", settings, 0), index) for index in range(20))
    sizes = np.array([np.bincount(episode.support_labels) for episode in episodes])
    assert (np.sort(sizes) == [1] * 5 + [ratio] * 5).all()
    assert set(sizes[:, 0]) == {1, ratio} and settings.shots_text == f"x{ratio}"
