"""The page's check, which outlasts a restart. Its verdicts are marks in the labels file.

They teach the classifier nothing until the check has ended, since its figures hold only for the
classifier that the sample was drawn for.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from mbtool.errors import MbtoolError
from mbtool.files import read_json, write_json
from mbtool.inference import CheckReport, check_file
from mbtool.inference.drawn import Drawn
from mbtool.inference.support import NONE_OF_THESE
from mbtool.labelling.labels_file import LabelsFile
from mbtool.names import from_text
from mbtool.uncertainty.decisions import Limits
from mbtool.uncertainty.evidence import Evidence

REMEDY = "Delete it: the labels are not in it."


class Conflict(MbtoolError):
    """The request does not fit the project's present state, which the page may not have seen."""


@dataclass(frozen=True)
class Record:
    classifier: str  # a digest of all that decides the answers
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
        if self._record_path.exists():
            self._record = read_json(self._record_path, Record, REMEDY)
            if not self._record.ended_because and self._drawn_path.exists():
                self._hold(check_file.load(self._drawn_path).drawn)

    @property
    def classifier(self) -> str | None:
        return self._record.classifier if self._record else None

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
        """The verdicts as evidence, or None unless the check is fully judged and has not ended."""
        return self._drawn.evidence(self.verdicts()) if self._drawn and not self.is_open else None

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
            "id": f"{self._record.number} {self._record.classifier}",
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
