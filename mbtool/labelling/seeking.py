"""The page's views for finding things: more images like one, and the unknown ones in groups."""

from mbtool.labelling.folder import Picture
from mbtool.labelling.project import Project
from mbtool.labelling.snapshot import Snapshot
from mbtool.labelling.views import Json, cards, to_judge

MOST_LIKE, MOST_GROUPED = 60, 400
MOST_SHOWN = 24  # of a group. One key labels them all, so they must all be easy to look over.


def like_cards(project: Project, model: Picture) -> list[Json]:
    """The unlabelled images that are nearest to this one, which itself comes first."""
    snapshot = project.renewer.current()
    if not (embedded := snapshot.inputs.embedded).has(model):
        return []
    rows = [row for row in _open_to_view(project, snapshot) if row != model.row]
    explorer = project.model.explore(embedded.pool)
    found = explorer.nearest(rows, embedded.pool_of([model]), MOST_LIKE - 1)
    return cards(project, [model, *(embedded.pictures[row] for row in found)])


def found_cards(project: Project, text: str) -> list[Json]:
    """The unlabelled images that these words describe best."""
    words, snapshot = project.model.words(text), project.renewer.current()
    _, pool, pictures = snapshot.inputs.embedded
    rows = project.model.explore(pool).described_by(
        _open_to_view(project, snapshot), words, MOST_LIKE
    )
    return cards(project, (pictures[row] for row in rows))


def group_cards(project: Project) -> list[Json]:
    """The unlabelled images that are unlike every class, each with the number of its group."""
    snapshot = project.renewer.current()
    (_, pool, pictures), answers = snapshot.inputs.embedded, snapshot.answers
    if not answers:
        return []
    # A new class draws in other kinds of stranger too, so those that were shown here stay.
    rows = [
        row
        for row in _open_to_view(project, snapshot)
        if snapshot.decisions[row] == "unknown" or pictures[row].id in project.shown_as_unknown
    ]
    rows.sort(key=lambda row: -answers.unknown[row])
    groups = project.model.explore(pool).groups(rows[:MOST_GROUPED])
    shown = [(number, row) for number, each in enumerate(groups, 1) for row in each[:MOST_SHOWN]]
    project.shown_as_unknown |= {pictures[row].id for _, row in shown}
    described = cards(project, (pictures[row] for _, row in shown))
    return [card | {"group": number} for card, (number, _) in zip(described, shown, strict=True)]


def _open_to_view(project: Project, snapshot: Snapshot) -> list[int]:
    pictures, blind = snapshot.inputs.embedded.pictures, to_judge(project)
    return [row for row in snapshot.open_rows if pictures[row].key not in blind]
