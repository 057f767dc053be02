"""The page's views for finding things: more images like one, and the unknown ones in groups."""

import numpy as np

from mbtool.inference.likeness import groups_among, nearest
from mbtool.labelling.pictures import Picture
from mbtool.labelling.project import Project
from mbtool.labelling.views import Json, cards

MOST_LIKE, MOST_GROUPED = 60, 400
MOST_SHOWN = 24  # of a group. One key labels them all, so they must all be easy to look over.
USUAL = 200  # other images, against which the unknown ones are told apart


def like_cards(project: Project, model: Picture) -> list[Json]:
    """The unlabelled images that are nearest to this one, which itself comes first."""
    pictures, guesses = project.pictures, project.guesses()
    if not model.read:
        return []
    others = (x for x in pictures.live() if x.read and project.is_open(x, guesses))
    places = [each.place for each in others if each.place is not None and each is not model]
    models = [pictures.whole(model, keep=False).inputs]
    found = nearest(project.model.head, pictures.shelf, places, models, MOST_LIKE - 1)
    return cards(project, [model, *map(pictures.at, found)])


def group_cards(project: Project) -> list[Json]:
    """The unlabelled images that are unlike every class, each with the number of its group."""
    pictures, guesses = project.pictures, project.guesses()
    ids = np.flatnonzero(guesses.decisions(project.limits) == "unknown")
    strangest_first = (pictures.all[each] for each in ids[np.argsort(-guesses.unknown[ids])])
    is_open = (each for each in strangest_first if project.is_open(each, guesses))
    if not (places := [each.place for each in is_open if each.place is not None][:MOST_GROUPED]):
        return []
    usual = pictures.shelf.inputs_between(0, USUAL)
    groups = groups_among(project.model.head, pictures.shelf.inputs_at(places), usual)
    shown = [(n, places[row]) for n, rows in enumerate(groups, 1) for row in rows[:MOST_SHOWN]]
    described = cards(project, (pictures.at(place) for _, place in shown))
    return [card | {"group": number} for card, (number, _) in zip(described, shown, strict=True)]
