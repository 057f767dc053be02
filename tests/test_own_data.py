"""A user's own images as a data set, pretrained encoders, their cache, and `clean`."""

import json
import shutil
import tarfile

import numpy as np
import pytest

from mbtool.data.dataset import open_dataset
from mbtool.data.embedding_cache import CachedEncoder
from mbtool.data.sampler import Stream, sample_episode
from mbtool.episode import EpisodeSettings
from mbtool.runs.run import open_run
from tests.sources import write_class_folders, write_tiny_dino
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


def test_an_experiment_sets_the_size_that_its_encoder_sees(tmp_path, empty_workspace):
    encoder = write_tiny_dino(tmp_path / "dino", 0)
    images = write_class_folders(tmp_path / "many", {f"c{n}": 4 for n in range(30)})
    (tmp_path / "sizes.toml").write_text(f"""
        title = "Two sizes"
        time = "1h"
        data = '{images}'
        encoder = '{encoder}'
        episodes = 2
        set.training.validation_episodes = 2
        columns = [{{label = "Small", encoder_size = 14}}, {{label = "Large", encoder_size = 28}}]
        rows = [{{label = "ProtoNet", method = "protonet"}}]
    """)
    table = json.loads(mbtool("reproduce", tmp_path / "sizes.toml", "--steps", 1, "--json").stdout)
    runs = [open_run(empty_workspace, cell["runs"][0]) for cell in table["cells"]]
    assert [run.settings.inputs.pretrained.size for run in runs] == [14, 28]


def test_from_a_pretrained_encoder_to_predictions(tmp_path, support, queries, monkeypatch):
    encoder, other = (
        write_tiny_dino(tmp_path / name, seed) for seed, name in enumerate(["dino", "other"])
    )
    images = write_class_folders(tmp_path / "many", {f"c{n}": 4 for n in range(30)})
    features = prepare(images, "--encoder", encoder, "--size", 28)
    assert (features["name"], features["kind"]) == ("many-dino", "features")
    mbtool(
        "train",
        "protonet",
        "--name",
        "head",
        "--steps",
        2,
        "--set",
        "training.validation_episodes=2",
    )
    command = ["predict", "head", "--support", support, queries, "--json"]
    assert "name that with --encoder" in mbtool(*command, exit_code=2).stderr
    assert "other weights" in mbtool(*command, "--encoder", other, exit_code=1).stderr
    first = mbtool(*command, "--encoder", encoder).stdout
    assert len(json.loads(first)["predictions"]) == 6
    shutil.rmtree(encoder)  # every image is in the cache by now
    assert mbtool(*command).stdout == first
    rows = json.loads(mbtool("eval", "head", "--ood", support, "--episodes", 2, "--json").stdout)[
        "results"
    ]
    assert [row["data"] for row in rows] == ["many-dino", "support"]


class Counting:
    def __init__(self, fail_after=None):
        self.seen, self.fail_after = 0, fail_after

    def __call__(self, pixels):
        if self.seen == self.fail_after:
            raise KeyboardInterrupt
        self.seen += len(pixels)
        return np.tile(pixels.reshape(len(pixels), -1), 250).astype("f")


def images_numbered(start, stop):
    return np.arange(start, stop, dtype=np.uint32).view(np.uint8).reshape(-1, 2, 2, 1)


def test_an_interrupted_job_picks_up_from_the_cache(tmp_path):
    images, resumed, other = images_numbered(0, 30), Counting(), Counting()
    with pytest.raises(KeyboardInterrupt):
        CachedEncoder(Counting(fail_after=16), "a", tmp_path)(images)
    np.testing.assert_array_equal(CachedEncoder(resumed, "a", tmp_path)(images), Counting()(images))
    CachedEncoder(other, "b", tmp_path)(images)
    assert (resumed.seen, other.seen) == (14, 30)


def test_the_cache_keeps_under_its_cap_by_dropping_the_longest_unused(tmp_path, monkeypatch):
    monkeypatch.setenv("MBTOOL_CACHE_MB", "1")
    cached = CachedEncoder(encoder := Counting(), "a", tmp_path)
    for start in range(8, 408, 50):
        cached(images_numbered(0, 8))
        cached(images_numbered(start, start + 50))
    assert encoder.seen == 408 and 2**19 < cached.path.stat().st_size <= 2**20
    cached(images_numbered(8, 10))
    assert encoder.seen == 410


def test_a_damaged_cache_stops_nothing(tmp_path):
    (tmp_path / "embeddings.sqlite").write_text("no database" * 100)
    images = images_numbered(0, 9)
    np.testing.assert_array_equal(
        CachedEncoder(Counting(), "a", tmp_path)(images), Counting()(images)
    )


def test_clean_removes_only_what_is_made_again(workspace):
    CachedEncoder(Counting(), "a", workspace.cache)(images_numbered(0, 1))
    own = ["cache/notes.txt", "runs/r/best.h5", "runs/r/support.h5", "runs/r/figures/a.png"]
    for name in [*own, "runs/r/predictions/a.h5"]:
        (workspace.root / name).parent.mkdir(parents=True, exist_ok=True)
        (workspace.root / name).touch()

    def files():
        return {path for path in workspace.root.rglob("*") if path.is_file()}

    before = files()
    mbtool("clean", "--dry-run")
    assert files() == before
    mbtool("clean")
    assert {path.name for path in before - files() if path.suffix != ".tfrecord"} == {
        "a.h5",
        "embeddings.sqlite",
    }
    assert not list(workspace.root.rglob("*.tfrecord"))
