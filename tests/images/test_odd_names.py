"""Every table that mbtool writes reads back to the same names, whatever characters they hold."""

import csv
import io
import json
import os
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mbtool.images.labels_file import LabelsFile, Mark, key_of
from mbtool.inference import load, read_check
from mbtool.io.csv_reading import read_csv_table
from mbtool.io.csv_writing import GUARDED_FORMULA, text_cell, write_rows
from mbtool.names import as_text
from tests.examples import labels_of
from tests.sources import write_class_folders
from tests.tiny import mbtool

BREAKS = ["a\rb.png", "a\nb.png", "a\r\nb.png", "a\x0b\x0c\x1c\x85\u2028b.png", '"a",;\t.png']
STARTS = ["\rc.png", " d.png", "=e.png", "'=f.png", os.fsdecode(b"g\xff\\.png")]
GUARDED = ["h.png\r", "i.png ", "j.png '", "k\n1,2.png"]
NAMES = [*BREAKS, *STARTS, *GUARDED]
CLASSES = ["a\rb", "a\r\n1,b", " c\r"]
TAUGHT = ["builtin:characters", "--support", "../examples"]


@pytest.fixture
def truth(tmp_path, monkeypatch):
    """Each image's class. The images are in the current folder, and examples beside that."""
    write_class_folders(tmp_path / "examples", dict.fromkeys(CLASSES, 3))
    drawn = write_class_folders(tmp_path / "drawn", dict.fromkeys(CLASSES, 5), first=10)
    (tmp_path / "new").mkdir()
    monkeypatch.chdir(tmp_path / "new")
    pairs = list(zip(NAMES, sorted(drawn.glob("*/*")), strict=False))
    return {path.rename(name).name: path.parent.name for name, path in pairs}


def fill_in(table, truth):
    """As another program would, which changes nothing but the labels."""
    with Path(table).open(encoding="utf-8", newline="") as file:
        header, *rows = csv.reader(file)
    labels = {text_cell(as_text(name)): text_cell(label) for name, label in truth.items()}
    with Path(table).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header, *([x[0], labels[x[0]], *x[2:]] for x in rows)])


def labels_in(table):
    return {x.image.name: x.name for x in labels_of(load("builtin:characters").adapt(table))}


def as_named(truth):
    return {as_text(name): label for name, label in truth.items()}


def test_a_check_reads_back(truth):
    mbtool("check", "draw", *TAUGHT, *truth, "--out", "sample.csv")
    fill_in("sample.csv", truth)
    assert read_check("sample.csv")[1] == as_named(truth)
    assert json.loads(mbtool("check", "report", "sample.csv", "--json").stdout)


def test_suggestions_read_back(truth):
    mbtool("suggest", *TAUGHT, *truth, "--csv", "--out", "asked.csv")
    fill_in("asked.csv", truth)
    assert labels_in("asked.csv") == as_named(truth)


def test_predictions_read_back(truth):
    mbtool("predict", *TAUGHT, *truth, "--csv", "--out", "answers.csv")
    again = json.loads(mbtool("predict", *TAUGHT, "answers.csv", "--json").stdout)["predictions"]
    assert [each["path"] for each in again] == list(as_named(truth))
    assert labels_in("answers.csv") == {each["path"]: each["label"] for each in again}


def test_the_labels_file_reads_back(truth):
    marks = {key_of(name): Mark(label, "labelled") for name, label in truth.items()}
    for key, mark in marks.items():  # each time, the earlier rows are read and written again
        LabelsFile(Path("labels.csv")).update({key: mark}, {})
    assert LabelsFile(Path("labels.csv")).marks == marks
    assert labels_in("labels.csv") == as_named(truth)


@given(st.lists(st.text("a1=-' \t\r\n\xa0\x1c,;\"", min_size=1), min_size=2, max_size=2))
@pytest.mark.parametrize("delimiter", ",;\t")
def test_any_text_reads_back(tmp_path_factory, delimiter, cells):
    write_rows(text := io.StringIO(), [["path", "label"], map(text_cell, cells)], delimiter)
    (path := tmp_path_factory.getbasetemp() / "any.csv").write_bytes(text.getvalue().encode())
    ((_, found),) = read_csv_table(path, lambda names: "path" in names).body
    assert [GUARDED_FORMULA.sub("", each) for each in found] == cells
