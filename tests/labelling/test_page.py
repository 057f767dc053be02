"""The jobs of the labelling page, done in Chromium."""

import csv
import re
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser import needs_browser
from tests.labelling.conftest import CLASSES
from tests.tiny import mbtool

pytestmark = needs_browser
MARKUP = "<img src=x onerror=alert(1)> &amp;"
expect.set_options(timeout=30_000)


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, faults = browser.new_page(viewport={"width": 1366, "height": 768}), []
        page.on("pageerror", faults.append)
        page.on("request", lambda x: "//127.0.0.1:" in x.url or faults.append(x.url))
        yield page
        assert not faults


def labels():
    with Path("labels.csv").open(encoding="utf-8", newline="") as file:
        return {Path(row["path"]).name: row["label"] or row["how"] for row in csv.DictReader(file)}


def current_name(page):
    return page.locator("#grid .current:not(.done) img").get_attribute("alt")


def type_class(page, label):
    page.keyboard.press("n")
    page.keyboard.type(label)
    page.keyboard.press("Enter")


def expect_labels(page, count):
    expect(page.locator("#saved")).to_contain_text(f"{count} label")


def test_from_no_labels_to_a_checked_and_sorted_folder(start, page):
    page.goto(start()[1])
    expect(page.locator("#grid figure")).to_have_count(12)
    for done in range(1, 16):
        type_class(page, current_name(page).split("-")[0])
        expect_labels(page, done)
    name = current_name(page)
    expect(page.locator("#offer")).to_have_text(name.split("-")[0])
    page.keyboard.press("Enter")
    expect_labels(page, 16)
    assert all(name.startswith(label) for name, label in labels().items())

    page.get_by_role("button", name="Check", exact=True).click()
    page.get_by_label("Images to judge").fill("30")
    page.get_by_role("button", name="Start a check").click()
    expect(page.locator("#grid figure")).to_have_count(30)
    expect(page.locator("#grid .meter")).to_have_count(0)
    expect(page.locator("#backing")).to_contain_text("cannot back an error of 10%")
    for done in range(30):
        expect(page.locator("#check-progress span")).to_have_text(f"{done} of 30 judged")
        expect(page.locator("#grid .current")).not_to_have_class(re.compile("done"))
        type_class(page, current_name(page).split("-")[0])
    expect(page.locator("#check-result .figure")).to_have_text(re.compile(r"\d\d answers accepted"))
    expect(page.locator("#check-result tbody tr")).to_have_count(3)

    page.get_by_role("button", name="Sort into folders").click()
    page.get_by_role("button", name="Sort", exact=True).click()
    expect(page.locator("#sort-dialog output")).to_contain_text("Sorted")
    copies = list(Path("sorted").glob("*/*.png"))
    assert len(copies) == 60
    assert all(x.name.startswith(x.parent.name) for x in copies if x.parent.name in CLASSES)
    page.keyboard.press("Escape")

    page.get_by_role("button", name="Save classifier").click()
    page.keyboard.press("Enter")
    expect(page.locator("#save-dialog output")).to_contain_text("Saved")
    page.keyboard.press("Escape")
    assert "mine: arc (" in mbtool("list").stdout
    page.get_by_role("button", name="CSV").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download the answers").click()
    rows = list(csv.DictReader(Path(download.value.path()).read_text().splitlines()))
    assert (len(rows), sum(row["checked"] == "yes" for row in rows)) == (60, 46)


def test_selecting_renaming_undoing_and_browsing(start, page):
    given = [f"inbox/{x}-00{n}.png,{x}" for x in CLASSES for n in range(8)]
    Path("labels.csv").write_text("\n".join(["path,label", *given, "inbox/arc-019.png,hook"]))
    process, address = start()
    page.goto(address)
    expect(page.locator("#suspect-count")).to_have_text("1")
    page.get_by_role("button", name="Suspects").click()
    expect(page.locator("#grid figure")).to_contain_text(["looks like arc"])
    page.keyboard.press("Enter")
    expect(page.locator("#suspect-count")).to_be_hidden()
    assert labels()["arc-019.png"] == "arc"

    page.get_by_role("button", name="Label", exact=True).click()
    expect(page.locator("#grid figure")).to_have_count(12)
    for key in ("s", "0", "Shift+ArrowRight", "Shift+ArrowRight"):
        page.keyboard.press(key)
    expect(page.locator("#target")).to_have_text("3 images selected")
    type_class(page, MARKUP)
    expect(page.locator("#classes bdi").last).to_have_text(MARKUP)
    assert list(labels().values())[-5:] == ["skipped", "none", *[MARKUP] * 3]
    page.keyboard.press("z")
    expect(page.locator("#classes li")).to_have_count(3)

    page.get_by_role("button", name="Rename or merge hook").click()
    page.get_by_label("New name").fill("arc")
    page.keyboard.press("Enter")
    expect(page.locator("#classes bdi")).to_have_text(["arc", "zigzag"])
    page.get_by_role("button", name="Undo").click()
    expect(page.locator("#classes li")).to_have_count(3)

    page.locator("#classes .show", has_text="zigzag").click()
    page.get_by_label("Show").select_option("labelled")
    expect(page.locator("#grid figure")).to_have_count(8)
    page.locator("#grid img").first.click()
    expect(page.locator("#detail .probabilities bdi").first).to_have_text("zigzag")
    expect(page.locator("#detail .nearest figcaption")).to_have_text(["zigzag"] * 6)
    page.keyboard.press("Escape")

    before = labels()
    process.kill()
    page.keyboard.press("1")
    expect(page.locator("#banner")).to_contain_text("The server has stopped")
    expect(page.locator("#grid .own").first).to_have_text("zigzag")
    assert labels() == before
