"""What other tools write is read as its makers meant it, or the message names the cause."""

import json
import shutil
from pathlib import Path

import pytest

from mbtool.images.folders import file_names_under
from mbtool.inference import LabelSource, MbtoolError, load
from tests.examples import contents_of
from tests.tiny import mbtool

CLASSES = ("arc", "hook", "zigzag")


@pytest.fixture
def flat(support, tmp_path, monkeypatch):
    """The support set in one folder, as {stem: label}."""
    monkeypatch.chdir(tmp_path)
    Path("set/train").mkdir(parents=True)
    labels = {}
    for number, path in enumerate(sorted(support.glob("*/*"))):
        shutil.copy(path, f"set/train/im {number}.png")
        labels[f"im {number}"] = path.parent.name
    return labels


def examples_of(*sources):
    return set(contents_of(load("builtin:characters").adapt(*sources)))


def write(path, header, rows):
    Path(path).write_text("\n".join([header, *rows]))
    return path


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("image,label", "{stem}.png,{label}"),
        ("ImageId,LabelName", "{stem},{label}"),
        ("id,target", "{stem},{label}"),
        ("id,image,choice", "7,/data/upload/1/0a1b2c3d-{stem}.png,{label}"),
        ("image,choice", "/data/local-files/?d=train/{quoted}.png,{label}"),
        ("image_url,class", "https://example.org/pictures/{quoted}.png?size=2,{label}"),
        ("path,label", "C:\\Users\\me\\train\\{stem}.png,{label}"),
        ("filename, arc, hook, zigzag, Unlabeled", "{stem}.png, {arc:d}, {hook:d}, {zigzag:d}, 0"),
    ],
)
def test_another_tools_table_gives_the_same_examples(flat, header, row):
    rows = [
        row.format(stem=stem, quoted=stem.replace(" ", "%20"), label=label, **flags)
        for stem, label in flat.items()
        for flags in [{name: name == label for name in CLASSES}]
    ]
    assert examples_of(write("set/labels.csv", header, rows)) == examples_of("support")


def test_two_files_that_fit_are_named_and_a_lost_file_takes_no_other(flat):
    table = write("set/labels.csv", "image,label", (f"{x}.png,{y}" for x, y in flat.items()))
    shutil.copytree("set/train", "set/test")
    shutil.copy("support/hook/000.png", "set/test/im 0.png")
    with pytest.raises(MbtoolError, match=r"Two files fit 'im 0.png'.*set/test.*set/train"):
        examples_of(table)
    rows = [f"/old/{x.parent.name}/{x.name},{x.parent.name}" for x in Path("support").glob("*/*")]
    Path("support/arc/004.png").unlink()
    assert examples_of(write("support/labels.csv", "path,label", rows)) == examples_of("support")


def test_a_file_is_never_chosen_by_the_company_that_it_keeps(flat):
    table = write("set/labels.csv", "image,label", (f"{x}.png,{y}" for x, y in flat.items()))
    Path("set/test").mkdir()
    shutil.copy("support/hook/000.png", "set/test/im 0.png")  # a folder that has only some names
    with pytest.raises(MbtoolError, match=r"Two files fit 'im 0.png'.*Put the table in the folder"):
        examples_of(table)
    assert examples_of(shutil.move(table, "set/train")) == examples_of("support")


def test_a_row_takes_no_file_of_another_folder_or_of_another_row(flat):
    rows = ["/old/arc/000.png,arc", "/old/arc/004.png,arc", "/old/hook/001.png,hook"]
    Path("support/arc/004.png").unlink()  # hook/004.png is there, and has no row
    classifier = load("builtin:characters").adapt(write("support/labels.csv", "path,label", rows))
    assert [each.path for each in classifier.report.skipped] == ["/old/arc/004.png"]
    rows = ["/monday/im 0.png,arc", "/tuesday/im 0.png,hook"]
    with pytest.raises(MbtoolError, match=r"Both '/monday/im 0.png' and '/tuesday/im 0.png'"):
        examples_of(write("set/labels.csv", "path,label", rows))


def test_a_folder_or_an_archive_is_read_by_its_own_table(flat):
    write("set/metadata.csv", "file_name,label", (f"train/{x}.png,{y}" for x, y in flat.items()))
    archive = shutil.make_archive("set", "zip", ".", "set")
    assert examples_of("set") == examples_of(archive) == examples_of("support")
    write("set/metadata.csv", "file_name,label", [f"{Path('support/arc/000.png').resolve()},arc"])
    with pytest.raises(MbtoolError, match="files that the archive lacks"):
        examples_of(shutil.make_archive("set", "zip", ".", "set"))


def test_any_header_can_be_named(flat):
    rows = (f"train/{stem}.png,x,{label}" for stem, label in flat.items())
    table = write("set/labels.csv", "Scan,class,Diagnosis", rows)
    named = ["--path-column", "scan", "--label-column", "Diagnosis", "--json"]
    score = mbtool("score", "builtin:characters", "--support", table, table, *named)
    assert json.loads(score.stdout)["classes"] == list(CLASSES)
    assert json.loads(mbtool("prepare", table, *named).stdout)["images"] == 15
    with pytest.raises(MbtoolError, match="no column named 'Diagnoses'"):
        examples_of(LabelSource(table, "scan", "Diagnoses"))  # and not the column `class`
    plain = write("plain.csv", "path,label", ["support/arc/000.png,arc"])
    sources = (LabelSource(each, "scan", "Diagnosis") for each in (table, plain))
    assert examples_of(*sources) == examples_of("support")


def test_a_folder_whose_table_is_broken_is_not_taken_for_one_class(flat):
    write("set/train/labels.csv", "path,label", ["im 0.png,arc", "im 9.png,hook,bent"])
    with pytest.raises(MbtoolError, match="row 3 has more cells"):
        examples_of("set/train")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[{"image": "a.png", "label": "arc"}]', "is JSON"),
        ('<?xml version="1.0"?>\n<annotations/>', "is XML"),
        ("path\nsupport/arc/000.png", "no column of labels: only 'path'"),
        ("path,label\nsupport/arc/000.png,", "Every label in labels.txt is blank"),
        ("path,arc,hook\nsupport/arc/000.png,1,1", "row 2 gives its image several classes"),
    ],
)
def test_a_message_names_the_cause(flat, text, message):
    with pytest.raises(MbtoolError, match=message):
        examples_of(write("labels.txt", text, []))


@pytest.mark.parametrize("marker", ["NA", "NaN", "#N/A", "NULL", "unlabeled", "-"])
def test_a_marker_is_no_label_unless_it_is_kept(flat, marker):
    rows = (f"train/{stem}.png,{label.replace('zigzag', marker)}" for stem, label in flat.items())
    model, table = load("builtin:characters"), write("set/labels.csv", "path,label", rows)
    classifier = model.adapt(table)
    assert classifier.classes == ["arc", "hook"] and "--keep-class" in str(
        classifier.report.warnings
    )
    assert marker in model.adapt(LabelSource(table, keep_classes=[marker])).classes


def test_a_folder_of_untagged_images_teaches_nothing(flat, queries):
    plain = examples_of("support")
    shutil.copytree(queries / "arc", "support/no_label")
    assert examples_of("support") == plain
    Path("support/zigzag").rename("support/none")
    command = ["predict", "builtin:characters", "--support", "support", queries, "--json"]
    document = json.loads(mbtool(*command, "--keep-class", "no_label").stdout)
    assert document["classes"] == ["arc", "hook", "no_label", "none"]


@pytest.mark.parametrize("name", ["arc/000_mask", "arc/000_mask_1", "hook/masks/001"])
def test_what_may_be_a_mask_is_refused_whatever_it_shows(flat, queries, name):
    (mask := Path(f"support/{name}.png")).parent.mkdir(exist_ok=True)
    mask.with_suffix(".txt").touch()
    assert len(examples_of("support")) == 15
    shutil.copy(queries / "arc/020.png", mask)
    with pytest.raises(MbtoolError, match=rf"named like masks.*{mask.name}.*in a table"):
        examples_of("support")
    rows = (f"{x},{x.parts[1]}" for x in Path("support").rglob("*.png"))
    assert len(examples_of(write("labels.csv", "path,label", rows))) == 16


@pytest.mark.parametrize(
    ("cell", "teaches"),
    [
        *((x, False) for x in ("FALSE", "no", "0", "0.0", "NA", "")),
        *((x, True) for x in ("TRUE", "x", "yes", "1", "\u2713")),
    ],
)
def test_an_unticked_box_confirms_no_guess(flat, queries, cell, teaches):
    row = f"queries/arc/020.png,hook,0.5,0.5,hook,{cell}"
    table = write("guesses.csv", "path,label,confidence,unknown,set,checked", [row])
    assert len(examples_of("support", table)) == 15 + teaches


@pytest.mark.parametrize("cell", ["FALSCH", "nej", "not yet", "WAHR"])
def test_an_unknown_word_confirms_no_guess(flat, queries, cell):
    row = f"queries/arc/020.png,hook,0.5,0.5,hook,{cell}"
    table = write("guesses.csv", "path,label,confidence,unknown,set,checked", [row])
    with pytest.raises(MbtoolError, match=f"row 2 has '{cell}' in the column 'checked'.*Write x"):
        examples_of("support", table)


def test_a_folder_of_any_depth_is_walked(tmp_path):
    folders = [tmp_path / "/".join("d" * depth) for depth in range(1, 1101)]
    for folder in folders:
        folder.mkdir()
    (file := folders[-1] / "a.png").touch()
    try:
        assert list(file_names_under(folders[0])) == [str(file)]
    finally:  # which pytest's own recursion could not do
        file.unlink()
        for folder in reversed(folders):
            folder.rmdir()
