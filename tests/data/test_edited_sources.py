"""`prepare` notices an edit that keeps a file's name, size and time."""

import os
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from mbtool.data.dataset import open_dataset
from mbtool.data.sources.imagenet import splits_of
from mbtool.io.files import write_json
from tests.sources import write_class_folders
from tests.tiny import mbtool


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("mbtool.data.prepare._write_default_shards", lambda *_: None)


def paint(path, seed):
    """Every such file has the same size and time."""
    (path := Path(path)).parent.mkdir(parents=True, exist_ok=True)
    pixels = np.random.default_rng(seed).integers(256, size=(8, 8, 3), dtype=np.uint8)
    Image.fromarray(pixels).save(path, "PNG", compress_level=0)
    os.utime(path, (1e9, 1e9))


def split_folders():
    for seed, place in enumerate(["train/apple", "val/otter", "test/fox"]):
        paint(f"copy/{place}/a.png", seed)
    return ["cifar_fs", "--from", "copy"], lambda: paint("copy/val/otter/a.png", 99)


def imagenet():
    for name in splits_of("mini_imagenet"):
        paint(path := f"copy/{name}/a.png", 0)
    return ["mini_imagenet", "--from", "copy", "--size", 8], lambda: paint(path, 99)


def class_folders():
    for seed in range(4):
        paint(f"own/{'ab'[seed % 2]}/{seed}.png", seed)
    return ["own"], lambda: paint("own/a/0.png", 99)


def archive():
    _, edit = class_folders()
    shutil.make_archive("packed", "tar", "own")
    return ["packed.tar"], lambda: (edit(), shutil.make_archive("packed", "tar", "own"))


def image_of_boxes():
    _, edit = class_folders()
    rows = [f"{path},{path.parent.name},0,0,6,6\n" for path in Path("own").glob("*/*")]
    Path("boxes.csv").write_text("".join(["path,label,xmin,ymin,xmax,ymax\n", *rows]))
    return ["boxes.csv"], edit


def boxes():
    arguments, table = image_of_boxes()[0], Path("boxes.csv")
    return arguments, lambda: table.write_text(table.read_text().replace("6,6", "5,5", 1))


def task_table():
    rows = [f"{task},{x},{task * x}\n" for task in range(7) for x in range(8)]
    (table := Path("tasks.csv")).write_text("".join(["task,x,y\n", *rows]))
    return [table], lambda: table.write_text(table.read_text().replace("6,7,42", "6,7,43"))


@pytest.mark.parametrize(
    "source", [split_folders, imagenet, class_folders, archive, image_of_boxes, boxes, task_table]
)
def test_an_edit_is_noticed(source, empty_workspace):
    arguments, edit = source()
    command = ["prepare", *arguments, "--name", "kept"]
    mbtool(*command)
    before = open_dataset(empty_workspace, "kept").info
    assert "already prepared" in mbtool(*command).stderr
    edit()
    assert "from other data" in mbtool(*command, exit_code=1).stderr
    mbtool(*command, "--force")
    assert open_dataset(empty_workspace, "kept").info.store != before.store


def test_data_that_was_judged_in_another_way_is_kept_if_it_is_the_same(empty_workspace):
    command = ["prepare", *split_folders()[0]]
    mbtool(*command)
    before = open_dataset(empty_workspace, "cifar_fs")
    write_json(before.folder / "dataset.json", replace(before.info, source_digest="0" * 16))
    mbtool(*command)
    assert open_dataset(empty_workspace, "cifar_fs").info == before.info


def test_features_come_from_a_folder_that_has_changed_since_it_was_prepared(empty_workspace):
    write_class_folders(Path("drawn"), {"arc": 3, "hook": 3})
    command = ["prepare", "drawn", "--encoder", "strokes"]
    mbtool("prepare", "drawn")
    assert "differs" not in mbtool(*command).stderr
    write_class_folders(Path("drawn"), {"arc": 4})
    assert "from other data" in mbtool(*command, exit_code=1).stderr
    mbtool(*command, "--force")
    assert open_dataset(empty_workspace, "drawn-strokes").info.store.images == 7
