"""The page's job: what to show next, how far it has come, and its answers once it is done."""

from functools import cached_property
from typing import Any

from mbtool.images.labels_file import LabelsFile
from mbtool.inference import Goal, JobReport, Model, Outlook, Plan, Prediction, Standing
from mbtool.labelling.folder import Picture
from mbtool.labelling.snapshot import Snapshot

OTHER_LIMITS = (0.02, 0.05, 0.1, 0.2)  # the next above the user's own is offered in its place


class Progress:
    """The job as of one snapshot. Until every image has been read, it can only teach."""

    def __init__(self, snapshot: Snapshot, plan: Plan, goal: Goal) -> None:
        self.snapshot, self.plan, self.record, self.goal = snapshot, plan, plan.record, goal
        inputs, predictor, answers = snapshot.inputs, snapshot.predictor, snapshot.answers
        _, pool, self.pictures = inputs.embedded
        read = self.pictures[: len(answers or ())] if predictor else self.pictures
        self.standing = Standing(
            pool,
            inputs.training.examples,
            lambda: (predictor, answers) if predictor and answers else None,
            {pool.contents[row] for row, each in enumerate(read) if each.id in inputs.skipped},
            [row for row, each in enumerate(read) if each.in_folder],
        )

    @cached_property
    def outlook(self) -> Outlook | None:
        is_ready = self.snapshot.is_final and not self.snapshot.failure
        return self.plan.outlook(self.standing, self.goal) if is_ready else None

    @property
    def is_done(self) -> bool:
        return bool(self.outlook and self.outlook.stage == "done")

    @cached_property
    def accepted(self) -> dict[int, Prediction]:
        """mbtool's own answers by each picture's id, or none until the job is done."""
        trial = self.outlook.trial if self.outlook and self.is_done else None
        return {
            self.pictures[row].id: answer for row, answer in (trial.accepted() if trial else ())
        }

    @cached_property
    def summary(self) -> dict[str, Any] | None:
        if not (outlook := self.outlook):
            return None
        judged, saving = len(self.standing.judged), None
        if not self.is_done and (other := [x for x in OTHER_LIMITS if x > self.goal.max_error]):
            left = self.plan.outlook(self.standing, self.goal.but(max_error=other[0])).left
            saving = {"max_error": other[0], "images": outlook.left - left}
        now = [] if outlook.error is None else [(judged, outlook.error)]
        return {
            "stage": outlook.stage,
            "judged": judged,
            "left": outlook.left if outlook.error is not None or self.is_done else None,
            "saving": saving,
            "errors": [*(each for each in self.record.errors if each[0] < judged), *now],
            "remarks": list(self.plan.remarks(self.standing, self.goal, outlook)),
            "report": JobReport.of(self.standing, self.goal, outlook.trial)
            if self.is_done
            else None,
        }


class PageJob:
    def __init__(self, model: Model, labels: LabelsFile) -> None:
        self.plan, self._latest = Plan(model, labels), list[Progress]()

    def progress(self, snapshot: Snapshot) -> Progress:
        """It is worked out once for each snapshot and each round of a check."""
        for each in self._latest:
            if each.snapshot is snapshot and each.record.steps == self.plan.record.steps:
                return each
        self._latest = [progress := Progress(snapshot, self.plan, snapshot.inputs.goal)]
        return progress

    def drawn(self, snapshot: Snapshot) -> list[Picture]:
        """The pictures that the check has drawn. Their guesses would sway the verdicts."""
        contents, (_, pool, pictures) = self.plan.drawn, snapshot.inputs.embedded
        if not contents or self.progress(snapshot).is_done:
            return []
        return [
            x for x, content in zip(pictures, pool.contents, strict=True) if content in contents
        ]
