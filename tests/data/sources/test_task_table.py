"""Regression tasks from a user's table."""

import pytest

from mbtool.data.sources.task_table import read_tasks
from tests.tiny import mbtool


def table(tasks=8, rows=9):
    lines = [
        f"t{task},{row / 2},{1000 + task * row / 4}" for task in range(tasks) for row in range(rows)
    ]
    return "\n".join(["task,x,y", *lines, ""])


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace(",", ";").replace(".", ","),
        lambda text: text.replace(",", "\t"),
        lambda text: text.replace(",", ", ").replace("task", "Task"),
        lambda text: "Measurements,,\n\n" + text.replace("\n", ",,\n") + ",,,\n",
    ],
    ids=["windows", "european", "tabs", "typed", "title and empty cells"],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, saved):
    (tmp_path / "tasks.csv").write_bytes(saved(table(2, 3)).encode())
    tasks = read_tasks(tmp_path / "tasks.csv")
    assert list(tasks) == ["t0", "t1"]
    assert [point.values for point in tasks["t1"]] == [[0, 1000], [0.5, 1000.25], [1, 1000.5]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (table().replace("task,x,y", "task,x,z"), "row 1 has no column named 'y'"),
        (table().replace("task,x,y", "name,x,y"), "no column named 'task'"),
        (table().replace("t0,1.0,", "t0,one,"), "row 4, column x: 'one' is not"),
        (table().replace("t0,1.0,1000.0", "t0,1.0"), "row 4, column y: '' is not"),
        (table().replace("t0,1.0,1000.0", "t0,1.0,nan"), "row 4, column y: 'nan' is not"),
        (table().replace("t0,1.0,1000.0", "t0,1.0,1,000"), "row 4 has more cells"),
        (table().replace(",", ";").replace("t0;1.0", "t0;1,0"), "row 2, column x: '0.0' is not"),
        (table() + "lonely,1,2\n", "row 74: task 'lonely' has 1 rows"),
        (table(tasks=3), "has 3 tasks"),
    ],
    ids=lambda value: value if len(value) < 50 else "",
)
def test_a_bad_table_names_its_row(tmp_path, empty_workspace, text, message):
    (tmp_path / "tasks.csv").write_text(text)
    assert message in mbtool("prepare", tmp_path / "tasks.csv", exit_code=1).stderr
    assert not empty_workspace.data_names()
