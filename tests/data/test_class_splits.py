"""Published splits, as folders or as lists; and several data sets as one."""

import shutil
from pathlib import Path

import pytest

from mbtool.data.dataset import open_dataset
from mbtool.data.sampler import Stream, sample_episode
from mbtool.encoders.stand_in import write_tiny_dino
from mbtool.episode import EpisodeSettings
from tests.sources import write_class_folders
from tests.tiny import mbtool

SPLITS = {"a 1": "train", "b": "train", "c": "val", "d": "val", "é": "test", "f": "test"}


@pytest.fixture
def birds(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_class_folders(Path("birds"), dict.fromkeys(SPLITS, 4))


def splits_of(workspace, name):
    return {each.name: each.split for each in open_dataset(workspace, name).store.classes}


def write_lists(**texts):
    shutil.rmtree("lists", ignore_errors=True)
    Path("lists").mkdir()
    for name, text in texts.items():
        Path("lists", name.replace("_", ".")).write_text(text, encoding="utf-8")


def test_folders_of_disjoint_classes_are_the_split(birds, empty_workspace):
    for name, split in SPLITS.items():
        (birds / split).mkdir(exist_ok=True)
        (birds / name).rename(birds / split / name)
    mbtool("prepare", shutil.make_archive("packed", "zip", ".", "birds"))
    mbtool("prepare", birds, "--encoder", write_tiny_dino(Path("dino")), "--size", 28)
    assert (
        splits_of(empty_workspace, "packed") == splits_of(empty_workspace, "birds-dino") == SPLITS
    )
    shutil.copytree(birds / "train/b", birds / "test/b")
    assert "both the test and the train split: b" in mbtool("prepare", birds, exit_code=2).stderr
    shutil.rmtree(birds / "test")
    assert "none named test" in mbtool("prepare", birds, exit_code=2).stderr


def test_three_lists_are_the_split(birds, empty_workspace):
    good = {
        "base_txt": "\ufeffa 1 \r\n\r\nb\r\n",
        "val_csv": "filename,label\n1.png,c\n2.png,c\n3.png,d\n",
        "novel_txt": "e\u0301\nf",
    }
    prepare = ["prepare", birds, "--splits", "lists"]
    for changes, exit_code, cause in [
        ({"test_txt": "f"}, 2, "novel.txt and test.txt"),
        ({"novel_txt": "\n"}, 2, "lists no class"),
        ({"novel_txt": "b\nf"}, 2, "in both"),
        ({"novel_txt": "f\nheron"}, 1, "no images in the data: heron"),
    ]:
        write_lists(**good | changes)
        assert cause in mbtool(*prepare, exit_code=exit_code).stderr
    write_lists(**good)
    mbtool(*prepare)
    assert splits_of(empty_workspace, "birds") == SPLITS
    assert "already prepared" in mbtool(*prepare).stderr
    write_lists(**good | {"base_txt": "b"})
    assert "another split" in mbtool(*prepare, exit_code=1).stderr
    assert "in no list, and are left out: a 1" in mbtool(*prepare, "--force").stderr


def test_each_task_of_joined_data_sets_is_from_one_of_them(birds, empty_workspace):
    for number, name in enumerate(("fish", "ants"), 1):
        write_class_folders(Path(name), dict.fromkeys("abc", 4), first=10 * number)
    mbtool("prepare", birds, "fish", "--val", "ants", "--name", "zoo")
    store = open_dataset(empty_workspace, "zoo").store
    assert {each.domain for each in store.classes_in("val")} == {"ants"}
    classes, seen = store.classes_in("train"), set()
    for index in range(60):
        stream = Stream("train", EpisodeSettings(10, (1, 2), 1), 0, any_ways=True)
        rows = sample_episode(classes, stream, index).query_indices
        (domain,) = {classes[number].domain for number in store.class_numbers(rows, "train")}
        seen.add((domain, len(rows)))
    assert seen == {("fish", 2), ("fish", 3), *(("birds", ways) for ways in range(2, 7))}
