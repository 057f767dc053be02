"""`mbtool check draw` and `mbtool check report`, on a folder that is mostly of one class."""

import csv
import json
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest

from mbtool.inference import load, read_check
from tests.sources import write_class_folders
from tests.tiny import mbtool

COUNTS = {"arc": 120, "hook": 20, "zigzag": 10}
DRAW = ["check", "draw", "builtin:characters", "--support", "support", "folder"]


@pytest.fixture(autouse=True)
def sample(support, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_class_folders(tmp_path / "folder", COUNTS, first=20)
    mbtool(*DRAW, "--count", 50, "--out", "sample.csv")


def rows():
    with Path("sample.csv").open(newline="") as file:
        return list(csv.reader(file))


def write(table, name="sample.csv", **dialect):
    with Path(name).open("w", newline="", encoding="utf-8-sig") as file:
        csv.writer(file, **dialect).writerows(table)


def filled():
    header, *body = rows()
    return [header, *([path, Path(path).parent.name, weight] for path, _, weight in body)]


def report(*options):
    return json.loads(mbtool("check", "report", "sample.csv", "--json", *options).stdout)


def predictions(*arguments):
    return json.loads(mbtool("predict", *arguments, "folder", "--json").stdout)


def test_a_checked_classifier_decides_as_its_report_says():
    assert rows()[0][:2] == ["path", "label"] and {row[1] for row in rows()[1:]} == {""}
    before = predictions("builtin:characters", "--support", "support", "--max-error", 0.1)
    assert "accept" not in {each["decision"] for each in before["predictions"]}
    assert any(
        "Label at least" in each and "more of 'zigzag'" in each for each in before["warnings"]
    )
    write(filled())
    shutil.move("support", "moved")
    found = report("--save", "checked")
    assert (found["images"], found["judged"], found["max_error"]) == (150, 50, 0.1)
    for name, count in COUNTS.items():
        low, high = found["per_class"][name]["count"]["interval"]
        assert low <= count <= high

    after = predictions("checked")["predictions"]
    assert [x["probabilities"] for x in after] == [
        x["probabilities"] for x in before["predictions"]
    ]
    assert Counter(each["decision"] for each in after)["accept"] == found["accepted"] > 100
    stricter = predictions("checked", "--max-error", 0.01)
    assert "accept" not in {each["decision"] for each in stricter["predictions"]}
    changed = predictions("checked", "--support", "sample.csv")
    assert any("no longer the classifier that was checked" in x for x in changed["warnings"])
    assert Counter(each["decision"] for each in changed["predictions"])["accept"] > 100


def test_a_report_can_be_for_another_limit():
    write(filled())
    assert report("--max-error", 0.01)["accepted"] == 0
    found = report("--max-error", 0.2, "--save", "lenient")
    decisions = Counter(each["decision"] for each in predictions("lenient")["predictions"])
    assert (found["max_error"], found["accepted"]) == (0.2, decisions["accept"])


def test_a_check_that_is_too_small_passes_once_it_is_extended_as_it_advises():
    mbtool(*DRAW, "--count", 20, "--out", "sample.csv")
    write(table := filled())
    lacking = int(re.search(r"Extend it by at least (\d+)", report()["warnings"][0])[1])
    header, *body = table
    write([["Note", *header], *(["mine", *row] for row in sorted(body))], delimiter=";")
    mbtool(*DRAW, "--extend", "sample.csv", "--count", 2 * lacking)
    with Path("sample.csv").open(newline="", encoding="utf-8-sig") as file:
        _, *longer = csv.reader(file, delimiter=";")
    assert [row[:3] for row in longer[:20]] == [["mine", *row[:2]] for row in body]
    assert len({row[1] for row in longer}) == len(longer) == 20 + 2 * lacking
    write([header, *([path, Path(path).parent.name, weight] for _, path, _, weight in longer)])
    assert report()["accepted"] > 100


def test_an_extension_takes_nothing_back_and_says_what_differs():
    write(filled())
    before = report()
    Path("more").mkdir()
    mbtool(*DRAW, "--extend", "sample.csv", "--count", 1, "--out", "more/sample.csv")
    check, verdicts = read_check("more/sample.csv")
    assert (len(check.paths), len(verdicts), report()) == (51, 50, before)
    after = check.report(verdicts | {check.paths[-1]: "wrong"})
    assert after.accepted == before["accepted"] > 0
    Path("support/arc/000.png").unlink()
    said = mbtool(*DRAW, "--extend", "sample.csv", exit_code=2).stderr
    assert "were 8 of 'arc'" in said and "now 7 of 'arc'" in said


def test_a_sample_as_a_spreadsheet_saves_it_gives_the_same_report():
    write(table := filled())
    expected = report()
    body = [[x.replace("/", "\\"), f" {y} ", z.replace(".", ","), "ok"] for x, y, z in table[1:]]
    write([[*table[0], "Note"], *sorted(body), [""] * 4], "filled in.csv", delimiter=";")
    assert json.loads(mbtool("check", "report", "filled in.csv", "--json").stdout) == expected


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda table: [*table[:-1], [table[-1][0], "", "1"]], "1 of the 50 images have no label"),
        (lambda table: table[:-1], "Rows were removed"),
        (lambda table: [*table, ["support/arc/000.png", "arc", "1"]], "Rows were added"),
        (lambda table: [*table, table[1]], "Rows were added"),
    ],
)
def test_only_the_sample_as_it_was_drawn_is_reported(spoil, message):
    write(spoil(filled()))
    assert message in mbtool("check", "report", "sample.csv", exit_code=2).stderr


def test_a_class_that_the_classifier_lacks_is_counted_and_stays_text():
    table = filled()
    for row in table[1:16]:
        row[1] = "<b>other"
    write(table)
    found = report()
    other = found["per_class"]["<b>other"]
    assert other["count"]["estimate"] > 15 and other["recall"]["estimate"] == 0
    assert other["precision"]["estimate"] is None is found["accepted_error"]["estimate"]
    assert found["accepted"] == 0 and "too many" in found["warnings"][0]
    page = mbtool("check", "report", "sample.csv", "--html").stdout
    assert "&lt;b&gt;other" in page and "<b>other" not in page and "builtin:characters" in page
    assert "<b>other" in mbtool("check", "report", "sample.csv").stdout


def test_a_sample_is_repeatable_and_never_replaces_verdicts():
    first = rows()
    mbtool(*DRAW, "--count", 50, "--out", "sample.csv")
    assert rows() == first
    mbtool(*DRAW, "--count", 50, "--out", "sample.csv", "--seed", 1)
    assert rows() != first
    write(table := filled())
    assert "--force" in mbtool(*DRAW, "--out", "sample.csv", exit_code=2).stderr
    assert rows()[1:] == table[1:] and report()["judged"] == 50
    Path("sample.csv.check.h5").unlink()
    assert "is missing" in mbtool("check", "report", "sample.csv", exit_code=1).stderr


def test_python_draws_the_same_sample_and_never_an_example():
    classifier = load("builtin:characters").adapt("support")
    assert classifier.draw_check("folder", count=50).paths == read_check("sample.csv")[0].paths
    check = classifier.draw_check(["folder/zigzag", "support", "folder/zigzag"])
    found = check.report(dict.fromkeys(check.paths, "zigzag"))
    assert (found.images, found.judged) == (25, 10)
    assert found.per_class["zigzag"].count.interval == (12, 12)
