"""The images that the page shows, as JSON. Each is described by a "card", which has its id."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

import numpy as np
from msgspec import Struct

from mbtool.inference import Prediction
from mbtool.labelling.folder import Picture
from mbtool.labelling.project import Project
from mbtool.labelling.snapshot import Snapshot
from mbtool.names import as_text
from mbtool.report.heatmaps import Heatmaps

NEAREST, MOST_GUESSES = 6, 10

Json = dict[str, Any]


class Selection(Struct):
    """The filters, order and limit that choose which images the grid shows."""

    label: str | None = None
    show: Literal["all", "guessed", "accept", "review", "unknown", "labelled", "aside"] = "all"
    order: Literal["least-sure", "most-sure", "most-unknown"] = "least-sure"
    most_confidence: float = 1.0
    least_unknown: float = 0.0
    limit: int = 60


def next_cards(project: Project, count: int) -> list[Json]:
    """The job's next round. The images of one guessed class come together, as a group."""
    while True:
        snapshot = project.renewer.current()
        with project.lock:  # a check must begin from the very labels that there are
            if snapshot.inputs.revision == project.renewer.revision or snapshot.failure:
                chosen = _next_pictures(project, snapshot, count)
                break
    described = cards(project, chosen)
    if len(snapshot.inputs.training.classes) < 2:
        return described
    for card in (each for each in described if each["guesses"]):
        card["group"] = card["guesses"][0][0]
    sizes = Counter(card["group"] for card in described if "group" in card)
    return sorted(described, key=lambda x: (-sizes[x.get("group")], x.get("group", "")))


def _next_pictures(project: Project, snapshot: Snapshot, count: int) -> list[Picture]:
    progress, (_, pool, pictures) = project.job.progress(snapshot), snapshot.inputs.embedded
    standing, plan, marks = progress.standing, project.job.plan, project.marks
    is_open = {pictures[row].key: row for row in standing.open_rows.tolist()}
    has_mark = {pool.contents[is_open.pop(key)] for key in marks.file.marks if key in is_open}
    blank = [is_open[key] for key in marks.file.blanks if key in is_open]
    if progress.outlook:
        rows = (
            [] if progress.is_done else blank or plan.ask(standing, progress.goal, count, has_mark)
        )
        return [pictures[row] for row in rows[:count]]
    chosen = [pictures[row] for row in plan.to_teach(standing, count, has_mark)]
    # If too few images are ready yet, an even spread of the others fills the round.
    if wanted := count - len(chosen):
        ready = len(snapshot.answers or ()) if snapshot.predictor else len(pool)
        later = [
            x for x in snapshot.inputs.listed if not x.problem and (x.row is None or x.row >= ready)
        ]
        later = [each for each in later if not (each.given or project.marks.of(each))]
        chosen += later[:: max(len(later) // wanted, 1)][:wanted]
        project.folder.hurry(chosen)
    return chosen


def grid(project: Project, selection: Selection) -> Json:
    snapshot, marks = project.renewer.current(), project.marks
    pictures, classes = list(project.folder.all), snapshot.inputs.training.classes
    confidence, unknown = np.zeros((2, len(pictures)))
    guesses, decisions = np.full((2, len(pictures)), "", object)
    if answers := snapshot.answers:
        ids = [each.id for each in snapshot.inputs.embedded.pictures[: len(answers)]]
        confidence[ids], unknown[ids] = answers.probabilities.max(axis=1), answers.unknown
        guesses[ids] = np.array(classes, object)[answers.probabilities.argmax(axis=1)]
        decisions[ids] = snapshot.decisions
    for own, answer in project.job.progress(snapshot).accepted.items():
        guesses[own], confidence[own], decisions[own] = answer.label, answer.confidence, "accept"
    blind = to_judge(project)  # even an image's place in the grid would give its guess away

    def is_shown(picture: Picture) -> bool:
        label, mark = marks.label_of(picture), marks.standing(picture)
        if label:
            kinds = {"labelled"}
        elif mark and mark.how != "skipped":
            return selection.show == "aside"
        else:
            kinds = {"guessed", decisions[picture.id], "aside" if mark else ""}
        return (
            selection.show in {"all", *kinds}
            and selection.label in (None, label or guesses[picture.id])
            and confidence[picture.id] <= selection.most_confidence
            and unknown[picture.id] >= selection.least_unknown
        )

    doubt = unknown if len(classes) == 1 else -confidence
    keys = {"least-sure": -doubt, "most-sure": doubt, "most-unknown": -unknown}
    in_order = (pictures[n] for n in np.argsort(keys[selection.order], kind="stable").tolist())
    present = (x for x in in_order if not (x.problem or x.is_gone or x.key in blind))
    shown = list(filter(is_shown, present))
    shown.sort(key=lambda each: bool(marks.label_of(each)))
    return {"count": len(shown), "cards": cards(project, shown[: selection.limit])}


def suspect_cards(project: Project) -> list[Json]:
    return cards(project, suspects(project, project.renewer.current()))


def sample_cards(project: Project) -> list[Json]:
    with project.lock:
        keys = () if project.check.difference else project.check.weights
        sample = list(map(project.folder.include, keys))
    return cards(project, sample)


def cards(project: Project, pictures: Iterable[Picture]) -> list[Json]:
    pictures, marks = list(pictures), project.marks
    guesses = _guesses_for(project, pictures)
    with project.lock:
        doubted = {each.id for each in suspects(project, project.renewer.snapshot)}
        certificate = project.check.certificate(project.options)
    blind = to_judge(project)
    wrong = {each.path: each.label for each in certificate.report.mistakes} if certificate else {}
    hidden = {"guesses": [], "is_to_judge": True}  # a guess would sway the verdict
    return [
        {
            "id": each.id,
            "name": as_text(Path(each.path).name),
            "mark": marks.of(each),
            "label": marks.label_of(each),
            "is_suspect": each.id in doubted,
            "is_replaced": each.key in marks.replaced,
            "is_gone": each.is_gone,
            "wrong_answer": wrong.get(as_text(each.key)),
            **(hidden if each.key in blind else guesses.get(each.id, {"guesses": []})),
        }
        for each in pictures
    ]


def detail(project: Project, picture: Picture) -> Json:
    """A picture's card, with its path and its nearest labelled examples."""
    embedded, nearest = project.folder.embedded, []
    is_open_to_view = embedded.has(picture) and picture.key not in to_judge(project)
    if is_open_to_view:
        others = [x for x in project.marks.labelled() if embedded.has(x) and x is not picture]
        explorer = project.model.explore(embedded.pool_of(others))
        rows = explorer.nearest(range(len(others)), embedded.pool_of([picture]), NEAREST)
        nearest = [others[row] for row in rows]
    shown, *neighbours = cards(project, [picture, *nearest])
    has_heat = is_open_to_view and embedded.pool_of([picture]).codes[0] is not None
    return shown | {"path": as_text(picture.path), "nearest": neighbours, "has_heat": has_heat}


def heat_map(project: Project, picture: Picture, side: int) -> bytes:
    """The picture under its unusual patches, as a JPEG, or empty bytes if it has none."""
    embedded, predictor = project.folder.embedded, project.renewer.snapshot.predictor
    heatmaps = Heatmaps.of(predictor.embedder if predictor else embedded.given.embedder)
    if not (heatmaps and embedded.has(picture)) or picture.key in to_judge(project):
        return b""
    return heatmaps.from_patches(picture.image, embedded.pool_of([picture]).codes[0], side)


def suspects(project: Project, snapshot: Snapshot) -> list[Picture]:
    """The pictures that were replaced after marking, then those whose label looks wrong."""
    marks, by_key = project.marks, project.folder.by_key

    def how_marked(picture: Picture) -> str | None:
        return mark.how if (mark := marks.of(picture)) else None

    replaced = (by_key[key] for key in sorted(marks.replaced) if key in by_key)
    doubted = ((by_key[key], name) for key, name in snapshot.suspects.items() if key in by_key)
    found = [each for each in replaced if how_marked(each) not in (None, "skipped")]
    found += [
        x for x, name in doubted if marks.label_of(x) == name and how_marked(x) != "confirmed"
    ]
    return list({each.id: each for each in found}.values())


def to_judge(project: Project) -> set[str]:
    """The keys of the images that await a verdict, in the job's check or in one for a report."""
    drawn = project.job.drawn(project.renewer.snapshot)
    with project.lock:
        unjudged = {
            x.key for x in drawn if not (mark := project.marks.standing(x)) or mark.how == "skipped"
        }
        return unjudged | {*(project.check.weights if project.check.is_open else ())}


def _guesses_for(project: Project, pictures: list[Picture]) -> dict[int, Json]:
    """What the classifier says of each picture that has been embedded, by id."""
    predictor, embedded = project.guesser(), project.folder.embedded
    if not predictor:
        return {}
    known = [each for each in pictures if embedded.has(each)]
    # The ordinary answer for one of the classifier's own examples would only repeat its label.
    left_out, guesses = predictor.left_out_answers(), dict[int, Json]()
    for picture, content in zip(known, embedded.pool_of(known).contents, strict=True):
        if content in left_out:
            by_class = dict(zip(predictor.classes, left_out[content].tolist(), strict=True))
            guesses[picture.id] = {"guesses": _ranked(by_class)}
    accepted = project.job.progress(project.renewer.snapshot).accepted
    guesses |= {x.id: _described(accepted[x.id]) for x in known if x.id in accepted}
    if asked := [x for x in known if x.id not in guesses and embedded.row_of(x) is not None]:
        predictions = predictor.predictions(predictor.answer(embedded.pool_of(asked)))
        guesses |= {x.id: _described(each) for x, each in zip(asked, predictions, strict=True)}
    return guesses


def _described(answer: Prediction) -> Json:
    # A detector's one class is just what a flagged image is unlike.
    is_flagged = len(answer.probabilities) == 1 and answer.decision == "unknown"
    guesses = [] if is_flagged else _ranked(answer.probabilities)
    return {"guesses": guesses, "unknown": answer.unknown, "decision": answer.decision}


def _ranked(probabilities: dict[str, float]) -> list[tuple[str, float]]:
    return sorted(probabilities.items(), key=lambda each: -each[1])[:MOST_GUESSES]
