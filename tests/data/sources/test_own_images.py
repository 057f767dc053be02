"""A user's own images as a data set."""

import json
import shutil
import tarfile

import numpy as np
import pytest

from mbtool.data.dataset import open_dataset
from mbtool.data.sampler import Stream, sample_episode
from mbtool.episode import EpisodeSettings
from tests.sources import write_class_folders
from tests.tiny import mbtool


def prepare(*arguments):
    return json.loads(mbtool("prepare", *arguments, "--json").stdout)


def test_a_folder_its_archives_and_its_table_give_one_store(support, tmp_path):
    shutil.make_archive(tmp_path / "zipped", "zip", tmp_path, "support")
    shutil.make_archive(tmp_path / "tarred", "gztar", support)
    rows = (
        f"support\\{path.parent.name}\\{path.name},{path.parent.name}"
        for path in support.glob("*/*")
    )
    (tmp_path / "listed.csv").write_text("\n".join(["path,label", *rows]))
    found = [
        prepare(tmp_path / name)
        for name in ("support", "zipped.zip", "tarred.tar.gz", "listed.csv")
    ]
    assert [each["name"] for each in found] == ["support", "zipped", "tarred", "listed"]
    assert len({each["fingerprint"] for each in found}) == 1
    assert (found[0]["size"], found[0]["channels"], found[0]["background"]) == (28, 1, "dark")


def test_the_summary_accounts_for_every_file(support):
    shutil.copy(support / "arc/000.png", support / "arc/copy.png")
    shutil.copy(support / "arc/001.png", support / "hook/twin.png")
    (support / "hook/bad.png").write_text("no image")
    write_class_folders(support, {"lone": 1}, first=30)
    result = mbtool("prepare", support, "--json")
    intake = json.loads(result.stdout)["intake"]
    assert intake["counts"] == {"arc": 8, "hook": 6, "zigzag": 2}
    assert (
        intake["duplicates"] == ["arc/copy.png"] and intake["skipped"][0]["path"] == "hook/bad.png"
    )
    assert intake["conflicts"] == [{"arc": "arc/001.png", "hook": "hook/twin.png"}]
    assert "lone" in result.stderr and "too few to meta-train" in result.stderr
    again = mbtool("prepare", support)
    assert "already prepared" in again.stderr and "Files skipped: 1" in again.stdout
    (support / "arc/007.png").unlink()
    assert "from other data" in mbtool("prepare", support, exit_code=1).stderr


def test_an_archive_cannot_write_outside(support, tmp_path):
    with tarfile.open(tmp_path / "climbing.tar", "w") as archive:
        archive.add(support / "arc/000.png", "../escaped.png")
    assert (
        "climbing.tar is damaged"
        in mbtool("prepare", tmp_path / "climbing.tar", exit_code=1).stderr
    )


def test_uneven_classes_give_the_shots_that_they_have(support, empty_workspace):
    prepare(support)
    dataset = open_dataset(empty_workspace, "support")
    assert dataset.default_episodes() == EpisodeSettings(ways=3, shots=(1, 7), queries=1)
    stream, classes = Stream("test", dataset.default_episodes(), 0), dataset.store.classes
    class_of_row = np.arange(3).repeat([8, 5, 2])
    most = np.zeros(3, int)
    for episode in (sample_episode(classes, stream, index) for index in range(60)):
        assert not set(episode.support_indices) & set(episode.query_indices)
        drawn = class_of_row[episode.support_indices]
        assert (drawn == class_of_row[episode.query_indices][episode.support_labels]).all()
        most = np.maximum(most, np.bincount(drawn))
    assert most.tolist() == [7, 4, 1]


def test_a_builtin_run_is_scored_on_a_folder_alone(support, empty_workspace):
    assert "--ood" in mbtool("eval", "builtin:characters", exit_code=2).stderr
    command = ["eval", "builtin:characters", "--ood", support, "--episodes", 6, "--approx", "naive"]
    (row,) = json.loads(mbtool(*command, "--json").stdout)["results"]
    assert (row["run"], row["data"], row["ways"], row["ood"]) == (
        "builtin:characters",
        "support",
        3,
        True,
    )
    assert np.mean(list(row["recall"].values())) == pytest.approx(row["accuracy"])
    assert row["accuracy"] > 0.8 and "zigzag" in mbtool(*command).stdout
    assert empty_workspace.data_names() == []
    assert "'zigzag'" in mbtool(*command, "--shots", 5, exit_code=2).stderr
