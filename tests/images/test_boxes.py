"""A box gives the pixels that Pillow cuts from the upright image."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from mbtool.images.boxes import Box, with_box
from mbtool.images.decoding import upright
from tests.tiny import mbtool

PIXELS = np.random.default_rng(0).integers(0, 256, (40, 60, 3), np.uint8)
BOX = Box(3, 5, 20, 31)


def part_of(path, box=BOX):
    return np.asarray(upright(Path(with_box(str(path), box))))


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", ["png", "jpg", "tif"])
def test_a_box_is_in_pixels_of_the_upright_image(tmp_path, orientation, suffix):
    (exif := Image.Exif())[0x0112] = orientation
    Image.fromarray(PIXELS).save(path := tmp_path / f"a.{suffix}", exif=exif)
    expected = ImageOps.exif_transpose(Image.open(path)).crop(BOX)
    np.testing.assert_array_equal(part_of(path), expected)


def test_a_deep_image_and_a_large_one_keep_their_detail(tmp_path):
    tifffile.imwrite(tmp_path / "deep.tif", PIXELS.astype(np.uint16) * 257)
    np.testing.assert_array_equal(part_of(tmp_path / "deep.tif"), PIXELS[5:31, 3:20])
    Image.fromarray(PIXELS).resize((4200, 2800)).save(large := tmp_path / "large.jpg")
    assert part_of(large, Box(3000, 2000, 3200.5, 9999)).shape == (800, 201, 3)
    assert part_of(large, Box(0, 0, 4200, 2400)).shape == (1200, 2100, 3)


@pytest.fixture
def sheet(support, tmp_path, monkeypatch):
    """One image with all the drawings side by side, and a table of their boxes."""
    monkeypatch.chdir(tmp_path)
    paths = sorted(support.glob("*/*"))
    Image.fromarray(np.hstack([Image.open(path) for path in paths])).save("sheet.png")
    rows = [f"sheet.png,{x.parent.name},{64 * n},0,{64 * n + 64},64" for n, x in enumerate(paths)]
    Path("boxes.csv").write_text("\n".join(["path,label,xmin,ymin,xmax,ymax", *rows]))
    return ["predict", "builtin:characters"]


def test_boxes_answer_as_their_crops_do_and_come_back_as_support(sheet, support):
    def answers(examples, queries):
        found = json.loads(mbtool(*sheet, "--support", examples, queries, "--json").stdout)
        return found["predictions"]

    crops, boxes = answers(support, support), answers("boxes.csv", "boxes.csv")
    assert [x["probabilities"] for x in boxes] == [x["probabilities"] for x in crops]
    assert (boxes[1]["path"], boxes[1]["box"]) == ("sheet.png", [64, 0, 128, 64])
    outputs = ["--csv", "--out", "out.csv", "--features", "features.npz"]
    mbtool(*sheet, "--support", support, "boxes.csv", *outputs)
    header, *rows = csv.reader(Path("out.csv").read_text().splitlines())
    assert header[5:] == ["decision", *Box._fields, "p(arc)", "p(hook)", "p(zigzag)"]
    assert float(rows[1][-3]) == pytest.approx(boxes[1]["probabilities"]["arc"], rel=1e-3)
    Path("checked.csv").write_text(
        "\n".join(",".join(row) for row in [[*header, "checked"], *([*x, "x"] for x in rows)])
    )
    assert answers("checked.csv", "boxes.csv") == boxes
    kept = np.load("features.npz")
    assert len(kept["features"]) == len(kept["paths"]) == 15 and kept["boxes"][1, 0] == 64


def test_a_check_draws_boxes(sheet, queries):
    mbtool("check", "draw", sheet[1], "--support", queries, "boxes.csv", "--out", "sample.csv")
    Path("sample.csv").write_text(Path("sample.csv").read_text().replace("png,,", "png,arc,"))
    report = json.loads(mbtool("check", "report", "sample.csv", "--json").stdout)
    assert (report["judged"], len(report["mistakes"])) == (15, 7)


@pytest.mark.parametrize(
    ("box", "cause"),
    [
        ("9,0,9,5", "no area"),
        ("0.1,0.1,0.5,0.5", "shares"),
        ("1,2,,", "not four numbers"),
        ('"1,200",0,1300,9', "thousands"),
    ],
)
def test_a_wrong_box_is_refused_by_its_row(sheet, support, box, cause):
    Path("bad.csv").write_text(f"path,xmin,ymin,xmax,ymax\nsheet.png,0,0,9,9\nsheet.png,{box}")
    refused = mbtool(*sheet, "--support", support, "bad.csv", exit_code=1)
    assert "row 3" in refused.stderr and cause in refused.stderr and not refused.stdout
