"""What other tools write is read as its makers meant it, or the message names the cause."""

import json
import shutil
from pathlib import Path

import pytest
from PIL import Image, ImageDraw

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
    Path("set/test").mkdir()
    shutil.copy("support/hook/000.png", "set/test/im 0.png")  # a folder that has only some names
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


@pytest.mark.parametrize("marker", ["NA", "NaN", "#N/A", "None", "NULL", "unlabeled", "-"])
def test_a_marker_is_no_label_unless_it_is_kept(flat, marker):
    rows = (f"train/{stem}.png,{label.replace('zigzag', marker)}" for stem, label in flat.items())
    model, table = load("builtin:characters"), write("set/labels.csv", "path,label", rows)
    classifier = model.adapt(table)
    assert classifier.classes == ["arc", "hook"] and "--keep-class" in str(
        classifier.report.warnings
    )
    assert marker in model.adapt(LabelSource(table, keep_classes=[marker])).classes


def test_a_folder_of_untagged_images_and_masks_teach_nothing(flat, queries):
    plain = examples_of("support")
    shutil.copytree(queries / "arc", "support/no_label")
    ImageDraw.Draw(mask := Image.new("1", (64, 64))).ellipse([9, 9, 40, 30], fill=1)
    Path("support/hook/masks").mkdir()
    for name in ("arc/000_mask", "arc/000_mask_1", "hook/masks/001"):
        mask.save(f"support/{name}.png")
    assert examples_of("support") == plain
    Path("support/zigzag").rename("support/none")
    command = ["predict", "builtin:characters", "--support", "support", queries, "--json"]
    document = json.loads(mbtool(*command, "--keep-class", "no_label").stdout)
    assert document["classes"] == ["arc", "hook", "no_label", "none"]
    assert "3 files look like the masks" in str(document["warnings"])


@pytest.mark.parametrize(
    ("cell", "teaches"),
    [
        *((x, False) for x in ("FALSE", "no", "0", "0.0", "NA", "FALSCH")),
        ("TRUE", True),
        ("x", True),
    ],
)
def test_an_unticked_box_confirms_no_guess(flat, queries, cell, teaches):
    row = f"queries/arc/020.png,hook,0.5,0.5,hook,{cell}"
    table = write("guesses.csv", "path,label,confidence,unknown,set,checked", [row])
    assert len(examples_of("support", table)) == 15 + teaches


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
