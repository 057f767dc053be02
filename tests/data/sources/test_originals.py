"""`--from` takes the files that a failed download lists, and splits that are already unzipped."""

import io
import shutil
import tarfile
import zipfile

import numpy as np
import pytest
import scipy.io
from PIL import Image

from mbtool.data.prepare import PrepareOptions, prepare
from mbtool.data.sources import tfds
from mbtool.data.sources.imagenet import splits_of
from tests.sources import png
from tests.tiny import mbtool

PIXELS = np.random.default_rng(0).integers(256, size=(6, 32, 32, 3), dtype=np.uint8)
FILES = [png(Image.fromarray(each)) for each in PIXELS]
LABELS = [2, 0, 1, 1, 0, 2]
CLASSES = {
    "cifar_fs": ["apple", "otter", "fox"],
    "flowers102": ["001", "002", "003"],
    "dtd": ["banded", "dotted", "woven"],
}


def write_tar(path, members):
    with tarfile.open(path, "w:gz") as archive:
        for name, content in members.items():
            (entry := tarfile.TarInfo(name)).size = len(content)
            archive.addfile(entry, io.BytesIO(content))


def write_originals(folder):
    folder.mkdir()
    records = [
        bytes([0, n]) + each.transpose(2, 0, 1).tobytes()
        for n, each in zip(LABELS, PIXELS, strict=True)
    ]
    cifar = {"train.bin": b"".join(records[:4]), "test.bin": b"".join(records[4:])}
    cifar["fine_label_names.txt"] = "\n".join(CLASSES["cifar_fs"]).encode()
    write_tar(
        folder / "cifar-100-binary.tar.gz", {f"cifar-100-binary/{n}": c for n, c in cifar.items()}
    )
    write_tar(
        folder / "102flowers.tgz", {f"jpg/image_{n:05d}.jpg": c for n, c in enumerate(FILES, 1)}
    )
    scipy.io.savemat(folder / "imagelabels.mat", {"labels": np.uint8([LABELS]) + 1})
    scipy.io.savemat(folder / "setid.mat", {"trnid": [[1]]})
    textures = {f"dtd/images/{CLASSES['dtd'][LABELS[n]]}/{n}.jpg": c for n, c in enumerate(FILES)}
    write_tar(folder / "dtd-r1.0.1.tar.gz", textures | {"dtd/labels/train1.txt": b"banded/1.jpg"})
    return folder


@pytest.mark.parametrize("name", CLASSES)
def test_the_files_that_the_error_lists_give_the_store_of_a_zip(
    name, empty_workspace, tmp_path, monkeypatch
):
    monkeypatch.setattr(tfds, "_answers", lambda _url: False)
    originals, fetched = write_originals(tmp_path / "originals"), tmp_path / "fetched"
    fetched.mkdir()
    for line in mbtool("prepare", name, exit_code=1).stderr.splitlines():
        if line.startswith("  http"):
            shutil.copy(originals / line.rsplit("/", 1)[1], fetched)
    with zipfile.ZipFile(tmp_path / f"{name}.zip", "w") as archive:
        for number, label in enumerate(LABELS):
            archive.writestr(f"{CLASSES[name][label]}/{number}.png", FILES[number])
    original = prepare(empty_workspace, name, PrepareOptions("original", fetched))
    assert (
        original.info.store
        == prepare(empty_workspace, name, PrepareOptions("zip", tmp_path)).info.store
    )


def test_ovd_takes_all_its_originals_in_one_folder(empty_workspace, sources, tmp_path):
    folder = shutil.copytree(
        sources / "omniglot", write_originals(tmp_path / "all"), dirs_exist_ok=True
    )
    assert prepare(empty_workspace, "ovd", PrepareOptions(folder=folder)).info.store.images == 252


@pytest.mark.parametrize("name", ["cifar_fs", "mini_imagenet", "tiered_imagenet"])
def test_unzipped_splits(name, empty_workspace, tmp_path):
    published = splits_of(name) or dict(zip(CLASSES[name], ["train", "val", "test"], strict=True))
    classes = {split: label for label, split in published.items()}
    for number, (split, label) in enumerate(classes.items()):
        (folder := tmp_path / "copy" / split / label).mkdir(parents=True)
        (folder / "a.png").write_bytes(FILES[number])
        (folder / "Thumbs.db").touch()
    options = PrepareOptions(folder=tmp_path / "copy")
    stored = prepare(empty_workspace, name, options).store.classes
    assert {each.split: each.name for each in stored} == classes
    (tmp_path / "copy/val" / classes["val"]).rename(tmp_path / "copy/val/renamed")
    other = prepare(empty_workspace, name, PrepareOptions("other", tmp_path / "copy"))
    assert other.store.classes_in("val")[0].name == "renamed"
    assert "not by the published class lists" in other.info.reduced
