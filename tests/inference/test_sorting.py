"""Decisions, and sorting into folders without touching a file of the user's."""

import json
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from mbtool.images.sorted_record import RECORD
from mbtool.images.sorting import folder_names
from mbtool.inference import load
from tests.tiny import mbtool

PREDICT = ["predict", "builtin:characters", "--support", "support"]
SORT = [*PREDICT, "queries", "--sort-into", "sorted"]


@pytest.fixture(autouse=True)
def here(support, queries, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def files(folder="sorted"):
    return {str(x.relative_to(folder)): x.read_bytes() for x in Path(folder).glob("*/*")}


def test_images_go_to_the_folder_of_their_decision():
    Image.new("L", (40, 40), 255).save("queries/arc/blank.png")
    originals = files("queries")
    document = json.loads(mbtool(*SORT, "--max-error", 0.3, "--json").stdout)
    folders = {Path(name).parent.name for name in files()}
    assert files("queries") == originals and "_unknown/blank.png" in files()
    assert sorted(files().values()) == sorted(originals.values())
    for each in document["predictions"]:
        folder = each["label"] if each["decision"] == "accept" else f"_{each['decision']}"
        assert Path(each["path"]).read_bytes() in map(
            Path.read_bytes, Path("sorted", folder).iterdir()
        )
    assert document["sorted"].keys() == folders
    header = mbtool(*PREDICT, "queries", "--max-error", 0.1, "--csv").stdout.splitlines()[0]
    assert header == "path,label,confidence,unknown,set,decision,p(arc),p(hook),p(zigzag)"
    counts = [line.split() for line in mbtool(*PREDICT, "queries").stdout.splitlines()[-3:]]
    assert counts == [["arc", "3", "1"], ["hook", "2", "0"], ["zigzag", "2", "0"]]


@pytest.mark.parametrize("how", [[], ["--link"]])
def test_after_a_correction_only_its_own_unchanged_copies_go(how):
    Path("sorted/arc").mkdir(parents=True)
    Path("sorted/arc/020.png").write_text("the user's")
    mbtool(*SORT, *how)
    first = files()
    assert Path("sorted/hook/020.png").is_symlink() == bool(how)
    mbtool(*SORT, *how)
    assert files() == first and first["arc/020.png"] == b"the user's"
    Path("sorted/hook/021.png").unlink()
    Path("sorted/hook/021.png").write_text("retouched")
    Path("fixes.csv").write_text("path,label\nqueries/hook/020.png,arc\nqueries/hook/021.png,arc\n")
    mbtool(*SORT, *how, "--support", "fixes.csv")
    assert {name: x for name, x in files().items() if name.startswith("hook")} == {
        "hook/021.png": b"retouched"
    }
    assert sum(name.startswith("arc") for name in files()) == 5


def test_the_last_copy_of_an_image_stays_and_so_does_what_a_record_names_outside():
    mbtool(*SORT)
    before = files()
    placed = json.loads(Path("sorted", RECORD).read_text().splitlines()[0])
    shutil.copy(Path("sorted", *placed[:2]), "precious.png")
    with Path("sorted", RECORD).open("a") as record:
        record.write(json.dumps(["..", "precious.png", *placed[2:]]) + '\n["cut sho')
    shutil.rmtree("queries/hook")
    mbtool(*SORT)
    assert files() == before and Path("precious.png").exists()


def test_a_copy_that_a_label_names_stays():
    mbtool(*SORT)
    Path("fixes.csv").write_text("path,label\nsorted/hook/020.png,arc\n")
    for _ in range(2):
        mbtool(*SORT, "--support", "fixes.csv")
        assert files()["arc/020-2.png"] == files()["hook/020.png"]


def test_links_leave_earlier_copies_be_and_copies_replace_links():
    mbtool(*SORT, "--link")
    first = files()
    for how in ([], ["--link"]):
        mbtool(*SORT, *how)
        assert files() == first and not any(x.is_symlink() for x in Path("sorted").glob("*/*"))


@pytest.mark.parametrize("how", [[], ["--link"]])
def test_a_copy_that_the_user_has_moved_stays_there_alone(how):
    mbtool(*SORT, *how)
    Path("sorted/hook/020.png").rename("sorted/arc/was-hook.png")
    moved = files()
    for _ in range(2):
        assert "hook/020.png" in mbtool(*SORT, *how).stderr and files() == moved


def test_copies_follow_a_renamed_image_and_outdated_ones_are_named():
    mbtool(*SORT)
    Path("queries/arc/020.png").rename("queries/arc/new.png")
    Path("queries/hook/020.png").unlink()
    shutil.copy("support/zigzag/000.png", "queries/zigzag/020.png")
    said = mbtool(*SORT).stderr
    assert "2 sorted files" in said and "hook/020.png, zigzag/020.png" in said
    assert {name for name in files() if "arc" in name} == {"arc/new.png", "arc/021.png"}


def test_a_label_in_an_archive_decides_where_its_image_goes():
    shutil.copy("queries/hook/020.png", "support/arc/really-an-arc.png")
    shutil.make_archive("support", "zip", "support")
    mbtool(*PREDICT[:-1], "support.zip", "queries/hook", "--sort-into", "sorted")
    assert files().keys() == {"arc/020.png", "hook/021.png"}


def test_identical_files_go_by_their_own_marks():
    rows = {"a": "arc,labelled", "b": "hook,labelled", "c": ",none", "d": "arc,labelled"}
    Path("same").mkdir()
    for name in rows:
        shutil.copy("queries/hook/020.png", f"same/{name}.png")
    lines = [f"same/{name}.png,{mark}" for name, mark in rows.items()]
    Path("labels.csv").write_text("\n".join(["path,label,how", *lines]))
    said = mbtool(*PREDICT, "--support", "labels.csv", "same", "--sort-into", "sorted").stderr
    assert files().keys() == {"arc/a.png", "hook/b.png", "_unknown/c.png", "arc/d.png"}
    assert "The same image has the labels" in said and "but a copy has a label" in said


def test_a_folder_among_the_inputs_is_refused():
    Path("alias").symlink_to("queries")
    for target in ("queries", "queries/arc/new", "alias/new", ".", "support/arc"):
        refused = mbtool(*PREDICT, "queries", "--sort-into", target, exit_code=2)
        assert "one within the other" in refused.stderr
    assert "--sort-into" in mbtool(*PREDICT, "queries", "--link", exit_code=2).stderr
    assert len(files("queries")) == 6


AWKWARD = ["..", ".", "a/b", "a_b", "_review", "_UNKNOWN", "Cat", "cat", "nul", "é" * 300, "/"]


@given(st.sets(st.text(min_size=1), max_size=5))
def test_any_classes_get_safe_and_distinct_folders(classes):
    names = folder_names({*classes, *AWKWARD, "plain 日本"})
    assert names["plain 日本"] == "plain 日本" and names["a_b"] == "a_b"
    assert len({x.casefold() for x in [*names.values(), "_review", "_unknown"]}) == len(names) + 2
    for name in names.values():
        assert Path(name).name == name and name[0] != "." and len(name.encode()) < 255


def test_the_marks_of_identical_files_outlast_a_further_label():
    for label in ("arc", "hook"):
        shutil.copy("queries/hook/020.png", f"support/{label}/same.png")
    classifier = load("builtin:characters").adapt("support").add({"arc": ["queries/arc/020.png"]})
    classifier.sort_into("sorted", classifier.predict(["support/arc/same.png"]))
    assert files().keys() == {"arc/same.png"}


def fix(*rows):
    Path("fixes.csv").write_text("\n".join(["path,label", *rows]))
    return ["--support", "fixes.csv"]


@pytest.mark.parametrize("is_renamed", [False, True])
def test_links_never_take_the_place_of_a_copy(is_renamed):
    mbtool(*SORT)
    image = Path("queries/hook/020.png")
    image = image.rename(image.with_stem("new")) if is_renamed else image
    content = image.read_bytes()
    mbtool(*SORT, "--link", *fix(f"{image},zigzag"))
    shutil.rmtree("queries")
    assert [Path(name).parent.name for name, x in files().items() if x == content] == ["zigzag"]


@pytest.mark.parametrize("name", ["020.png", "twin.png"])
@pytest.mark.parametrize("is_first_gone", [False, True])
def test_a_second_folders_guess_leaves_a_labelled_image_in_its_class(name, is_first_gone):
    mbtool(*SORT, *fix("queries/hook/020.png,zigzag"))
    Path("second").mkdir()
    content = Path(shutil.copy("queries/hook/020.png", f"second/{name}")).read_bytes()
    if is_first_gone:
        shutil.rmtree("queries")
    said = mbtool(*PREDICT, "second", "--sort-into", "sorted").stderr
    assert {Path(name).parent.name for name, x in files().items() if x == content} == {"zigzag"}
    assert "by an earlier label" in said


def test_a_second_folders_label_removes_no_copy_that_the_firsts_label_placed():
    mbtool(*SORT, *fix("queries/hook/020.png,zigzag"))
    first = files()
    shutil.copytree("queries/hook", "second")
    for label in ("zigzag", "arc"):
        mbtool(*PREDICT, "second", "--sort-into", "sorted", *fix(f"second/020.png,{label}"))
    assert files().items() > first.items()


def test_only_a_label_moves_a_labelled_image():
    content = Path("queries/hook/020.png").read_bytes()
    for label, folder in (("zigzag", "zigzag"), (None, "zigzag"), ("hook", "hook")):
        mbtool(*SORT, *(fix(f"queries/hook/020.png,{label}") if label else []))
        assert [Path(name).parent.name for name, x in files().items() if x == content] == [folder]


@pytest.mark.parametrize("how", [[], ["--link"]])
def test_a_guess_follows_a_later_label_though_its_image_is_not_sorted_again(how):
    mbtool(*SORT, *how)
    first, again = files(), [*PREDICT, "queries/arc", "--sort-into", "sorted", *how]
    mbtool(*again, *fix("queries/hook/020.png,zigzag"))
    assert "hook/020.png" not in files() and sorted(files().values()) == sorted(first.values())
