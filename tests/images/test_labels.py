"""Label tables, folders and archives as people make them. Each remedy is followed."""

import io
import os
import re
import shutil
import zipfile
from collections import Counter
from pathlib import Path

import pytest

from mbtool.data.sources.task_table import read_tasks
from mbtool.images.labelled import labelled_images
from mbtool.inference import MbtoolError, load
from mbtool.inference.answers import Prediction
from mbtool.names import look_alikes
from mbtool.report.answers import write_csv
from tests.examples import contents_of, labels_of
from tests.tiny import mbtool

COUNTS = {"arc": 8, "hook": 5, "zigzag": 2}


def counts(path):
    with labelled_images(path) as labelled:
        assert all(each.image.file.is_file() for each in labelled.labels)
        names = [each.name for each in labelled.labels if each.name and not each.is_guess]
        return Counter(names + [None] * len(labelled.strays))


def warnings_of(path):
    with labelled_images(path) as labelled:
        return " ".join(labelled.warnings)


def refusal(path):
    with pytest.raises(MbtoolError) as raised:
        counts(path)
    return raised.value


def table_of(support, header="path,label,notes", notes=None):
    files = sorted(support.glob("*/*"))
    rows = [f"{path.relative_to(support.parent)},{path.parent.name}," for path in files]
    for row, note in (notes or {}).items():
        rows[row - 2] += note
    support.with_suffix(".csv").write_text("\n".join([header, *rows, ""]))
    return support.with_suffix(".csv")


@pytest.mark.parametrize(
    "notes",
    [{8: '"5 inch'}, {8: '"5 inch', 11: '"6 inch'}, {8: '"5 inch', 11: '6"'}, {8: '"', 9: '"'}],
    ids=["never closed", "opened twice", "closed by an inch mark", "ditto marks"],
)
def test_an_open_quote_is_refused_by_its_row(support, notes):
    assert "row 8 opens a quote" in refusal(table_of(support, notes=notes)).cause
    quoted = {row: '"{}"'.format(note.replace('"', '""')) for row, note in notes.items()}
    assert counts(table_of(support, notes=quoted)) == COUNTS


def test_an_open_quote_is_found_in_a_long_table_and_in_a_task_table(tmp_path):
    (path := tmp_path / "tasks.csv").write_text('task,x,y\na,1,2\n"b,1,2\n' + "b,1,2\n" * 50_000)
    with pytest.raises(MbtoolError, match="row 3 opens a quote"):
        read_tasks(path)


def test_a_note_may_have_several_lines(support):
    assert counts(table_of(support, notes={3: '"bent,\nthen torn, cut, and lost"'})) == COUNTS


@pytest.mark.parametrize(
    "header",
    [
        "filename,class",
        "File Name,Category",
        "image,choice",
        "image_path,class_name",
        "file,labels,name",
        "path,label,category",
    ],
)
def test_the_usual_headers_are_read(support, header):
    assert counts(table_of(support, header)) == COUNTS


def test_prepare_tells_a_label_table_from_a_task_table(support):
    assert "Images per class: 2 to 8" in mbtool("prepare", table_of(support, "file,class")).stdout
    table_of(support, "file,class,category")
    assert "could each be" in mbtool("prepare", support.with_suffix(".csv"), exit_code=1).stderr


def test_two_columns_that_could_be_meant_are_named(support):
    error = refusal(table_of(support, "image,class,Category"))
    assert "'class' and 'Category'" in error.cause and "'label'" in error.remedy
    assert counts(table_of(support, "image,label,Category")) == COUNTS


def test_a_table_whose_files_are_all_missing_says_where_it_looked(support, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    moved = table_of(support).rename(tmp_path / "elsewhere/labels.csv")
    model = load("builtin:characters")
    with pytest.raises(MbtoolError, match=r"None of the 15 files.*Move it"):
        model.adapt(moved)
    assert "None of the 15 files" in mbtool("prepare", moved, exit_code=1).stderr
    assert "None of the 15 files" in model.adapt(support, moved).report.warnings[0]
    assert counts(moved.rename(tmp_path / "labels.csv")) == COUNTS


@pytest.mark.parametrize(
    "names", [("Testing", "Training"), ("seg_pred", "seg_train"), ("MyTestSet", "MyTrainSet")]
)
def test_splits_are_refused_and_the_training_one_is_named(support, tmp_path, names):
    for name in names:
        shutil.copytree(support, tmp_path / "splits" / name)
    named = Path(re.match("Name (.*), which", refusal(tmp_path / "splits").remedy)[1])
    assert named.name == names[1] and counts(named) == COUNTS
    archive = Path(shutil.make_archive(tmp_path / "all", "zip", tmp_path, "splits"))
    assert f"Unpack it, and name its folder {names[1]}" in refusal(archive).remedy


def test_classes_with_the_same_subfolders_and_empty_classes_are_warned_of(support, tmp_path):
    assert not warnings_of(support)
    for name in ("oval", "latest"):
        shutil.copytree(support, tmp_path / "shapes" / name)
    (tmp_path / "shapes/none").mkdir()
    assert counts(tmp_path / "shapes") == {"oval": 15, "latest": 15}
    said = warnings_of(tmp_path / "shapes")
    assert "latest, oval of" in said and "empty, and are left out: 'none'" in said


def test_look_alike_names():
    alike = [("cat", "Cat"), ("1", "1.0"), ("01", "1"), ("cat", "cat "), ("a_b", "a\xa0b")]
    for pair in alike:
        (warning,) = look_alikes([*pair, "dog"], "classes")
        assert all(repr(name) in warning for name in pair)
    assert not list(look_alikes(["1", "-1", "10", "1.5", "1-2", "12", "A", "A-", "0"], "classes"))


def test_an_unseen_difference_splits_no_task(tmp_path):
    (path := tmp_path / "tasks.csv").write_text(
        "task,x,y\noven 1,1,2\noven\xa01\u200b,3,4\n", "utf-8"
    )
    assert {name: len(points) for name, points in read_tasks(path).items()} == {"oven 1": 2}


def test_odd_names_stay_distinct_and_our_own_csv_splits_none(support, tmp_path):
    names = [os.fsdecode("狗".encode("gbk")), os.fsdecode("鸡".encode("gbk")), "zigzag "]
    for old, new in zip(COUNTS, names, strict=True):
        (support / old).rename(support / new)
    model = load("builtin:characters")
    classifier = model.adapt(support)
    assert r"\xb9\xb7" in classifier.classes
    assert len(classifier.classes) == 3
    with (table := tmp_path / "answers.csv").open("w", encoding="utf-8") as file:
        write_csv(file, classifier.predict([support]), classifier.classes, table)
    again = model.adapt(support, table)
    assert again.classes == classifier.classes and not again.report.skipped
    relabelled = model.adapt(support, {"Zigzag": [support / "zigzag /000.png"]})
    assert "look alike" in relabelled.report.warnings[0]


def test_csv_on_a_terminal_holds_no_escapes():
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    answer = Prediction("/\x1b[2J.png", "\x1b[31m", {"\x1b[31m": 1}, ["a"], 0)
    write_csv(terminal, [answer], [answer.label], None)
    assert "\x1b" not in terminal.getvalue() and r"\x1b[31m" in terminal.getvalue()


def test_a_zip_from_windows(support, tmp_path):
    with zipfile.ZipFile(path := tmp_path / "windows.zip", "w") as archive:
        for file in support.glob("*/*"):
            archive.writestr(f"set\\{file.parent.name}\\{file.name}", file.read_bytes())
    path.write_bytes(path.read_bytes().replace(b"set\\hook", b"set\\h\x94ok"))
    assert counts(path) == {"arc": 8, "höok": 5, "zigzag": 2}


def test_an_archive_serves_as_a_support_set(support, tmp_path):
    archive, model = (
        shutil.make_archive(tmp_path / "set", "zip", support),
        load("builtin:characters"),
    )
    zipped, plain = model.adapt(archive), model.adapt(support)
    assert contents_of(zipped) == contents_of(plain)
    assert all(x.image.path.startswith(f"{archive}/{x.name}/") for x in labels_of(zipped))


def test_shots_alone_leave_the_ways_to_be_cut(support):
    assert "3-way, 1 shots" in mbtool("prepare", support, "--shots", 1).stdout
    assert "too few" in mbtool("prepare", support, "--ways", 5, "--force", exit_code=2).stderr
