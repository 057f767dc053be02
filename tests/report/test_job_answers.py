"""The table of a job's answers."""

import csv
import io

from mbtool.inference import Prediction
from mbtool.report.jobs import write_answers


def test_each_cell_lies_under_its_own_header(capsys):
    answers = [
        Prediction(f"{decision}.png", "cat", {"cat": 1.0}, ["cat"], 0.0, decision)
        for decision in ("labelled", "accept")
    ]
    write_answers(answers, None)
    header, *rows = csv.reader(io.StringIO(capsys.readouterr().out))
    assert header == ["path", "label", "confidence", "unknown", "set", "decision", "checked"]
    assert [row[5:] for row in rows] == [["labelled", "yes"], ["accept", ""]]
