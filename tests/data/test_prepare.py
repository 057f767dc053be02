import io
import shutil
import zipfile

import numpy as np
import pytest
from PIL import Image

from mbtool.data.dataset import open_dataset
from mbtool.data.prepare import PrepareOptions, prepare, prepared
from mbtool.data.sources.omniglot import OMNIGLOT
from mbtool.errors import MbtoolError
from mbtool.images.decoding import to_pixels
from tests.sources import png, write_omniglot
from tests.tiny import mbtool


def snapshot(workspace):
    files = (workspace.root / "data").rglob("*")
    return {path: path.stat().st_mtime_ns for path in files if path.is_file()}


def test_no_character_is_in_two_splits(workspace):
    splits = {}
    for stored in open_dataset(workspace, "omniglot").store.classes:
        splits.setdefault(stored.name.rsplit("/", 1)[0], []).append(stored.split)
    assert len(splits) == 12
    for character, found in splits.items():
        expected = {"Hebrew": "val", "Tibetan": "test"}.get(character.split("/")[0], "train")
        assert found == [expected] * 4


def test_the_split_cuts_gurmukhi_after_41_characters():
    names = [f"Gurmukhi/character{number}/rot090" for number in (41, 42)]
    assert list(OMNIGLOT.split_rule(names).values()) == ["train", "test"]


def test_rotations_are_classes_of_turned_images(workspace):
    store = open_dataset(workspace, "omniglot").store
    upright, turned = (store.read(each.start + np.arange(each.count)) for each in store.classes[:2])
    assert store.classes[1].name == "Greek/character01/rot090"
    assert {np.rot90(image).tobytes() for image in upright} == {each.tobytes() for each in turned}


def test_thin_one_bit_strokes_survive_shrinking():
    page = np.ones((105, 105), bool)
    page[:, 50] = False
    ink = 255 - to_pixels(Image.fromarray(page), 28, 1).astype(int)
    np.testing.assert_allclose(ink.sum(axis=1), 255 * 28 / 105, rtol=0.15)


def test_a_second_prepare_touches_nothing(workspace, sources, monkeypatch):
    before = snapshot(workspace)
    assert "already prepared" in mbtool("prepare", "omniglot").stderr
    monkeypatch.setenv("MBTOOL_SOURCES", str(sources))
    assert "already prepared" in mbtool("prepare", "omniglot").stderr
    assert snapshot(workspace) == before


def test_other_options_or_images_need_force(workspace, sources, tmp_path):
    before = snapshot(workspace)
    write_omniglot(tmp_path / "other", seed=5)
    resized = mbtool("prepare", "omniglot", "--size", 32, exit_code=1)
    redrawn = mbtool("prepare", "omniglot", "--from", tmp_path / "other", exit_code=1)
    assert "--force" in resized.stderr and "other data" in redrawn.stderr
    assert snapshot(workspace) == before
    mbtool("prepare", "omniglot", "--from", sources / "omniglot", "--size", 16, "--force")
    assert open_dataset(workspace, "omniglot").store.read(np.array([0])).shape == (1, 16, 16, 1)


def test_an_archive_repacked_on_a_mac_holds_the_same_data(workspace, sources, tmp_path):
    folder = shutil.copytree(sources / "omniglot", tmp_path / "repacked")
    with zipfile.ZipFile(folder / "images_background.zip", "a") as archive:
        archive.writestr("__MACOSX/images_background/Greek/character01/._0001_01.png", b"junk")
        archive.writestr("images_background/Greek/.DS_Store", b"junk")
    before = open_dataset(workspace, "omniglot").info.store
    assert prepare(workspace, "omniglot", PrepareOptions(folder=folder)).info.store == before


@pytest.mark.parametrize(
    ("name", "file"),
    [("omniglot", "images_evaluation.zip"), ("mnist", "t10k-images-idx3-ubyte.gz")],
)
@pytest.mark.parametrize(
    "damage",
    [
        lambda content: content[: len(content) // 2],
        lambda content: content[:3000] + bytes(200) + content[3200:],
        lambda content: b"<html>404 Not Found</html>",
        lambda content: b"",
    ],
    ids=["truncated", "overwritten", "error page", "empty"],
)
def test_a_damaged_archive_is_named_and_nothing_is_lost(
    workspace, sources, tmp_path, name, file, damage
):
    folder = shutil.copytree(sources / name, tmp_path / "damaged")
    (folder / file).write_bytes(damage((folder / file).read_bytes()))
    before = snapshot(workspace)
    result = mbtool("prepare", name, "--from", folder, "--force", exit_code=1)
    assert f"{file} is damaged" in result.stderr and "Download it again" in result.stderr
    assert snapshot(workspace) == before


def test_a_missing_file_is_named(empty_workspace, tmp_path):
    result = mbtool("prepare", "mnist", "--from", tmp_path, exit_code=1)
    assert "lacks t10k-images-idx3-ubyte.gz and t10k-labels" in result.stderr


def test_too_many_shots_name_a_class_and_leave_nothing(empty_workspace, sources):
    result = mbtool("prepare", "mnist", "--from", sources / "mnist", "--shots", 30, exit_code=2)
    assert "Class '0' of 'mnist' has 24 images" in result.stderr
    assert not list((empty_workspace.root / "data").iterdir())


def test_a_damaged_store_is_named(workspace):
    path = workspace.data_folder("mnist") / "store.h5"
    image = open_dataset(workspace, "mnist").store.read(np.array([3])).tobytes()
    path.with_suffix(".new").write_bytes(path.read_bytes().replace(image, image[::-1]))
    path.with_suffix(".new").replace(path)
    with pytest.raises(MbtoolError, match=r"store.h5 is damaged.*--force"):
        open_dataset(workspace, "mnist").store.read(np.array([3]))


def test_a_reduced_cifar_fs_says_so(empty_workspace, tmp_path):
    rng = np.random.default_rng(0)
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name in ("train/apple", "val/otter", "test/fox"):
            for index in range(4):
                image = Image.fromarray(rng.integers(256, size=(32, 32, 3), dtype=np.uint8))
                archive.writestr(f"{name}/{index}.png", png(image))
    (tmp_path / "cifar_fs_100.zip").write_bytes(buffer.getvalue())
    dataset = prepare(empty_workspace, "cifar_fs", PrepareOptions(folder=tmp_path))
    assert dataset.info.reduced == "12 of 60,000 images"
    assert [stored.split for stored in dataset.store.classes] == ["train", "test", "val"]
    assert not dataset.input_format.drawings


def test_digits_are_drawings_for_testing_only(empty_workspace):
    summary = prepared(empty_workspace, "digits").info.store
    assert (summary.images, summary.background) == (1797, "dark")
    assert summary.classes == {"train": 0, "val": 0, "test": 10}


def test_mini_imagenet_is_split_by_its_class_lists(empty_workspace, tmp_path):
    assert "--from" in mbtool("prepare", "mini_imagenet", exit_code=1).stderr
    classes = {
        "train_part1": "n01532829",
        "train_part2": "n01558993",
        "val": "n01855672",
        "test": "n01930112",
    }
    for part, name in classes.items():
        with (
            zipfile.ZipFile(tmp_path / f"{part}.zip", "w") as archive,
            archive.open(f"{part}/{name}/0.jpg", "w") as file,
        ):
            Image.new("RGB", (100, 90), "red").save(file, "JPEG")
    dataset = prepare(empty_workspace, "mini_imagenet", PrepareOptions(folder=tmp_path))
    assert [stored.split for stored in dataset.store.classes] == ["train", "train", "val", "test"]
    assert dataset.input_format.shape == (84, 84, 3)
