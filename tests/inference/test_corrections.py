"""Guesses are no labels, and later labels correct earlier ones."""

import csv
import json
from pathlib import Path

import pytest

from tests.tiny import mbtool

PREDICT = ["predict", "builtin:characters"]


def predict(*arguments):
    return json.loads(mbtool(*PREDICT, *arguments, "--json").stdout)


@pytest.fixture
def sheet(support, queries, tmp_path):
    mbtool(*PREDICT, "--support", support, queries, "--csv", "--out", tmp_path / "sheet.csv")
    return tmp_path / "sheet.csv"


def edit(sheet, **changes_by_row):
    rows = list(csv.DictReader(sheet.read_text().splitlines()))
    for row, changes in changes_by_row.items():
        rows[int(row[1:])] |= changes
    with sheet.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(dict.fromkeys([*rows[0], "checked"])))
        writer.writeheader()
        writer.writerows(rows)


def test_unchecked_guesses_change_no_answer_and_no_figure(support, queries, sheet):
    alone = predict("--support", support, queries)
    fed_back = predict("--support", support, "--support", sheet, queries)
    for key in ("predictions", "loo_accuracy", "mean_set_size"):
        assert fed_back[key] == alone[key]
    assert any(
        each.startswith("6 rows are the model's own guesses") for each in fed_back["warnings"]
    )


def test_checked_and_corrected_rows_are_labels(support, queries, sheet, tmp_path):
    edit(sheet, r0={"checked": "x"}, r2={"label": "zigzag"})
    (tmp_path / "plain.csv").write_text(
        f"path,label\n{queries}/arc/020.png,arc\n{queries}/hook/020.png,zigzag\n"
    )
    found = predict("--support", support, "--support", sheet, queries)
    expected = predict("--support", support, "--support", tmp_path / "plain.csv", queries)
    assert found["predictions"] == expected["predictions"]
    assert any(each.startswith("4 rows") for each in found["warnings"])


def test_guesses_alone_make_a_classifier_that_claims_nothing(queries, sheet):
    found = predict("--support", sheet, queries)
    assert found["loo_accuracy"] is None
    assert [each["label"] for each in found["predictions"]][::2] == ["arc", "hook", "zigzag"]


def test_a_later_label_replaces_an_earlier_one_and_a_guess_never(support, queries, tmp_path):
    image, table = support / "arc/000.png", tmp_path / "later.csv"
    mbtool(*PREDICT, "--support", support, "--save", "mine")
    table.write_text(f"path,label,confidence,set\n{image},hook,0.9,hook|arc\n")
    assert (
        predict("--support", support, "--support", table, queries)["support"]["arc"]["count"] == 8
    )
    table.write_text(f"path,label\n{image},hook\n")
    saving = ["predict", "mine", "--support", table, "--save", "mine"]
    assert "--force" in mbtool(*saving, exit_code=1).stderr
    assert "from 'arc' to 'hook'" in mbtool(*saving, "--force").stderr
    listed, earlier = json.loads(mbtool("list", "--json").stdout)["runs"]
    assert earlier["classes"] == {"arc": 8, "hook": 5, "zigzag": 2}
    assert listed["classes"] == {"arc": 7, "hook": 6, "zigzag": 2}
    Path(listed["path"], "support.h5").unlink()
    refused = mbtool(*PREDICT, "--support", support, "--save", "mine", "--force", exit_code=1)
    assert "no saved classifier" in refused.stderr
