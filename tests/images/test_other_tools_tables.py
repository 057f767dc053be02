"""Boxes and labels as other tools and spreadsheets write them."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

from mbtool.errors import MbtoolError
from mbtool.images.decoding import upright
from mbtool.images.queries import images_in
from mbtool.inference import LabelSource, load
from tests.tiny import mbtool

RUN, CORNERS = "builtin:characters", "xmin,ymin,xmax,ymax"


@pytest.fixture(autouse=True)
def scene(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.new("RGB", (1500, 500)).save("scene.jpg")


def boxes(header, *rows, **options):
    with Path("boxes.csv").open("w", newline="") as file:
        csv.writer(file).writerows(
            [["path", *header.split(",")], *(["scene.jpg", *x] for x in rows)]
        )
    return [each.box for each in images_in(LabelSource("boxes.csv", **options))]


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("x1,y1,x2,y2", [550, 50, 950, 450]),
        ("Left,Top,Right,Bottom", [950, 450, 550, 50]),
        (
            "bbox_x,bbox_y,bbox_width,bbox_height,image_width,image_height",
            [550, 50, 400, 400, 1500, 500],
        ),
        ("x_center,y_center,width,height", [750, 250, 400, 400]),
        (f"width,height,{CORNERS}", [1500, 500, 550, 50, 950, 450]),
        (f"width,height,{CORNERS}", [400, 400, 550, 50, 950, 450]),
    ],
)
def test_the_usual_headers_give_the_same_box(header, row):
    assert boxes(header, row) == [(550, 50, 950, 450)]


@pytest.mark.parametrize(
    ("header", "rows", "message"),
    [
        ("a,b,c,d", [[1, 2, 300, 400], [5, 6, 300, 400]], "numbers that were not used: a, b"),
        ("bbox", [["[1, 2, 300, 400]"], ["[5, 6, 300, 400]"]], "numbers that were not used"),
        (f"width,height,{CORNERS}", [[500, 1500, 5, 5, 400, 400]], "upright image is 1500 by 500"),
        (CORNERS, [[3.333, 10, 30, 90], [36.667, 10, 63.5, 90]], "as if in percent"),
        (CORNERS, [[550, 50, 950, 450], ["1.050", 50, "1.450", 450]], "thousands or decimals"),
    ],
)
def test_what_may_be_misread_is_refused(header, rows, message):
    with pytest.raises(MbtoolError, match=message):
        boxes(header, *rows)


def test_named_columns_are_taken_at_their_word():
    assert boxes("a,b,c,d", [1.5, 2, 30, 40], box_columns="abcd") == [(1.5, 2, 30, 40)]
    assert boxes("a,b,w,h", [1, 2, 30, 40], box_columns="abwh") == [(1, 2, 31, 42)]


def test_a_table_with_no_rows_gives_no_answers(support):
    boxes(CORNERS)
    result = mbtool("predict", RUN, "--support", support, "boxes.csv", "--json")
    assert json.loads(result.stdout)["predictions"] == [] and "has no rows" in result.stderr


def test_verdicts_that_lost_their_zeros_are_meant_and_a_question_mark_is_none(support, queries):
    check = (
        load(RUN)
        .adapt({"01": [support / "arc"], "02": [support / "hook"]})
        .draw_check([queries / "arc"])
    )
    first, second = check.paths
    assert check.report({first: "1", second: "1.0"}).error.estimate == 0
    for verdict, message in (("?", "no label"), ("N/A", "no label"), ("01|02", "one class")):
        with pytest.raises(MbtoolError, match=message):
            check.report({first: "01", second: verdict})


@pytest.mark.parametrize("label", ["None", "a|b"])
def test_a_label_of_two_meanings_is_refused_until_it_is_kept(support, label):
    Path("labels.csv").write_text(
        f"path,label\nsupport/arc/000.PNG,arc\nsupport/hook/000.png,{label}"
    )
    with pytest.raises(MbtoolError, match="--keep-class"):
        load(RUN).adapt("labels.csv")
    assert {*load(RUN).adapt(LabelSource("labels.csv", keep_classes=[label])).classes} == {
        "arc",
        label,
    }


@pytest.mark.parametrize(
    "options",
    [
        {"compression": "jpeg2000", "compressionargs": {"reversible": True}},
        {"compression": "webp", "compressionargs": {"lossless": True}},
        {"bigtiff": True, "byteorder": ">"},
    ],
)
def test_tiffs_that_pillow_lacks_are_read(options):
    pixels = np.random.default_rng(0).integers(40, 200, (32, 48, 3), np.uint8)
    tifffile.imwrite("a.tif", pixels, photometric="rgb", **options)
    np.testing.assert_array_equal(upright("a.tif"), pixels)


@pytest.mark.parametrize("style", ["--jsonl", "--csv"])
def test_a_waiting_caller_gets_a_line_for_an_unreadable_file(support, style):
    printed = mbtool(
        "predict", RUN, "--support", support, "-", style, stdin="gone.png\nscene.jpg\n"
    ).stdout
    *_, first, second = printed.splitlines()
    assert "gone.png" in first and "scene.jpg" in second
