"""The page's check, which outlasts a restart. Its verdicts are marks in the labels file.

They teach the classifier nothing until the check has ended, since its figures hold only for the
classifier that the sample was drawn for. If that or the folder changes, the check waits until they
are as before. Only the user ends it.
"""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from mbtool.errors import MbtoolError
from mbtool.images.labels_file import LabelsFile
from mbtool.images.reference import NONE_OF_THESE
from mbtool.inference import Answers, Certificate, CheckReport, Options, Predictor, Sample
from mbtool.io.files import read_json, write_json
from mbtool.names import as_text, from_text

REMEDY = "Delete it: the labels are not in it."


class Conflict(MbtoolError):
    """The request does not fit the project's present state, which the page may not have seen."""


@dataclass(frozen=True)
class Record:
    ended_because: str | None = None
    last_report: CheckReport | None = None  # set only if every image was judged before it ended
    number: int = 0  # counts the checks started for this labels file


class PageCheck:
    def __init__(self, labels: LabelsFile) -> None:
        self.labels = labels
        self._record_path, self._sample_path = map(labels.beside, ("check.json", "check.h5"))
        self._record: Record | None = None
        self._sample: Sample | None = None
        # Each sampled image's weight as evidence, by its key. It is emptied when the check ends.
        self.weights: dict[str, float] = {}
        self.difference: str | None = None  # why it does not apply at present
        self._earned: tuple[object, Certificate] | None = None
        if self._record_path.exists():
            self._record = read_json(self._record_path, Record, REMEDY)
            if not self._record.ended_because and self._sample_path.exists():
                self._hold(Sample.load(self._sample_path)[0])

    @property
    def is_open(self) -> bool:
        """Whether some of the sample is still to be judged."""
        return not self.difference and len(self.verdicts()) < len(self.weights)

    def refuse_while_open(self) -> None:
        if self.is_open:
            raise Conflict(
                "A check is under way, and its classifier must not change.",
                "Finish it or give it up first.",
            )

    def start(self, sample: Sample) -> None:
        sample.save(self._sample_path)
        self._keep(Record(number=self._record.number + 1 if self._record else 1))
        self._hold(sample)

    def extend(self, predictor: Predictor, answers: Answers, count: int) -> None:
        if not self._sample:
            raise Conflict("There is no check to extend.", "Start one.")
        sample = self._sample.extended(predictor, answers, count)
        sample.save(self._sample_path)
        self._hold(sample)

    def follow_move(self, keys: Collection[str]) -> None:
        """Find the sample among these images, wherever they have moved."""
        if self._sample:
            paths = relocated(list(self.weights), keys, self.labels.path.parent.resolve())
            self._hold(replace(self._sample, paths=list(map(as_text, paths))))

    def compare(self, predictor: Predictor | None, answers: Answers | None) -> bool:
        """Hold it against these answers for the whole folder. It says if that changed anything."""
        if not (sample := self._sample):
            return False
        before = self.difference, sample.fingerprint
        self.difference = "there is no classifier without the examples that it began with"
        if predictor and answers:
            self.difference = sample.difference(predictor, answers)
            if not self.difference:
                self._hold(sample := sample.renewed(predictor, answers))
        if sample.fingerprint != before[1]:  # the first format gains its fingerprint only now
            sample.save(self._sample_path)
        return before != (self.difference, sample.fingerprint)

    def end(self, reason: str, options: Options) -> None:
        if self._record and self._sample:
            self._keep(
                replace(self._record, ended_because=reason, last_report=self.report(options))
            )
            self._sample, self.weights, self.difference = None, {}, None
            self._sample_path.unlink(missing_ok=True)

    def verdicts(self) -> Mapping[str, str]:
        """The true labels that the user has given to the sample so far, by path."""
        marks = ((as_text(key), self.labels.marks.get(key)) for key in self.weights)
        return {path: x.label or NONE_OF_THESE for path, x in marks if x and x.how == "checked"}

    def certificate(self, options: Options) -> Certificate | None:
        """None until the whole sample is judged, so that no one can stop at a lucky moment."""
        if not self._sample or len(self.verdicts()) < len(self.weights):
            return None
        asked = self.verdicts(), options.limits
        if not self._earned or self._earned[0] != asked:
            self._earned = asked, replace(self._sample, limits=options.limits).certificate(asked[0])
        return self._earned[1]

    def report(self, options: Options) -> CheckReport | None:
        """The check's figures, or the last ones if it has ended."""
        if not self._sample:
            return self._record.last_report if self._record else None
        certificate = self.certificate(options)
        return certificate.report if certificate else None

    def summary(self, options: Options) -> dict[str, Any] | None:
        if not self._record:
            return None
        place = as_text(self._record_path.absolute())
        return {
            "id": f"{self._record.number} {len(self.weights)} {place}",
            "stage": self._stage,
            "size": len(self.weights),
            "judged": len(self.verdicts()),
            "report": self.report(options),
            "ended_because": self._record.ended_because or "mbtool was upgraded",
            "difference": self.difference,
        }

    @property
    def _stage(self) -> str:
        if not self._sample:
            return "ended"
        return "paused" if self.difference else "open" if self.is_open else "done"

    def _hold(self, sample: Sample) -> None:
        self._sample, self._earned = sample, None
        self.weights = dict(zip(map(from_text, sample.paths), sample.weights.tolist(), strict=True))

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
