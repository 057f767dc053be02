"""From ten good parts to named defects, in Chromium."""

import json
import threading
from pathlib import Path

import pytest
import requests
from playwright.sync_api import expect

from mbtool.images.labels_file import opened_labels
from mbtool.inference import Predictor, load
from mbtool.labelling import overview
from mbtool.labelling.project import Project
from tests.browser import needs_browser
from tests.labelling.conftest import labels
from tests.parts import write_parts
from tests.tiny import mbtool

pytestmark = needs_browser


def test_a_group_of_unknown_images_becomes_a_class(photos, start, page):
    write_parts(Path("belt"), 4, "stain", 400), write_parts(Path("belt"), 4, "hole", 500)
    options = ["--run", *map(str, photos), "--support", "good"]
    page.goto(address := start(*options, folder="belt")[1])
    page.get_by_role("button", name="Unknown", exact=True).click()
    expect(page.locator("#grid h3").first).to_have_text("Group 1")
    page.locator("#grid img[alt='stain-200.png']").click()
    heat = page.locator("#detail .large img[src^=heat]")
    expect(heat).to_have_js_property("naturalWidth", 240)
    page.keyboard.press("Escape")
    page.keyboard.press("g")
    page.keyboard.type("stain")
    page.keyboard.press("Enter")
    expect(page.locator("#toast")).to_contain_text("gave “stain” to")
    assert len(labels()) >= 3 and all(name.startswith("stain") for name in labels())

    page.locator("#grid figure:has(img[alt='hole-300.png']) figcaption").click()
    page.keyboard.press("l")
    expect(page.locator("#view-title")).to_have_text("More like this")
    for place in range(3):
        assert page.locator("#grid img").nth(place).get_attribute("alt").startswith("hole")
    page.keyboard.press("Escape")
    expect(page.locator("#view-title")).to_have_text("Unknown images, in groups")
    expect(page.locator("#grid img[alt='hole-300.png']")).to_have_count(1)

    support = ["--support", "good", "--support", "labels.csv", "--unlabelled", "belt"]
    printed = mbtool("predict", *photos, *support, "belt/hole-300.png", "--json").stdout
    (expected,) = json.loads(printed)["predictions"]
    cards = requests.post(address.replace("?token=", "") + "/api/grid", "{}").json()["cards"]
    (card,) = (each for each in cards if each["name"] == "hole-300.png")
    assert dict(card["guesses"]) == pytest.approx(expected["probabilities"], abs=1e-4)


def test_the_slider_moves_a_detectors_cut_off(photos, start, page):
    page.goto(start("--run", *map(str, photos), "--support", "good", folder="belt")[1])
    expect(page.locator("#dial output")).to_have_text("5%")
    expect(page.locator("#reading")).to_be_hidden()
    flagged = page.locator("[data-shows=unknown]")
    before = flagged.inner_text()
    page.locator("#false-alarms").press("End")
    expect(flagged).not_to_have_text(before, use_inner_text=True)
    expect(page.locator("#dial output")).to_have_text("50%")


def test_an_image_that_still_lacks_a_guess_is_not_counted_as_read(photos, monkeypatch):
    model, may_answer = load(photos[0], size=int(photos[-1])), threading.Event()
    answer = Predictor.answer
    monkeypatch.setattr(Predictor, "answer", lambda *given: may_answer.wait(60) and answer(*given))
    with (
        opened_labels(Path("labels.csv")) as file,
        Project(model, ["belt"], [Path("good")], file) as project,
    ):
        project.catch_up()
        assert not project.folder.unfinished and overview.state(project)["read"] == 0
        may_answer.set()
        project.final()
        assert overview.state(project)["read"] == 30
