"""The page's check, which outlasts a restart. Its verdicts are marks in the labels file.

They teach the classifier nothing until the check has ended, since its figures hold only for the
classifier that the sample was drawn for. After a restart, the check must therefore be confirmed
against the classifier that is there then.
"""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from mbtool.errors import MbtoolError
from mbtool.inference import CheckReport, check_file
from mbtool.inference.drawn import Answered, Drawn
from mbtool.inference.learned import Learned
from mbtool.inference.support import NONE_OF_THESE
from mbtool.io.files import read_json, write_json
from mbtool.labelling.labels_file import LabelsFile
from mbtool.names import as_text, from_text
from mbtool.uncertainty.decisions import Limits
from mbtool.uncertainty.evidence import Evidence

REMEDY = "Delete it: the labels are not in it."
# The same image, held against the same examples, gets the same `unknown` to within this.
SAME_UNKNOWN = 1e-4


class Conflict(MbtoolError):
    """The request does not fit the project's present state, which the page may not have seen."""


@dataclass(frozen=True)
class Record:
    classifier: str  # a digest of all the inputs that decide the answers
    ended_because: str | None = None
    last_report: CheckReport | None = None  # set only if every image was judged before it ended
    number: int = 0  # counts the checks started for this labels file


class PageCheck:
    def __init__(self, labels: LabelsFile) -> None:
        self.labels = labels
        self._record_path, self._drawn_path = map(labels.beside, ("check.json", "check.h5"))
        self._record: Record | None = None
        self._drawn: Drawn | None = None
        # Each sampled image's weight as evidence, by its key. It is emptied when the check ends.
        self.weights: dict[str, float] = {}
        self._reported: tuple[object, CheckReport] | None = None
        self.is_confirmed = False
        if self._record_path.exists():
            self._record = read_json(self._record_path, Record, REMEDY)
            if not self._record.ended_because and self._drawn_path.exists():
                self._hold(check_file.load(self._drawn_path).drawn)

    @property
    def is_done(self) -> bool:
        """Whether the whole sample is judged, and the check has not ended."""
        return bool(self.weights) and not self.is_open

    @property
    def is_open(self) -> bool:
        """Whether some of the sample is still to be judged."""
        return len(self.verdicts()) < len(self.weights)

    def refuse_while_open(self) -> None:
        if self.is_open:
            raise Conflict(
                "A check is under way, and its classifier must not change.",
                "Finish it or give it up first.",
            )

    def start(self, drawn: Drawn, classifier: str) -> None:
        check_file.save(self._drawn_path, check_file.Kept(drawn, cells=[], classifier={}))
        self._keep(Record(classifier, number=self._record.number + 1 if self._record else 1))
        self._hold(drawn)
        self.is_confirmed = True

    def follow_move(self, keys: Collection[str]) -> bool:
        """Find the sample among these images, wherever they have moved. It says if all were."""
        if self._drawn:
            paths = relocated(list(self.weights), keys, self.labels.path.parent.resolve())
            self._hold(replace(self._drawn, paths=list(map(as_text, paths))))
        return all(key in keys for key in self.weights)

    def confirm(self, answered: Answered, learned: Learned, classifier: str) -> None:
        """Hold the check for these answers, if they are for the images and examples that it had.

        An upgrade may have changed the answers. They replace the old ones, since the figures need
        only each image's chance of being drawn, and a classifier that no verdict has shaped.
        """
        assert self._drawn and self._record
        drawn, support = self._drawn, learned.support
        examples = dict(zip(support.classes, np.bincount(support.labels).tolist(), strict=True))
        if (
            (examples, support.choices.prior) == (drawn.origin.examples, drawn.origin.prior)
            and (answered.labelled, len(answered.paths)) == (drawn.labelled, len(drawn.chances))
            and [answered.paths[row] for row in drawn.rows] == drawn.paths
            # A copy of the folder has other paths and times, and so another digest.
            and (
                classifier == self._record.classifier
                or np.allclose(answered.unknown, drawn.unknown, rtol=0, atol=SAME_UNKNOWN)
            )
        ):
            now = replace(
                drawn,
                probabilities=answered.probabilities,
                unknown=answered.unknown,
                strange_above=learned.held_out.strange_above,
            )
            check_file.save(self._drawn_path, check_file.Kept(now, cells=[], classifier={}))
            self._keep(replace(self._record, classifier=classifier))
            self._hold(now)
            self.is_confirmed = True

    def end(self, reason: str, limits: Limits) -> None:
        if self._record and self._drawn:
            self._keep(replace(self._record, ended_because=reason, last_report=self.report(limits)))
            self._drawn, self.weights = None, {}
            self._drawn_path.unlink(missing_ok=True)

    def verdicts(self) -> Mapping[str, str]:
        """The true labels that the user has given to the sample so far, by path."""
        paths = self._drawn.paths if self._drawn else ()
        marks = ((path, self.labels.marks.get(from_text(path))) for path in paths)
        return {path: x.label or NONE_OF_THESE for path, x in marks if x and x.how == "checked"}

    def evidence(self) -> Evidence | None:
        """The verdicts as evidence, or None unless the check is done and confirmed."""
        holds = self.is_done and self.is_confirmed
        return self._drawn.evidence(self.verdicts()) if self._drawn and holds else None

    def report(self, limits: Limits) -> CheckReport | None:
        """The check's figures, or the last ones if it has ended.

        They are None until the whole sample is judged, so that no one can stop at a lucky moment.
        """
        if not self._drawn:
            return self._record.last_report if self._record else None
        if self.is_open:
            return None
        if not self._reported or self._reported[0] != (self.verdicts(), limits):
            report = replace(self._drawn, limits=limits).report(self.verdicts())
            self._reported = (self.verdicts(), limits), report
        return self._reported[1]

    def summary(self, limits: Limits) -> dict[str, Any] | None:
        if not self._record:
            return None
        return {
            "id": f"{self._record.number} {as_text(self._record_path.absolute())}",
            "stage": "ended" if not self._drawn else "open" if self.is_open else "done",
            "size": len(self.weights),
            "judged": len(self.verdicts()),
            "report": self.report(limits),
            "ended_because": self._record.ended_because or "mbtool was upgraded",
        }

    def _hold(self, drawn: Drawn) -> None:
        self._drawn, self._reported = drawn, None
        self.weights = dict(zip(map(from_text, drawn.paths), drawn.weights.tolist(), strict=True))

    def _keep(self, record: Record) -> None:
        write_json(self._record_path, record)
        self._record = record


def relocated(paths: Sequence[str], present: Collection[str], folder: Path) -> list[str]:
    """The paths as they are now, if the missing ones were moved or copied along with `folder`."""
    if missing := [path for path in paths if path not in present]:
        for earlier in Path(missing[0]).parents:
            now = {path: str(folder / os.path.relpath(path, earlier)) for path in missing}
            if all(path in present for path in now.values()):
                return [now.get(path, path) for path in paths]
    return list(paths)
