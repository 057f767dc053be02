"""The jobs of the labelling page, done in Chromium."""

import csv
import re
from pathlib import Path

from playwright.sync_api import expect

from tests.browser import needs_browser
from tests.labelling.conftest import CLASSES, labels, wait_until_read, write_labels
from tests.tiny import mbtool

pytestmark = needs_browser
MARKUP = "<img src=x onerror=alert(1)> &amp;"


def current_name(page):
    return page.locator("#grid .current:not(.done) img").get_attribute("alt")


def type_class(page, label):
    page.keyboard.press("n")
    page.keyboard.type(label)
    page.keyboard.press("Enter")


def expect_labels(page, count):
    expect(page.locator("#saved")).to_contain_text(f"{count} labelled")


def test_from_no_labels_to_done(large_inbox, start, page):
    page.goto(start("--max-error", "0.2")[1])
    expect(page.locator("#grid figure")).to_have_count(24)
    stages, judged = set(), 0
    while True:
        expect(page.locator("#grid .current:not(.done), #done:visible")).to_have_count(1)
        if page.locator("#done").is_visible():
            break
        stages.add(stage := page.locator("#view-hint").inner_text().split(":")[0])
        if stage == "Checking" and page.locator("#grid .current .aside").count():
            expect(page.locator("#grid .meter")).to_have_count(0)
        type_class(page, current_name(page).split("-")[0])
        expect_labels(page, judged := judged + 1)
        wait_until_read(page.url.split("#")[0])
        page.evaluate("import('./page/sync.js').then((sync) => sync.renew())")
    assert "Checking" in stages and judged < 60
    expect(page.locator("#view-title")).to_have_text("Done")
    expect(page.locator("#done .meaning")).to_contain_text(f"mbtool the other {150 - judged}")
    expect(page.locator("#curve")).to_be_visible()
    page.get_by_role("button", name="Sort and save").click()
    expect(page.locator("#done output")).to_contain_text("saved as inbox")
    copies = list(Path("sorted").glob("*/*.png"))
    assert len(copies) == 150 and all(x.name.startswith(x.parent.name) for x in copies)
    assert "inbox: arc (" in mbtool("list").stdout


def test_one_key_confirms_a_group_and_a_typed_name_is_no_command(start, page):
    write_labels(3)
    page.goto(start()[1])
    odd, guess = current_name(page), page.locator("#grid h3 bdi").first.inner_text()
    group = page.locator("#grid .guess", has_text=guess).count()
    page.keyboard.type("metal")
    page.keyboard.press("Enter")
    expect_labels(page, 10)
    page.keyboard.press("z")
    expect_labels(page, 9)
    page.keyboard.press("y")
    expect_labels(page, 10)
    assert labels()[odd] == "metal" and current_name(page) != odd
    page.keyboard.press("z")
    expect(page.locator("#grid .guess", has_text=guess)).to_have_count(group)
    page.keyboard.press("Shift+Enter")
    expect_labels(page, 9 + group)
    assert group > 1 and list(labels().values())[9:] == [guess] * group


def test_a_renamed_class_is_gone_before_the_server_has_answered(start, page):
    write_labels(3)
    page.goto(start()[1])
    name, held = current_name(page), []
    page.route("**/api/rename", lambda route: held.append(route))
    page.get_by_role("button", name="Edit hook").click()
    page.get_by_label("New name").fill("crook")
    page.keyboard.press("Enter")
    expect(page.locator("#classes bdi")).to_have_text(["arc", "crook", "zigzag"])
    page.locator("#grid").focus()
    page.keyboard.press("2")
    while not held:
        page.wait_for_timeout(20)
    held[0].continue_()
    expect_labels(page, 10)
    assert labels()[name] == "crook" and "hook" not in labels().values()


def test_a_check_for_later_images_sorts_and_saves_its_own_classifier(start, page):
    write_labels(5, "inbox/arc-005.png,arc")
    page.goto(start()[1])
    page.get_by_role("button", name="Check", exact=True).click()
    page.get_by_label("Images to judge").fill("30")
    page.get_by_role("button", name="Start a check").click()
    expect(page.locator("#grid figure")).to_have_count(30)
    expect(page.locator("#grid .meter")).to_have_count(0)
    for done in range(30):
        expect(page.locator("#check-progress span")).to_have_text(f"{done} of 30 judged")
        expect(page.locator("#grid .current")).not_to_have_class(re.compile("done"))
        type_class(page, current_name(page).split("-")[0])
    expect(page.locator("#check-result .figure")).to_have_text(re.compile(r"\d\d guesses accepted"))
    expect(page.locator("#check-result tbody tr")).to_have_count(3)

    page.locator("#grid figcaption").first.click()
    page.keyboard.press("0")
    page.keyboard.press("Enter")  # which declines
    expect(page.locator("#question-dialog p")).to_contain_text("changes a verdict")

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
        page.get_by_role("button", name="Download the answers").click()
    rows = list(csv.DictReader(Path(download.value.path()).read_text("utf-8-sig").splitlines()))
    assert (len(rows), sum(row["checked"] == "yes" for row in rows)) == (60, 46)


def test_selecting_renaming_undoing_and_browsing(start, page):
    write_labels(8, "inbox/arc-019.png,hook")
    process, address = start("--max-error", "0.01")
    page.goto(address)
    expect(page.locator("#suspect-count")).to_have_text("1")
    page.get_by_role("button", name="Suspects").click()
    expect(page.locator("#grid figure")).to_contain_text(["looks like arc"])
    page.keyboard.press("Enter")
    expect(page.locator("#suspect-count")).to_be_hidden()
    assert labels()["arc-019.png"] == "arc"

    page.get_by_role("button", name="Label", exact=True).click()
    expect(page.locator("#grid .current")).to_have_count(1)
    for key in ("s", "0", "Shift+ArrowRight", "Shift+ArrowRight"):
        page.keyboard.press(key)
    expect(page.locator("#target")).to_have_text("3 images selected")
    type_class(page, MARKUP)
    expect(page.locator("#classes bdi").last).to_have_text(MARKUP)
    assert list(labels().values())[-5:] == ["skipped", "none", *[MARKUP] * 3]
    page.keyboard.press("z")
    expect(page.locator("#classes li")).to_have_count(3)

    page.get_by_role("button", name="Edit hook").click()
    page.get_by_label("New name").fill("arc")
    page.keyboard.press("Enter")
    expect(page.locator("#classes bdi")).to_have_text(["arc", "zigzag"])
    expect(page.locator("#toast")).to_contain_text("merged “hook” into “arc”, for 8 images")
    expect(page.locator("#classes kbd")).to_have_text(["1", "3"])
    page.get_by_role("button", name="Undo").click()
    expect(page.locator("#classes li")).to_have_count(3)

    page.get_by_role("button", name="Browse zigzag").click()
    page.locator("[name=show]").select_option("labelled")
    expect(page.locator("#grid figure")).to_have_count(8)
    page.reload()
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


def test_the_mouse_typing_and_the_filters_label_only_what_they_show(start, page):
    write_labels(3, "inbox/arc-019.png,paper cup")
    page.goto(start()[1])
    name = current_name(page)
    type_class(page, "cup")
    expect_labels(page, 11)
    second = current_name(page)
    page.locator("#classes .show", has_text="zigzag").click()
    expect_labels(page, 12)
    assert (labels()[name], labels()[second]) == ("cup", "zigzag")
    page.get_by_role("button", name="Skip these").dblclick(delay=150)
    expect(page.locator("#saved")).to_contain_text("22 skipped")

    page.get_by_role("button", name="Browse", exact=True).click()
    expect(page.locator("#grid figure")).to_have_count(60)
    before = labels()
    page.locator("[name=order]").focus()
    for key in ("ArrowDown", "s", "1", "ArrowDown"):
        page.keyboard.press(key)
        expect(page.locator("#grid")).to_have_attribute("aria-busy", "false")
    expect(page.locator("[name=order]")).to_be_focused()
    assert labels() == before


def test_enter_neither_presses_a_button_again_nor_judges_blindly(start, page):
    write_labels(3)
    page.goto(start()[1])
    name = current_name(page)
    page.get_by_role("button", name="CSV").click()
    page.keyboard.press("Escape")
    page.keyboard.press("Enter")
    expect_labels(page, 10)
    assert name in labels()
    page.get_by_role("button", name="Check", exact=True).click()
    for _ in range(2):  # the second check is of the same classifier
        page.get_by_label("Images to judge").fill("5")
        page.get_by_role("button", name="Start a check").click()
        expect(page.locator("#grid .current")).to_have_count(1)
        for key in ("Enter", "Enter", "Enter", "Escape"):
            page.keyboard.press(key)
        page.get_by_role("button", name="Give up").click()
        page.get_by_role("button", name="Go on", exact=True).click()
        expect(page.locator("#grid figure")).to_have_count(0)
    assert len(labels()) == 10


def test_labels_that_a_spreadsheet_overwrote_are_offered_back(start, page):
    write_labels(2)
    older = Path("labels.csv").read_text()
    page.goto(start()[1])
    expect(page.locator("#grid figure")).to_have_count(24)
    for key in "123":
        page.keyboard.press(key)
    expect_labels(page, 9)
    before = labels()
    Path("labels.csv").write_text(older + '\n"inbox/arc-010.png,arc\ninbox/arc-011.png,arc')
    expect(page.locator("#banner")).to_contain_text("row 8 opens a quote")
    page.get_by_role("button", name="CSV").click()
    page.get_by_role("button", name="Download the answers").click()
    expect(page.locator("#toast")).to_contain_text("row 8")
    page.keyboard.press("Escape")
    Path("labels.csv").write_text(older)
    expect(page.locator("#banner")).to_contain_text("3 changes of yours vanished")
    page.get_by_role("button", name="Bring them back").click()
    expect(page.locator("#banner .notice")).to_have_count(0)
    assert labels() == before
