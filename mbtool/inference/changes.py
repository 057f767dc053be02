"""How a new version of a classifier answers, set beside the one that it replaces."""

from collections import Counter

from mbtool.inference.answers import Prediction, Skipped
from mbtool.inference.classifier import Classifier
from mbtool.names import from_text, some_of


class Changes:
    def __init__(self, earlier: Classifier) -> None:
        self.earlier, self._answers = earlier, dict[str, tuple[str, str | None]]()

    def note(self, answer: Prediction | Skipped) -> Prediction | Skipped:
        """Remember the new version's answer, and pass it on."""
        if isinstance(answer, Prediction):
            self._answers[answer.name] = answer.label, answer.decision
        return answer

    def summary(self) -> str:
        """Ask the earlier version about the same images, and say what has changed."""
        moves, decisions = Counter[tuple[str, str]](), 0
        before = self.earlier.predict(map(from_text, self._answers))
        for old, (label, decision) in zip(before, self._answers.values(), strict=True):
            if isinstance(old, Prediction) and old.label != label:
                moves[old.label, label] += 1
            elif isinstance(old, Prediction) and old.decision and decision:
                decisions += old.decision != decision
        ways = some_of([f"{n:,} from '{a}' to '{b}'" for (a, b), n in moves.most_common()])
        return (
            f"{moves.total():,} of the {len(self._answers):,} images changed their label"
            + (f": {ways}." if moves else ".")
            + f" {decisions:,} others changed their decision." * bool(decisions)
        )
