"""The page's check, which outlasts a restart. Its verdicts are marks in the labels file.

They teach the classifier nothing until the check is spent, since its figures hold only for the
classifier that the sample was drawn for.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from mbtool.data.names import from_text
from mbtool.files import read_json, write_json
from mbtool.inference import CheckReport, check_file
from mbtool.inference.drawn import Drawn
from mbtool.inference.support import NONE_OF_THESE
from mbtool.labelling.labels_file import LabelsFile
from mbtool.uncertainty.evidence import Evidence

REMEDY = "Delete it: the labels are not in it."


@dataclass(frozen=True)
class Record:
    classifier: str  # a digest of all that decides the answers
    max_error: float
    is_spent: bool = False
    last_report: CheckReport | None = None  # if it was finished before it was spent


class PageCheck:
    def __init__(self, labels: LabelsFile) -> None:
        self.labels, hidden = labels, f".{labels.path.name}"
        self._record_path: Path = labels.path.with_name(f"{hidden}.check.json")
        self._drawn_path: Path = labels.path.with_name(hidden + check_file.SUFFIX)
        self.record: Record | None = None
        self._drawn: Drawn | None = None
        self.weights: dict[str, float] = {}  # of the unspent sample, by each image's key, in order
        self._reported: tuple[Mapping[str, str], CheckReport] | None = None
        if self._record_path.exists():
            self.record = read_json(self._record_path, Record, REMEDY)
            if not self.record.is_spent and self._drawn_path.exists():
                self._hold(check_file.load(self._drawn_path).drawn)

    @property
    def is_open(self) -> bool:
        """Whether some of the sample is still to be judged."""
        return len(self.verdicts()) < len(self.weights)

    def start(self, drawn: Drawn, classifier: str, max_error: float) -> None:
        check_file.save(self._drawn_path, check_file.Kept(drawn, cells=[], classifier={}))
        self._keep(Record(classifier, max_error))
        self._hold(drawn)

    def spend(self) -> None:
        if self.record and self._drawn:
            self._keep(replace(self.record, is_spent=True, last_report=self.report()))
            self._drawn, self.weights = None, {}
            self._drawn_path.unlink(missing_ok=True)

    def verdicts(self) -> dict[str, str]:
        """The true labels so far."""
        paths = self._drawn.paths if self._drawn else ()
        marks = ((path, self.labels.marks.get(from_text(path))) for path in paths)
        return {path: x.label or NONE_OF_THESE for path, x in marks if x and x.how == "checked"}

    def evidence(self) -> Evidence | None:
        """Of a check that is finished, and not yet spent."""
        return self._drawn.evidence(self.verdicts()) if self._drawn and not self.is_open else None

    def report(self) -> CheckReport | None:
        """None until all are judged, so that no one can stop at a lucky moment."""
        if not self._drawn:
            return self.record.last_report if self.record else None
        if self.is_open:
            return None
        if not self._reported or self._reported[0] != self.verdicts():
            self._reported = self.verdicts(), self._drawn.report(self.verdicts())
        return self._reported[1]

    def summary(self) -> dict[str, Any] | None:
        if not self.record:
            return None
        return {
            "stage": "spent" if not self._drawn else "open" if self.is_open else "done",
            "size": len(self.weights),
            "judged": len(self.verdicts()),
            "report": self.report(),
        }

    def _hold(self, drawn: Drawn) -> None:
        self._drawn, self._reported = drawn, None
        self.weights = dict(zip(map(from_text, drawn.paths), drawn.weights.tolist(), strict=True))

    def _keep(self, record: Record) -> None:
        write_json(self._record_path, record)
        self.record = record
