"""The images that the page shows, as JSON. Each is described by a "card", which has its id."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

import numpy as np
from msgspec import Struct

from mbtool.head.arrays import unit
from mbtool.inference.spots import as_map
from mbtool.inference.suggestions import picks_among
from mbtool.labelling.guesses import Guesses
from mbtool.labelling.labels_file import key_of
from mbtool.labelling.pictures import Picture
from mbtool.labelling.project import Project
from mbtool.names import as_text, from_text
from mbtool.report.heatmaps import Heatmaps

NEAREST = 6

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
    guesses = project.guesses()
    new = [
        x for x in project.pictures.live() if project.is_open(x, guesses) and not project.mark_of(x)
    ]
    # Images are read in the background, so one may have been read since the guesses were made.
    ready, unready = {}, []
    has_rivals = len(guesses.support.classes) > 1
    has_their_bank = guesses.support.bank is project.pictures.bank
    for each in new:
        is_guessed = guesses.label_of(each.id) or not has_rivals
        if each.read and each.place is not None and is_guessed and has_their_bank:
            ready[each.read.content] = each.place
        else:
            unready.append(each)
    places, pictures = [ready[content] for content in sorted(ready)], project.pictures
    ids = [pictures.embedded_ids[place] for place in places]
    probabilities = guesses.probabilities[ids] if has_rivals else None
    picks = picks_among(
        project.model.head, pictures.shelf, places, guesses.support, probabilities, count
    )
    project.offer_at_random(pictures.at(each.place) for each in picks if each.is_random)
    # If too few images are embedded yet, an even spread of the others fills the round.
    wanted = count - len(picks)
    filling = unready[:: max(len(unready) // wanted, 1)][:wanted] if wanted else []
    pictures.hurry(filling)
    return cards(project, [*(pictures.at(each.place) for each in picks), *filling])


def grid(project: Project, selection: Selection) -> Json:
    guesses = project.guesses()
    decisions, confidence = guesses.decisions(project.limits), guesses.probabilities.max(axis=1)

    def is_shown(picture: Picture) -> bool:
        label, mark = project.label_of(picture), project.standing_mark_of(picture)
        if label:
            kinds = {"labelled"}
        elif mark and mark.how != "skipped":
            return selection.show == "aside"
        else:
            kinds = {"guessed", decisions[picture.id], "aside" if mark else ""}
        return (
            selection.show in {"all", *kinds}
            and selection.label in (None, label or guesses.label_of(picture.id))
            and confidence[picture.id] <= selection.most_confidence
            and guesses.unknown[picture.id] >= selection.least_unknown
        )

    doubt = guesses.unknown if len(guesses.support.classes) == 1 else -confidence
    keys = {"least-sure": -doubt, "most-sure": doubt, "most-unknown": -guesses.unknown}
    in_order = (
        project.picture(n) for n in np.argsort(keys[selection.order], kind="stable").tolist()
    )
    shown = [each for each in in_order if not (each.problem or each.is_gone) and is_shown(each)]
    shown.sort(key=lambda each: bool(project.label_of(each)))
    return {"count": len(shown), "cards": cards(project, shown[: selection.limit])}


def suspect_cards(project: Project) -> list[Json]:
    return cards(project, suspects(project, project.guesses()))


def cards(project: Project, pictures: Iterable[Picture]) -> list[Json]:
    guesses = project.guesses()
    decisions = guesses.decisions(project.limits)
    left_out, doubted = _left_out_answers(guesses), {x.id for x in suspects(project, guesses)}
    to_judge, check = project.to_judge(), project.check_summary()
    mistakes = check["report"].mistakes if check and check["stage"] == "done" else ()
    wrong = {each.path: each.label for each in mistakes}

    def card(picture: Picture) -> Json:
        shown = {
            "id": picture.id,
            "name": as_text(Path(picture.path).name),
            "mark": project.mark_of(picture),
            "label": project.label_of(picture),
            "is_suspect": picture.id in doubted,
            "is_replaced": picture.key in project.replaced,
            "is_gone": picture.is_gone,
            "wrong_answer": wrong.get(as_text(picture.key)),
        }
        if picture.key in to_judge:  # a guess would sway the verdict
            return shown | {"guesses": [], "is_to_judge": True}
        if picture.read and picture.read.content in left_out:
            probabilities = left_out[picture.read.content]
        elif guesses.label_of(picture.id):
            probabilities = guesses.probabilities[picture.id]
            shown["unknown"] = float(guesses.unknown[picture.id])
            shown["decision"] = str(decisions[picture.id])
        else:
            return shown | {"guesses": []}
        if len(probabilities) == 1 and shown.get("decision") == "unknown":
            return shown | {"guesses": []}  # its one class is just what it is unlike
        ranked = np.argsort(-probabilities, kind="stable")[:10]
        classes = guesses.support.classes
        return shown | {"guesses": [(classes[n], float(probabilities[n])) for n in ranked]}

    return list(map(card, pictures))


def detail(project: Project, picture: Picture) -> Json:
    """A picture's card, with its path and its nearest labelled examples."""
    others = [
        x for x in project.pictures.live() if x.read and project.label_of(x) and x is not picture
    ]
    nearest = []
    is_comparable = project.pictures.bank or not project.model.reader.patch_width
    if picture.read and others and is_comparable and picture.key not in project.to_judge():
        inputs = np.stack(
            [project.pictures.whole(x, x is not picture).inputs for x in (picture, *others)]
        )
        own, *vectors = unit(project.model.head.embed(inputs), np)
        nearest = [others[n] for n in np.argsort(-(np.stack(vectors) @ own))[:NEAREST]]
    shown, *neighbours = cards(project, [picture, *nearest])
    has_heat = bool(picture.read and picture.read.patches) and "is_to_judge" not in shown
    return shown | {"path": as_text(picture.path), "nearest": neighbours, "has_heat": has_heat}


def heat_map(project: Project, picture: Picture, side: int) -> bytes:
    """The picture under its unusual patches, as a JPEG, or empty bytes if it has none."""
    classifier = project.guesses().classifier
    bank = classifier.learned.bank if classifier else project.pictures.bank
    if not (bank and picture.read) or picture.key in project.to_judge():
        return b""
    if not (patches := project.pictures.whole(picture, keep=False).patches) or patches.code is None:
        return b""
    unusual = as_map(bank.compared(patches.code)[1])
    return Heatmaps(project.given.ranges, bank.usual_oddness).over(picture.path, unusual, side)


def suspects(project: Project, guesses: Guesses) -> list[Picture]:
    """The pictures that were replaced after marking, then those whose label looks wrong."""
    reports = guesses.classifier.report.classes.values() if guesses.classifier else ()
    keys = [key_of(from_text(path)) for each in reports for path in each.suspect_paths]
    marks, pictures = project.labels.marks, project.pictures.by_key
    replaced = sorted(
        key for key in project.replaced if key in marks and marks[key].how != "skipped"
    )
    doubted = [key for key in keys if key not in marks or marks[key].how != "confirmed"]
    return [pictures[key] for key in dict.fromkeys(replaced + doubted) if key in pictures]


def _left_out_answers(guesses: Guesses) -> dict[str, np.ndarray]:
    """Each example's held-out probabilities, by the digest of its pixels.

    The classifier's ordinary answer for one of its own examples would only repeat the label.
    """
    if not guesses.classifier or guesses.classifier.learned.has_one_class:
        return {}
    held_out, examples = guesses.classifier.learned.held_out, guesses.support.examples
    return {
        example.content: held_out.probabilities[original]
        for example, original in zip(examples, held_out.adapted.originals, strict=True)
        if held_out.judged[original]
    }
