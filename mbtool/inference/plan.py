"""What a job asks next, and when it is done. The page, `mbtool ask` and Python all share this."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from mbtool.heuristics import forecast
from mbtool.heuristics.forecast import Prospect, Work
from mbtool.images.labels_file import LabelsFile
from mbtool.inference.goal import Goal
from mbtool.inference.standing import Standing
from mbtool.inference.trial import REMEDY, Guesses, Step, Trial
from mbtool.io.files import read_json, write_json
from mbtool.uncertainty.error_bound import RISK
from mbtool.uncertainty.error_count import risk_of_check

if TYPE_CHECKING:
    from mbtool.inference.model import Model

FEWEST_LABELS = 12  # before the first check
FEWEST_TAUGHT, FEWEST_CHECKED = 12, 4  # in a round, however little work is forecast
# A check is weighed against a new one once it seems to hold this share of the errors allowed, or so
# many images lie outside it. It is left only if that saves this share of the work.
HOPELESS, MOST_UNCOVERED, SAVING = 0.9, 24, 0.25

Stage = Literal["teach", "check", "review", "done"]


@dataclass(frozen=True)
class Record:
    """All of a job's state but its labels, and the guesses of its latest check."""

    goal: Goal | None = None
    checks: int = 0  # how many were begun, each of which has used up its share of the risk
    steps: list[Step] = field(default_factory=list)  # of the latest
    drawn: list[str] = field(default_factory=list)  # the contents that any check drew
    errors: list[tuple[int, float]] = field(default_factory=list)  # estimates, by the number judged


class Outlook(NamedTuple):
    """Where a job stands.

    Attributes:
        stage: What the next images are for: "teach", "check" or "review", or else "done".
        left: An estimate of how many are still to be judged.
        error: An estimate of the share of the guesses that is wrong, or None if there are none.
        run: An estimate of how many more this stage takes.
        trial: The check that is under way or has passed, if any.

    Examples:
        >>> load("builtin:characters").start("new_images/", "labels.csv").outlook.left
        6
    """

    stage: Stage
    left: int
    error: float | None = None
    run: int = 0
    trial: Trial | None = None


class Plan:
    """Decides for one labels file, and keeps its state beside that. One thread may change it.

    It teaches while that saves more than it costs. Then it fixes the guesses, and checks random
    ones until they are proved to be within the goal. If a check falls short, it reviews the most
    doubtful guesses, or teaches again for a new check, whichever is less work.

    Examples:
        >>> job = load("builtin:characters").start("new_images/", "labels.csv")
        >>> job.plan.outlook(job.standing, Goal(max_error=0.2)).stage
        'teach'
    """

    def __init__(self, model: "Model", labels: LabelsFile, seed: int = 0) -> None:
        self.model, self.seed = model, seed
        self._path, self._guesses_path = map(labels.beside, ("job.json", "job.h5"))
        self._state: tuple[Record, Guesses | None] = Record(), None
        self.read()

    @property
    def record(self) -> Record:
        return self._state[0]

    @property
    def drawn(self) -> set[str]:
        """The contents of the images that the latest check has drawn at random."""
        record, guesses = self._state
        return {guesses.contents[row] for row, is_drawn in record.steps if is_drawn and guesses}

    def read(self) -> None:
        """Take in the state from its files, which another program may have advanced."""
        record, guesses = self._state
        stored = read_json(self._path, Record, REMEDY) if self._path.exists() else Record()
        if stored.checks != record.checks:
            guesses = Guesses.load(self._guesses_path) if self._guesses_path.exists() else None
        self._state = stored, guesses if guesses and guesses.number + 1 == stored.checks else None

    def aim_at(self, goal: Goal) -> None:
        """Keep the goal for the next start. A check's verdicts serve any goal."""
        if goal != self.record.goal:
            self._keep(replace(self.record, goal=goal), self._state[1])

    def outlook(self, standing: Standing, goal: Goal) -> Outlook:
        """Where the job stands. It changes nothing."""
        record, guesses = self._state
        trial = Trial(guesses, record.steps, standing) if guesses else None
        if not len(standing.open_rows):
            return Outlook("done", 0)
        if not trial:
            return self._afresh(standing, goal)
        onward = _onward(trial, goal)
        is_in_doubt = trial.load_on(goal) > HOPELESS or len(trial.uncovered) > MOST_UNCOVERED
        if onward.stage == "done" or len(trial.pending) or not is_in_doubt:
            return onward
        afresh = self._afresh(standing, goal)
        return afresh if afresh.left < (1 - SAVING) * onward.left else onward

    def ask(
        self, standing: Standing, goal: Goal, count: int, given_out: Collection[str] = ()
    ) -> list[int]:
        """Up to `count` rows of the pool to judge next, and none whose content is `given_out`.

        Until a check's images are judged, it gives the same again.
        """
        outlook, contents = self.outlook(standing, goal), standing.pool.contents
        if outlook.stage == "check" and not outlook.trial:
            self._begin_check(standing, goal)
            outlook = _onward(Trial(self._state[1], [], standing), goal)  # type: ignore[arg-type]
        self._note_error(standing, outlook)
        if outlook.stage == "done":
            return []
        if outlook.trial:
            rows = self._to_check(outlook, outlook.trial, count, given_out)
        else:
            rows = self.to_teach(standing, min(count, max(outlook.run, FEWEST_TAUGHT)), given_out)
        distinct = {contents[row]: row for row in rows if contents[row] not in given_out}
        return list(distinct.values())[:count]

    def remarks(self, standing: Standing, goal: Goal, outlook: Outlook) -> Iterator[str]:
        """What the user should know of why the job goes on."""
        if outlook.stage == "done":
            return
        guesses, sizes = self._state[1], Counter(standing.judged)
        if guesses and not outlook.trial:
            new = len({standing.pool.contents[x] for x in standing.open_rows} - {*guesses.contents})
            cause = (
                f"{new:,} images are new to it"
                if new > MOST_UNCOVERED
                else "it found too many errors"
            )
            yield f"The last check cannot end the job, since {cause}. Its verdicts now teach."
        if len(sizes) == 1 and sizes.total() >= FEWEST_LABELS and goal.max_miss != 1:
            yield (
                "All the labels so far are of one class, so the job seeks the others. If there may "
                "be none, or they do not matter, give --max-miss 1."
            )

    def _afresh(self, standing: Standing, goal: Goal) -> Outlook:
        """The outlook with a new check, after as much teaching as pays."""
        rows = standing.open_rows
        if len(standing.labels) < FEWEST_LABELS or not standing.guesses:
            return Outlook("teach", len(rows), run=len(rows))
        predictor, answers = standing.guesses
        guessed = np.array(predictor.classes, object)[answers.probabilities[rows].argmax(axis=1)]
        chances = self._corrected(standing.error_chances(answers.probabilities[rows]), standing)
        is_familiar = ~standing.is_stranger[rows]
        prospect = Prospect(
            chances[is_familiar],
            forecast.draw_weights(chances[is_familiar], goal.max_error),
            risk_of_check(self.record.checks, RISK),
            goal.allowance_for(Counter([*standing.judged, *guessed])),
        )
        work, expected = forecast.before_check(prospect, len(standing.labels))
        left, error = expected + int(np.sum(~is_familiar)), float(chances.mean())
        if work.chosen or not work.drawn:
            return Outlook("teach", left, error, work.chosen)
        return Outlook("check", left, error, work.drawn)

    def _corrected(self, chances: np.ndarray, standing: Standing) -> np.ndarray:
        """By how the present predictor fares on the images of earlier checks, each left out."""
        assert standing.guesses
        predictor = standing.guesses[0]
        left_out = predictor.left_out_answers() if self.record.drawn else {}
        if not (drawn := [x for x in self.record.drawn if x in left_out and x in standing.labels]):
            return chances
        probabilities = np.array([left_out[each] for each in drawn])
        guessed = np.array(predictor.classes, object)[probabilities.argmax(axis=1)]
        errors = guessed != [standing.labels[each] for each in drawn]
        return forecast.corrected(chances, errors, standing.error_chances(probabilities))

    def to_teach(self, standing: Standing, count: int, given_out: Collection[str]) -> list[int]:
        """The rows that would teach most, whatever the stage."""
        contents, explorer = standing.pool.contents, self.model.explore(standing.pool)
        distinct = {
            contents[x]: x for x in standing.open_rows.tolist() if contents[x] not in given_out
        }
        rows = np.array(list(distinct.values()), int)
        if len(standing.examples.classes) < 2 or not standing.guesses or len(rows) < 2:
            return explorer.most_useful(rows, standing.examples, None, count)
        predictor, answers = standing.guesses
        return explorer.most_doubtful(rows, answers, predictor.cutoff, count)

    def _to_check(
        self, outlook: Outlook, trial: Trial, count: int, given_out: Collection[str]
    ) -> list[int]:
        contents = trial.standing.pool.contents
        unasked = (
            [row for row in rows if contents[row] not in given_out]
            for rows in (trial.files[trial.pending].tolist(), trial.uncovered)
        )
        pending, uncovered = unasked
        if pending or (uncovered and outlook.stage == "review"):
            return pending or uncovered
        if not outlook.run:
            return uncovered
        wanted = min(count, max(outlook.run, FEWEST_CHECKED))
        steps = trial.next_steps(wanted, outlook.stage == "check", self.seed)
        drawn = [trial.guesses.contents[row] for row, is_drawn in steps if is_drawn]
        record = replace(self.record, steps=trial.steps + steps, drawn=self.record.drawn + drawn)
        self._keep(record, trial.guesses)
        return [int(trial.files[row]) for row, _ in steps]

    def _begin_check(self, standing: Standing, goal: Goal) -> None:
        guesses = Guesses.of(standing, self.record.checks, goal)
        guesses.save(self._guesses_path)
        self._keep(replace(self.record, checks=guesses.number + 1, steps=[]), guesses)

    def _note_error(self, standing: Standing, outlook: Outlook) -> None:
        judged, errors = len(standing.judged), self.record.errors
        if outlook.error is not None and not (errors and errors[-1][0] == judged):
            errors = [*(x for x in errors if x[0] < judged), (judged, round(outlook.error, 4))]
            self._keep(replace(self.record, errors=errors), self._state[1])

    def _keep(self, record: Record, guesses: Guesses | None) -> None:
        write_json(self._path, record)
        self._state = record, guesses


def _onward(trial: Trial, goal: Goal) -> Outlook:
    """The outlook if this check goes on."""
    error = float(trial.chances[trial.is_open].mean()) if trial.is_open.any() else None
    if trial.has_passed(goal):
        return Outlook(
            "review" if trial.uncovered else "done", len(trial.uncovered), error, 0, trial
        )
    work = forecast.least_work(trial.prospect(goal))
    if not (work.total or len(trial.pending)):  # the forecast has rounded in its own favour
        work = Work(1, 0)
    left = work.total + len(trial.pending) + len(trial.uncovered)
    is_drawing = trial.is_drawing if len(trial.pending) else not work.chosen
    run = work.drawn if is_drawing else work.chosen
    return Outlook("check" if is_drawing else "review", left, error, run, trial)
