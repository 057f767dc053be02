"""The server of `mbtool label`, asked as its page asks it."""

import codecs
import csv
import json
import shutil
import signal
import time
from pathlib import Path

import pytest
import requests

from mbtool.images.journal import Journal
from mbtool.images.labels_file import LabelsFile, Mark, key_of, labels_file_for, opened_labels
from mbtool.inference import load
from mbtool.labelling import overview, views
from mbtool.labelling.folder import Folder
from mbtool.labelling.marks import Change
from mbtool.labelling.project import Project
from tests import ROOT
from tests.examples import labels_of
from tests.labelling.conftest import CLASSES, labels, wait_until_read, write_labels
from tests.runs.test_stored_formats import assert_reports_as_then
from tests.sources import write_class_folders
from tests.tiny import mbtool


class Tab:
    def __init__(self, address):
        self.origin, token = address.split("/?token=")
        self.address, self.base = address, f"{self.origin}/{token}"
        wait_until_read(address)
        self.cards = {x["name"]: x for x in self.ask("grid", {"limit": 999})["cards"]}

    def ask(self, action, body=None, status=200):
        if action == "state":  # as the page shows it a moment later
            return wait_until_read(self.address)
        response = requests.post(f"{self.base}/api/{action}", json.dumps(body), timeout=120)
        assert response.status_code == status, response.text
        return response.json()

    def mark(self, name, label, how="labelled", status=200, confirmed=False):
        card = self.cards[name]
        changes = [[card["id"], [label, how], card["mark"]]]
        answer = self.ask("change", {"changes": changes, "confirmed": confirmed}, status)
        card["mark"] = [label, how] if status == 200 else card["mark"]
        return answer

    def teach(self, shots=4):
        for label in CLASSES:
            for number in range(shots):
                self.mark(f"{label}-{number:03d}.png", label)

    def judge(self, cards, how="checked"):
        for card in cards:
            self.cards[card["name"]] = dict(card)
            self.mark(card["name"], card["name"].split("-")[0], how)

    def labelled(self):
        return {each["name"]: each["labelled"] for each in self.ask("state")["classes"]}


def rows(delimiter=","):
    with Path("labels.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file, delimiter=delimiter))


def test_a_killed_server_loses_nothing_and_its_file_serves_as_support(start):
    process, address = start()
    tab = Tab(address)
    # Three picks find the three classes. The page shows its first ten with the oddest first.
    spread = {Path(x.path).name for x in load("builtin:characters").suggest("inbox", count=3)}
    assert len({name.split("-")[0] for name in spread}) == 3
    assert spread <= {card["name"] for card in tab.ask("next")[:10]}
    tab.teach(2)
    tab.mark("arc-010.png", "=1+1, 日本")
    tab.mark("arc-011.png", "", "none")
    tab.mark("arc-012.png", "", "skipped")
    process.kill()
    process.wait()
    assert rows()[-3] == ["inbox/arc-010.png", "'=1+1, 日本", "labelled"]
    expected = dict.fromkeys(CLASSES, 2) | {"=1+1, 日本": 1}
    process, address = start()
    again = Tab(address)
    assert again.labelled() == expected
    assert not {card["name"] for card in again.ask("next")} & {f"arc-01{n}.png" for n in range(3)}
    command = ["predict", "builtin:characters", "--support", "labels.csv", "inbox", "--json"]
    document = json.loads(mbtool(*command, "--unlabelled", "inbox", "--max-error", 0.1).stdout)
    assert {name: each["count"] for name, each in document["support"].items()} == expected
    by_name = {Path(each["path"]).name: each["probabilities"] for each in document["predictions"]}
    assert dict(again.cards["hook-019.png"]["guesses"]) == pytest.approx(
        by_name["hook-019.png"], abs=1e-5
    )
    decisions = {Path(each["path"]).name: each["decision"] for each in document["predictions"]}
    assert decisions["arc-011.png"] == "unknown"
    process.send_signal(signal.SIGTERM)
    assert process.wait(30) in (0, 128 + signal.SIGTERM)


def test_two_tabs_do_not_undo_each_other(start):
    first, second = (Tab(address) for address in [start()[1]] * 2)
    undo = first.mark("arc-000.png", "arc")
    second.mark("hook-000.png", "hook")
    assert "another tab" in second.mark("arc-000.png", "hook", status=409)["error"]
    second.cards["arc-000.png"]["mark"] = ["arc", "labelled"]
    second.mark("arc-000.png", "bow")
    first.ask("change", {"changes": undo}, status=409)
    assert first.labelled() == {"bow": 1, "hook": 1}
    undo = first.ask("rename", {"old": "bow", "new": "hook"})
    assert second.labelled() == {"hook": 2}
    first.ask("change", {"changes": undo})
    assert second.labelled() == {"bow": 1, "hook": 1}
    assert "Another `mbtool label`" in mbtool("label", "inbox", exit_code=1).stderr


def test_only_the_holder_of_the_address_gets_anything(start):
    tab = Tab(address := start()[1])
    image = f"{tab.base}/image/0/small"
    assert requests.get(image).headers["Content-Type"] == "image/jpeg"
    assert "default-src 'self'" in requests.get(address).headers["Content-Security-Policy"]
    for url, headers in [
        (f"{tab.origin}/", {}),
        (f"{tab.origin}/?token=wrong", {}),
        (f"{tab.origin}/é/image/0/small", {}),
        (f"{tab.origin}/page/main.js", {}),
        (address, {"Host": "example.org"}),
        (image, {"Origin": "http://example.org"}),
        (image, {"Origin": "null"}),
    ]:
        assert requests.get(url, headers=headers).status_code == 403
    foreign = requests.post(f"{tab.base}/api/state", headers={"Origin": "http://127.0.0.1:1"})
    assert foreign.status_code == 403
    for path in ("image/inbox%2Farc-000.png/small", "image/999/small", "page/..%2Fserver.py"):
        assert requests.get(f"{tab.base}/{path}").status_code in (400, 404)
    assert "cannot name a class" in tab.mark("arc-000.png", " ", status=400)["error"]
    tab.ask("change", {"not": "a list"}, status=400)
    nested = b'{"other": ' + b"[" * 100_000 + b"]" * 100_000 + b"}"
    assert requests.post(f"{tab.base}/api/grid", nested).status_code == 400
    for folder in ("a\0b", "~nobody-of-this-name/sorted"):
        refused = tab.ask("sort", {"folder": folder, "link": False}, status=400)
        assert "cannot name a folder" in refused["error"]


def test_a_check_is_blind_fixed_beforehand_and_ends_only_when_the_user_agrees(start):
    process, address = start()
    tab = Tab(address)
    tab.teach()
    state = tab.ask("state")
    assert "accept" not in state["decisions"]
    tab.ask("max-error", 0.2)
    tab.ask("start-check", 0, status=400)
    tab.ask("start-check", 36)
    sample = tab.ask("sample")
    assert not any(card["guesses"] or card["mark"] or "decision" in card for card in sample)
    outsider = next(x for x in tab.cards if "-01" in x and x not in [c["name"] for c in sample])
    tab.mark(outsider, "arc", status=409)
    tab.mark(outsider, "arc", "checked", status=409)
    tab.mark(sample[0]["name"], "arc", "labelled", status=409)
    tab.ask("max-error", 0.1, status=409)
    tab.judge(sample[:20])
    assert tab.ask("state")["check"]["report"] is None

    process.kill()
    process.wait()
    tab = Tab(start()[1])
    assert [card["id"] for card in tab.ask("sample")] == [card["id"] for card in sample]
    tab.judge(sample[20:])
    tab.cards |= {card["name"]: card for card in tab.ask("sample")}  # the grid hid them
    state = tab.ask("state")
    report = state["check"]["report"]
    assert (state["check"]["stage"], report["images"], report["max_error"]) == ("done", 60, 0.2)
    assert report["accepted"] > 36 and state["decisions"]["accept"]
    for each in report["per_class"].values():
        assert each["count"]["interval"][0] <= 20 <= each["count"]["interval"][1]
    assert "Check of an image classifier" in requests.get(f"{tab.base}/check.html").text
    tab.ask("save", {"name": "checked", "force": False})
    saved = json.loads(mbtool("predict", "checked", "inbox", "--json").stdout)["predictions"]
    unlabelled = [each for each in saved if int(each["path"][-7:-4]) >= 4]
    assert sum(each["decision"] == "accept" for each in unlabelled) == report["accepted"]

    tab.mark(outsider, "", "skipped")
    for allowed in (0.05, 0.2):
        tab.ask("max-error", allowed)
    tab.mark(sample[0]["name"], "another", "checked", status=409)
    tab.mark(outsider, "arc", status=409)
    assert tab.ask("state")["check"]["report"] == report
    tab.mark(sample[0]["name"], "another", "checked", confirmed=True)
    assert tab.ask("sample")[0]["wrong_answer"] in CLASSES
    assert tab.ask("state")["check"]["report"]["per_class"]["another"]["recall"]["estimate"] == 0
    assert len(tab.ask("cards", [tab.cards[outsider]["id"]])[0]["guesses"]) == 3
    tab.mark(outsider, outsider.split("-")[0], confirmed=True)
    state = tab.ask("state")
    assert (state["check"]["stage"], state["check"]["report"]["judged"]) == ("ended", 36)
    assert len(tab.ask("cards", [tab.cards[outsider]["id"]])[0]["guesses"]) == 4
    tab.mark(sample[1]["name"], "arc", "checked", status=409)
    assert {bool(row[3]) for row in rows()[1:] if row[2] == "checked"} == {True}
    tab.ask("start-check", 3)
    assert not {x["id"] for x in tab.ask("sample")} & {x["id"] for x in sample}


def test_no_view_gives_away_the_guesses_of_the_jobs_check(large_inbox, start):
    write_labels(6)
    tab = Tab(start()[1])
    assert tab.ask("state")["job"]["stage"] == "check"
    drawn = {card["id"] for card in tab.ask("next")}
    assert len(drawn) > 8 and {card["id"] for card in tab.ask("next")} == drawn
    assert not any(card["guesses"] for card in tab.ask("cards", list(drawn)))
    assert not tab.ask("detail", min(drawn))["nearest"]
    views = [tab.ask("grid", {})["cards"], tab.ask("like", 0), tab.ask("groups")]
    assert not drawn & {card["id"] for each in views for card in each}


def test_the_page_and_the_command_take_turns_at_one_job(large_inbox, start):
    write_labels(6)
    command = ["ask", "builtin:characters", "inbox", "--labels", "labels.csv", "--json"]
    asked = json.loads(mbtool(*command, "--count", 6, "--max-error", 0.2).stdout)
    process, address = start()
    tab = Tab(address)
    assert tab.ask("state")["max_error"] == 0.2 and asked["stage"] == "check"
    assert [f"inbox/{card['name']}" for card in tab.ask("next")] == asked["asked"]
    while cards := tab.ask("next"):
        tab.judge(cards, "labelled")
    state = tab.ask("state")
    assert state["decisions"] == {"accept": state["job"]["report"]["accepted"]}
    process.kill()
    process.wait(30)
    assert json.loads(mbtool(*command).stdout)["report"] == state["job"]["report"]


def test_labels_follow_their_pictures_and_a_new_name_reaches_them_all(start, inbox):
    write_labels(3, "inbox/away.png,hook")
    tab = Tab(start()[1])
    (inbox / "moved").mkdir()
    (inbox / "arc-000.png").rename(inbox / "moved/other.png")
    (inbox / "zigzag-019.png").replace(inbox / "hook-000.png")
    requests.get(f"{tab.base}/answers.csv")  # makes the server look at the folder at once
    assert labels()["other.png"] == "arc" and tab.labelled() == {"arc": 3, "hook": 2, "zigzag": 3}
    undoing = tab.ask("rename", {"old": "hook", "new": "crook"})
    assert "hook" not in labels().values() and not tab.ask("state")["lost"]["count"]
    assert [card["name"] for card in tab.ask("suspects") if card["is_replaced"]] == ["hook-000.png"]
    tab.ask("change", {"changes": undoing})
    assert "crook" not in labels().values()


def test_a_new_name_keeps_its_key_though_an_earlier_class_bore_it(start):
    write_labels(2)
    tab = Tab(start()[1])
    tab.ask("rename", {"old": "arc", "new": None})
    tab.ask("rename", {"old": "zigzag", "new": "arc"})
    assert {x["name"]: x["key"] for x in tab.ask("state")["classes"]} == {"hook": 2, "arc": 3}


def test_a_stray_row_does_not_hide_a_folders_own_labels(inbox):
    write_labels(2)
    Path("labels.csv").rename("labels-inbox.csv")
    Path("labels.csv").write_text("path,label\nother/a.png,a\ninbox/arc-019.png,arc")
    assert labels_file_for(["inbox"]) == Path("labels-inbox.csv")


def test_a_round_is_full_though_no_image_has_been_read(inbox, support, monkeypatch):
    monkeypatch.setattr(Folder, "start", lambda *_, **__: None)
    with (
        opened_labels(Path("labels.csv")) as file,
        Project(load("builtin:characters"), [str(inbox)], [support], file) as project,
    ):
        assert len(views.next_cards(project, 12)) == 12 and overview.state(project)["read"] == 0


def test_cards_know_a_new_label_before_the_folder_is_answered_again(inbox, monkeypatch):
    write_labels(3)
    with (
        opened_labels(Path("labels.csv")) as file,
        Project(load("builtin:characters"), [str(inbox)], [], file) as project,
    ):
        project.final()
        monkeypatch.setattr(project.renewer, "_renew", lambda _: None)
        project.change([Change(project.folder.listed[10].id, Mark("bow", "labelled"), None)])
        (card,) = views.cards(project, project.folder.listed[11:12])
        assert "bow" in dict(card["guesses"]) and overview.state(project)["is_renewing"]


def test_a_preview_decides_though_it_has_no_folder(support, inbox):
    earlier = load("builtin:characters").adapt(support, unlabelled=inbox, max_error=0.01).predictor
    preview = earlier.model.preview(earlier.training, earlier.options, earlier)
    assert preview.correction and preview.rule().least_confidence > 1


def test_half_a_line_in_the_journal_costs_no_later_entry(inbox):
    file = LabelsFile(Path("labels.csv"))
    file.beside("journal.jsonl").write_text('{"path":"inbox/ar')
    key = key_of(inbox / "arc-000.png")
    file.update({key: Mark("arc", "labelled")}, {})
    Journal(file).record([key], before={})
    assert Journal(file).entries[key].mark == ("arc", "labelled")


def test_a_labels_file_of_15884e6_opens_whole_and_its_check_has_ended(start):
    shutil.copytree(ROOT / "tests/stored/v1-15884e6", ".", dirs_exist_ok=True)
    before, tab = rows(), Tab(start("support", "queries")[1])
    assert tab.labelled() == {"arc": 5, "hook": 3, "zigzag": 3}
    assert tab.ask("state")["check"]["stage"] == "ended"
    tab.mark("arc-019.png", "arc")
    assert rows()[:-1] == before


def test_a_table_of_the_users_own_keeps_its_rows_and_columns(start, inbox):
    (inbox / "notes.txt").write_text("no image")
    Path("labels.csv").write_text(
        "\ufeffFile;Class;Note\r\ninbox\\arc-000.png;arc;mine\r\ngone.png;hook;\r\ninbox/arc-000.png;;\r\n",
        encoding="utf-8",
    )
    tab = Tab(start()[1])
    assert tab.cards["arc-000.png"]["label"] == "arc" and "notes.txt" not in tab.cards
    tab.mark("arc-000.png", "bow")
    with Path("labels.csv").open("a") as file:
        file.write("inbox/hook-000.png;hook;in an editor;\n")
    tab.mark("zigzag-000.png", "zigzag")
    assert "Row 2 of labels.csv names a file that is not there" in str(tab.ask("state")["warnings"])
    assert rows(";") == [
        ["\ufeffFile", "Class", "Note", "how"],
        ["gone.png", "hook", "", ""],
        ["inbox\\arc-000.png", "bow", "mine", "labelled"],
        ["inbox/hook-000.png", "hook", "in an editor", ""],
        ["inbox/zigzag-000.png", "zigzag", "", "labelled"],
    ]


def test_examples_from_support_can_be_corrected(start, support):
    (support / "arc/003.png").rename(support / "hook/stray.png")
    for copy in Path("inbox").glob("*-00?.png"):
        copy.unlink()
    tab = Tab(start("--support", "support")[1])
    (suspect,) = tab.ask("suspects")
    assert (suspect["name"], suspect["guesses"][0][0]) == ("stray.png", "arc")
    assert "you started with" in tab.mark("stray.png", "", "none", status=400)["error"]
    tab.mark("stray.png", "arc")
    assert tab.labelled() == {"arc": 8, "hook": 5, "zigzag": 2} and not tab.ask("suspects")


def test_a_check_outlasts_other_options_a_touch_and_a_kept_label(start, support, inbox):
    def stage_after_restart(*options):
        nonlocal process, tab
        process.kill()
        process.wait()
        process, address = start(*options)
        return (tab := Tab(address)).ask("state")["check"]["stage"]

    (support / "arc/003.png").rename(support / "hook/stray.png")
    for copy in inbox.glob("*-00?.png"):
        copy.unlink()
    process, address = start("--support", "support")
    (tab := Tab(address)).ask("start-check", 5)
    tab.judge(tab.ask("sample"))
    assert stage_after_restart() == "paused"
    for image in inbox.glob("*.png"):
        image.touch()
    assert stage_after_restart("--support", "support") == "done"
    assert [each["name"] for each in tab.ask("suspects")] == ["stray.png"]
    tab.mark("stray.png", "hook", "confirmed")
    assert not tab.ask("suspects") and tab.ask("state")["check"]["stage"] == "done"
    tab.ask("extend-check", 4)
    tab.judge([each for each in tab.ask("sample") if not each["mark"]])
    assert tab.ask("state")["check"]["report"]["judged"] == 9


def test_a_check_and_a_saved_classifier_say_nothing_of_other_pictures(start, inbox):
    process, address = start()
    tab = Tab(address)
    tab.teach()
    tab.ask("start-check", 1)
    tab.ask("save", {"name": "mine", "force": False})
    tab.judge(tab.ask("sample"))
    process.kill()
    process.wait()
    (inbox / "hook-019.png").replace(inbox / "arc-000.png")
    assert Tab(start()[1]).ask("state")["check"]["stage"] == "paused"
    card = Tab(start("--run", "mine", "--labels", "new.csv")[1]).cards["arc-000.png"]
    assert (card["label"], card["guesses"][0][0]) == (None, "hook")
    said = mbtool("predict", "mine", "inbox/arc-000.png", "--sort-into", "sorted", "--json").stdout
    assert json.loads(said)["predictions"][0]["label"] == "hook"
    assert list(Path("sorted").glob("*/*")) == [Path("sorted/_review/arc-000.png")]


def test_keys_the_errors_allowed_and_a_kept_label_outlast_a_restart(start):
    write_labels(8, "inbox/arc-019.png,hook")
    process, address = start()
    tab = Tab(address)
    tab.mark("arc-018.png", "a first")
    tab.ask("rename", {"old": "a first", "new": "bow"})
    assert "arc-019.png" in [card["name"] for card in tab.ask("suspects")]
    tab.mark("arc-019.png", "hook", "confirmed")
    for old, new in (("hook", "crook"), ("crook", "hook"), ("zigzag", None)):
        tab.ask("rename", {"old": old, "new": new})
    tab.ask("max-error", 0.02)
    process.kill()
    process.wait()
    state = (tab := Tab(start()[1])).ask("state")
    assert {each["name"]: each["key"] for each in state["classes"]} == {
        "arc": 1,
        "hook": 2,
        "bow": 4,
    }
    assert state["max_error"] == 0.02 and not state["lost"]["count"]
    assert "arc-019.png" not in [card["name"] for card in tab.ask("suspects")]


def test_another_folder_has_its_own_labels(start, support):
    write_labels(2)
    before = Path("labels.csv").read_text()
    tab = Tab(start(folder="support")[1])
    assert not tab.labelled()
    tab.mark("007.png", "日本")
    assert Path("labels.csv").read_text() == before and Path("labels-support.csv").exists()
    Path("elsewhere").mkdir()
    Path("elsewhere/copy.csv").write_bytes(requests.get(f"{tab.base}/labels.csv").content)
    assert Path("elsewhere/copy.csv").read_bytes().startswith(codecs.BOM_UTF8)
    command = ["predict", "builtin:characters", "inbox/arc-000.png", "--support", "labels.csv"]
    assert "日本" in mbtool(*command, "--support", "elsewhere/copy.csv").stdout
    tab = Tab(start("--labels", "labels.csv", folder="support")[1])
    tab.mark("007.png", "arc")
    tab.ask("rename", {"old": "arc", "new": "bow"})
    assert tab.labelled() == {"bow": 1} and labels()["arc-000.png"] == "arc"


def test_the_folder_may_change_while_the_server_runs(start, inbox):
    write_labels(4)
    tab = Tab(start()[1])
    tab.ask("start-check", 1)
    tab.judge(sample := tab.ask("sample"))
    spare = min({"hook-018.png", "hook-019.png"} - {sample[0]["name"]})  # it has no verdict
    new = write_class_folders(Path("new"), dict.fromkeys(CLASSES, 3), first=40)
    (new / "hook/040.png").rename(inbox / "added.png")
    (new / "zigzag/040.png").replace(inbox / "arc-000.png")
    (new / "zigzag/041.png").replace(inbox / spare)
    (inbox / "arc-019.png").unlink()
    tab.mark(spare, "hook", status=409, confirmed=True)
    table = requests.get(f"{tab.base}/answers.csv").content.decode("utf-8-sig").splitlines()
    answers = {Path(x["path"]).name: (x["label"], x["checked"]) for x in csv.DictReader(table)}
    assert answers["added.png"] == ("hook", "") and "arc-019.png" not in answers
    assert answers["arc-000.png"] == answers[spare] == ("zigzag", "")
    assert "the examples were" in tab.ask("state")["check"]["difference"]
    (card,) = tab.ask("suspects")
    assert (card["name"], card["is_replaced"], card["mark"][0]) == ("arc-000.png", True, "arc")
    tab.cards[card["name"]] = dict(card)  # whose mark the tab keeps up to date
    undoing = tab.mark(card["name"], "zigzag", confirmed=True)
    assert not tab.ask("suspects")
    tab.ask("change", {"changes": undoing})
    assert [(x["mark"], x["is_replaced"]) for x in tab.ask("suspects")] == [(card["mark"], True)]


def test_a_garbled_row_and_a_cleared_label_that_comes_back_are_named(start):
    write_labels(2, "inbox/arc-015.png;arc")
    tab, older = Tab(start()[1]), Path("labels.csv").read_text()
    assert any("Row 8" in each for each in tab.ask("state")["warnings"])
    card = tab.cards["hook-000.png"]
    tab.ask("change", {"changes": [[card["id"], None, card["mark"]]]})
    Path("labels.csv").write_text(older)
    assert tab.ask("state")["lost"] == {"count": 1, "some": "hook-000.png"}
    tab.ask("lost", True)
    assert tab.labelled()["hook"] == 1


def test_the_browser_is_sent_to_an_address_that_works_once(start, monkeypatch):
    Path("browser").write_text('#!/bin/sh\necho "$1" > address.part && mv address.part address\n')
    Path("browser").chmod(0o755)
    monkeypatch.setenv("BROWSER", str(Path("browser").resolve()))
    tab = Tab(address := start(opens_browser=True)[1])
    while not Path("address").exists():
        time.sleep(0.05)
    once = Path("address").read_text().strip()
    assert once.startswith(tab.origin) and requests.get(once).url == address
    assert requests.get(once).status_code == 403
    assert requests.get(f"{tab.base}/page/main.js").headers["Content-Type"].startswith("text/javas")


def test_bad_requests_name_their_cause(inbox):
    Path("empty").mkdir()
    Path("answers.csv").write_text("path,label,confidence,set\ninbox/arc-000.png,arc,0.9,arc\n")
    for arguments, cause in [
        (["empty"], "no file to label"),
        (["inbox", "--labels", "answers.csv"], "holds predictions"),
    ]:
        assert cause in mbtool("label", *arguments, exit_code=2).stderr


@pytest.mark.parametrize("restarts", [False, True])
def test_an_older_copy_does_not_undo_an_edit_by_hand_in_silence(start, restarts):
    write_labels(2)
    process, address = start()
    tab, older = Tab(address), Path("labels.csv").read_text()
    Path("labels.csv").write_text(older.replace("arc-000.png,arc", "arc-000.png,bow"))
    assert tab.labelled()["bow"] == 1 and not tab.ask("state")["lost"]["count"]
    if restarts:
        process.kill()
        process.wait(30)
    Path("labels.csv").write_text(older)
    tab = Tab(start()[1]) if restarts else tab
    assert tab.ask("state")["lost"] == {"count": 1, "some": "arc-000.png"}
    tab.ask("lost", True)
    assert labels()["arc-000.png"] == "bow"


def test_a_classifier_saved_without_a_check_keeps_the_errors_allowed(start):
    write_labels(4)
    tab = Tab(start("--max-error", "0.3")[1])
    for allowed in (0.3, 0.05):
        if allowed != tab.ask("state")["max_error"]:
            tab.ask("max-error", allowed)
        tab.ask("save", {"name": f"at-{allowed}", "force": False})
        saved = mbtool("predict", f"at-{allowed}", "inbox/arc-019.png", "--json").stdout
        assert json.loads(saved)["max_error"] == allowed


@pytest.fixture
def released(inbox):
    """The open check that 15b3154 left, copied to another place, and what its page said then."""
    shutil.rmtree(inbox)
    shutil.copytree(ROOT / "tests/stored/v2-15b3154", ".", dirs_exist_ok=True)
    return json.loads(Path("answers/page.json").read_text())


def test_an_open_check_of_15b3154_is_finished_in_another_place(start, released):
    tab = Tab(start()[1])
    state, sample = tab.ask("state"), tab.ask("sample")
    assert (state["check"]["stage"], state["check"]["judged"]) == ("open", 10)
    assert (state["max_error"], state["lost"]["count"], state["skipped"]) == (0.2, 0, 1)
    assert [card["name"] for card in sample] == released["sample"]
    tab.judge(sample[10:])
    check = tab.ask("state")["check"]
    assert check["stage"] == "done"
    assert_reports_as_then(check["report"], released["finished"]["report"])
    tab.ask("save", {"name": "finished", "force": False})
    saved = json.loads(mbtool("predict", "finished", "queries/arc", "--json").stdout)
    assert sum(each["count"] for each in saved["support"].values()) == 9
    assert "accept" in [each["decision"] for each in saved["predictions"]]

    tab.ask("sort", {"folder": "by-class", "link": False})
    examples = labels_of(load("builtin:characters").adapt("by-class"))
    weights = {Path(each.image.path).name: each.recorded_weight for each in examples}
    assert {name for name, weight in weights.items() if weight} == {*released["sample"]}
    assert len(weights) == 9 + 24


@pytest.mark.parametrize("changed", ["labels", "image"])
def test_a_check_that_no_longer_fits_is_kept_until_it_is_ended(start, released, changed):
    if changed == "labels":
        text = Path("labels.csv").read_text().replace("arc-011.png,arc", "arc-011.png,hook")
        Path("labels.csv").write_text(text.replace("hook-011.png,hook", "hook-011.png,arc"))
    else:
        shutil.copy("queries/arc/040.png", f"inbox/{released['sample'][-1]}")
    tab = Tab(start()[1])
    assert tab.ask("state")["check"]["stage"] == "paused"
    tab.ask("end-check")
    tab.ask("save", {"name": "ended", "force": False})
    assert len(labels_of(load("ended").adapt())) == 9 + 10
