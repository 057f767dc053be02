"""A sorted folder that is given back as labels: mbtool's own guesses stay guesses."""

import json
import shutil
from pathlib import Path

import pytest
from PIL import Image

from mbtool.errors import MbtoolError
from mbtool.inference import load
from tests.examples import labels_of
from tests.tiny import mbtool

RUN = "builtin:characters"
LABELS = """path,label,how,evidence_weight
queries/arc/020.png,arc,checked,0.5
queries/zigzag/020.png,zigzag,labelled,
queries/zigzag/021.png,,none,1
"""
SORT = ["predict", RUN, "queries", "--support", "support", "--support", "labels.csv"]
SORT += ["--sort-into", "out/sorted"]
RECORD = Path("out/sorted/.mbtool-sorted.jsonl")
OWN = {"arc/020.png": 0.5, "zigzag/020.png": 0, "_unknown/021.png": 1}


@pytest.fixture(autouse=True)
def here(support, queries, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("labels.csv").write_text(LABELS)


def weights_in(source):
    """The weight of each file that counts as the user's label, by its folder and name."""
    own = (each for each in labels_of(load(RUN).adapt(source)) if not each.is_guess)
    return {"/".join(Path(each.image.path).parts[-2:]): each.recorded_weight for each in own}


@pytest.mark.parametrize("how", [[], ["--link"]])
def test_labels_keep_their_weights_and_a_moved_file_has_none(how):
    mbtool(*SORT, *how)
    assert weights_in("out/sorted") == OWN
    Path("out/sorted/hook/020.png").rename("out/sorted/zigzag/moved.png")
    for _ in range(2):
        assert weights_in("out/sorted") == OWN | {"zigzag/moved.png": 0}
        mbtool(*SORT, *how)


def test_guesses_change_no_answer_and_the_warning_says_how_to_confirm_them():
    mbtool(*SORT)
    given = [*SORT[:7], "--json"]
    before, after = (
        json.loads(mbtool(*given, *more).stdout) for more in ([], ["--support", "out/sorted"])
    )
    assert after["predictions"] == before["predictions"]
    assert any(
        x.startswith("3 files were sorted by") and RECORD.name in x for x in after["warnings"]
    )
    RECORD.unlink()
    assert list(weights_in("out/sorted").values()) == [None] * 5


def test_they_are_guesses_however_the_folder_is_reached():
    mbtool(*SORT)
    shutil.copytree("out/sorted", "elsewhere")
    Path("linked").mkdir()
    for name in ("arc", "hook"):
        Path("linked", name).symlink_to(Path("out/sorted", name).resolve())
    archives = [shutil.make_archive("all", kind, "out", "sorted") for kind in ("zip", "tar")]
    for source in ("elsewhere", *archives):
        assert weights_in(source) == OWN
    by_name = {"arc": ["out/sorted/arc"], "hook": ["out/sorted/hook"]}
    for source in ("out/sorted/arc", "linked", by_name):
        assert weights_in(source) == {"arc/020.png": 0.5}
    Path("parent").mkdir()
    Path("elsewhere").rename("parent/batch")
    assert weights_in("parent") == OWN
    assert weights_in({"hook": ["out/sorted/hook/020.png"]}) == {"hook/020.png": None}


def test_to_rename_or_edit_a_guess_is_not_to_judge_it():
    mbtool(*SORT)
    Path("out/sorted/hook").rename("out/sorted/crook")
    Path("out/sorted/crook/020.png").rename("out/sorted/crook/first.png")
    with Image.open("out/sorted/arc/021.png") as image:
        turned = image.rotate(5, fillcolor="white")
    turned.save("out/sorted/arc/021.png")
    for _ in range(2):
        assert weights_in("out/sorted") == OWN
        mbtool(*SORT)


def test_a_link_to_a_new_picture_has_lost_its_label():
    mbtool(*SORT, "--link")
    shutil.copy("support/hook/000.png", "queries/arc/020.png")
    assert "arc/020.png" not in weights_in("out/sorted")


def test_guesses_are_neither_scored_nor_prepared():
    mbtool(*SORT)
    score = json.loads(mbtool("score", RUN, "out/sorted", "--support", "support", "--json").stdout)
    assert score["count"] == 2
    said = mbtool("prepare", "out/sorted", exit_code=1).stderr
    assert "guesses" in said and "fewer than two classes" in said


def test_a_damaged_record_makes_no_labels_of_guesses():
    mbtool(*SORT)
    RECORD.write_bytes(RECORD.read_bytes().replace(b'["hook"', b"\0" * 7, 1))
    with pytest.raises(MbtoolError, match="is damaged"):
        weights_in("out/sorted")
