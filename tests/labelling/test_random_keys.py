"""Random keys and clicks, against a model that knows only what the screen showed at each one."""

import json
import random

import pytest
from playwright.sync_api import expect

from tests.browser import needs_browser
from tests.labelling.conftest import labels, write_labels

pytestmark = needs_browser
KEYS = [
    *"1230sxzzye ",
    "Control+a",
    *["Enter"] * 4,
    "Escape",
    "ArrowLeft",
    "ArrowRight",
    "Shift+ArrowRight",
]
CLICKS = ["#classes .show", "#grid img", "#grid .tick-box", "#other-images", "nav button"]
SLOW_SERVER = """
    const [promptly, delays] = [fetch, %s];
    let pauses = 0;
    const pause = () => new Promise((go) => setTimeout(go, delays[pauses++ %% delays.length]));
    fetch = async (...given) => {
        await pause();
        const response = await promptly(...given);
        await pause();
        return response;
    };
"""
# It hears each key and click before the page does, and reads nothing but the document.
WITNESS = """
    const all = (selector, within = document) => [...within.querySelectorAll(selector)];
    const isGuess = (x) => x.parentNode.matches(".guess") || x.previousSibling?.data === "guessed ";
    const seen = (name, node) => ({name, guess: all("bdi", node).find(isGuess)?.textContent});
    const cards = (selector) => all(`#grid ${selector}`).map((x) => seen(all("img", x)[0].alt, x));
    function targets() {
        const [large] = all("#detail[open] .large img:last-child");
        if (all("#detail[open]").length) return large ? [seen(large.alt, all("#detail")[0])] : [];
        const ticked = cards("[aria-selected=true]");
        return ticked.length ? ticked : cards(".current");
    }
    const classOf = (key) =>
        all("#classes .show").find((x) => all("kbd", x)[0].textContent === key)
            ?.lastChild.textContent;
    window.witnessed = [];
    addEventListener("keydown", ({key}) => witnessed.push([key, classOf(key), targets()]), true);
    addEventListener("click", ({target, detail}) => {
        const giver = target.closest("#classes .show");
        if (giver && detail < 2) witnessed.push(["1", giver.lastChild.textContent, targets()]);
        if (target.matches("#other-images:enabled") && detail < 2) {
            witnessed.push(["s", null, cards("figure:not(.done)")]);
        }
    }, true);
"""


def expected_from(marks, witnessed):
    undoable, redoable = [], []
    for key, label, targets in witnessed:
        free = [each for each in targets if marks.get(each["name"]) in (None, "skipped")]
        changes = {
            "Enter": {each["name"]: each["guess"] for each in free if each.get("guess")},
            "s": {each["name"]: "skipped" for each in free},
            "0": {each["name"]: "none" for each in targets},
            "x": {each["name"]: None for each in targets if each["name"] in marks},
        }.get(key, {each["name"]: label for each in targets if label})
        source, target = {"z": (undoable, redoable), "y": (redoable, undoable)}.get(key, ([], []))
        if source:
            target.append(marks)
            marks = source.pop()
        elif changes:
            undoable.append(marks)
            redoable.clear()
            marks = {name: mark for name, mark in (marks | changes).items() if mark}
    return marks


def labels_given(witnessed):
    return sum(bool(label and targets) for _, label, targets in witnessed)


@pytest.mark.parametrize(("seed", "slowest"), [(0, 0), (1, 60), (2, 300)])
def test_the_labels_file_holds_what_the_screen_showed(start, page, seed, slowest):
    write_labels(3)
    rng, given = random.Random(seed), labels()
    page.add_init_script(SLOW_SERVER % json.dumps([rng.uniform(0, slowest) for _ in range(97)]))
    page.add_init_script(WITNESS)
    page.goto(start()[1])
    expect(page.locator("#saved")).to_contain_text("9 labelled")
    expect(page.locator("#reading")).to_be_hidden()
    for turn in range(1000):
        # How many keys find a card depends on the page's timing, so go on until enough have.
        if turn >= 160 and labels_given(page.evaluate("witnessed")) > 5:
            break
        if page.locator("#picker[open]").count():  # Enter opens it for an image with no guess
            page.keyboard.press("Escape")
        elif rng.random() < 0.8:
            page.keyboard.press(rng.choice(KEYS).replace(" ", "Space"))
        else:
            places = page.eval_on_selector_all(
                rng.choice(CLICKS), "xs => xs.slice(0, 12).map((x) => x.getBoundingClientRect())"
            )
            is_modal = page.locator("#detail[open]").count()
            for box in rng.sample(places[:2] if len(places) == 5 else places, min(len(places), 1)):
                if not is_modal and 0 < box["y"] < 600:
                    page.mouse.click(box["x"] + 5, box["y"] + 5)
        page.wait_for_timeout(rng.choice([0, 0, 30, 120]))
    page.wait_for_function("() => dispatchEvent(new Event('beforeunload', {cancelable: true}))")
    witnessed = page.evaluate("witnessed")
    assert labels() == expected_from(given, witnessed)
    assert labels_given(witnessed) > 5
