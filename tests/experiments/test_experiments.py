"""reproduce, compare and inspect, on one small experiment."""

import csv
import io
import json
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from mbtool.data.dataset import open_dataset
from mbtool.data.sources import SOURCES
from mbtool.episode import EpisodeSettings
from mbtool.evaluation.results import Setup
from mbtool.experiments.definitions import episode_changes, experiment_names, load_experiment
from mbtool.experiments.published import published_beside
from mbtool.methods import preset_for
from mbtool.report.comparisons import reproduction_sheets
from mbtool.runs.run import open_run
from mbtool.settings.overrides import flatten
from mbtool.training.launch import TrainOptions, recipe_of
from tests import ROOT
from tests.browser import needs_browser, seen_in_browser
from tests.tiny import mbtool

TUNING = ROOT / "benchmarks/tuning"
AWKWARD = r"=1+1 <b>[red] $x_1$ | 日本"
EXPERIMENT = f"""
title = "A small table"
time = "1h"
data = "omniglot"
ways = 3
episodes = 6
[set]
network.blocks = [{{channels = 4, stride = 2}}]
warm_start.share = 0
inner.steps = 1
training = {{validation_episodes = 2, validations_per_phase = 1, shifted_tasks = false}}
[[columns]]
label = "MNIST"
ood = "mnist"
[[rows]]
label = '{AWKWARD}'
method = "protonet"
published = {{MNIST = 82.16}}
[[rows]]
label = "Blunt"
method = "protonet"
set = {{training.optimiser.learning_rate = 5.0, training.optimiser.anneal = false}}
[[claims]]
text = "It is better"
row = "Blunt"
score = "nll"
"""


@pytest.fixture
def experiment(workspace, tmp_path):
    (tmp_path / "small.toml").write_text(EXPERIMENT)
    return ["reproduce", tmp_path / "small.toml", "--steps", 1]


def test_reproduce_then_compare(experiment, workspace):
    first = json.loads(mbtool(*experiment, "--json").stdout)
    again = mbtool(*experiment, "--seeds", 2, "--json")
    assert again.stderr.count("already finished") == 2 and len(workspace.run_names()) == 4
    table = json.loads(again.stdout)
    assert [row for row in table["results"] if row["train_seed"] == 0] == first["results"]
    assert [cell["published"] for cell in table["cells"]] == [None, None]  # beside tuned runs
    assert "1 steps" in (workspace.root / "experiments/small/table.md").read_text()

    runs = [name for cell in table["cells"] for name in cell["runs"]]
    command = ["compare", *runs, "--ood", "mnist", "--episodes", 6]
    compared = json.loads(mbtool(*command, "--json").stdout)
    nlls = np.reshape([row["nll"] for row in compared["results"] if row["ood"]], (2, 2))
    for group, values in zip([g for g in compared["groups"] if g["ood"]], nlls, strict=True):
        interval = stats.ttest_1samp(values, 0).confidence_interval()
        assert (group["n_seeds"], group["nll"]) == (2, pytest.approx(values.mean()))
        assert group["nll_ci95"] == pytest.approx((interval.high - interval.low) / 2)
    difference, welch = compared["differences"][1], stats.ttest_ind(*nlls[::-1], equal_var=False)
    assert difference["nll"] == pytest.approx(nlls[1].mean() - nlls[0].mean())
    assert difference["nll"] + difference["nll_seeds_ci95"] == pytest.approx(
        welch.confidence_interval().high
    )
    lead, _ = table["claims"][0]["leads"][AWKWARD]
    assert lead == pytest.approx(-difference["nll"])
    rows = list(csv.DictReader(io.StringIO(mbtool(*command, "--csv").stdout)))
    assert float(rows[1]["nll"]) == pytest.approx(nlls[0].mean())
    for style in ([], ["--markdown"], ["--latex"], ["--html"]):
        assert f"Difference from {runs[0]}" in mbtool(*command, *style).stdout
    assert "exclude each other" in mbtool(*command, "--csv", "--json", exit_code=2).stderr


@pytest.mark.slow
def test_only_the_paper_preset_gives_verdicts_on_the_papers_claims(experiment, workspace):
    frozen = EXPERIMENT.replace("warm_start.share = 0", "warm_start = {share = 0.5, ways = 4}")
    frozen = frozen.replace('"protonet"', '"maml"').replace("5.0, training", "3e-3, training")
    experiment[1].write_text(
        f"""{frozen}
        [paper]
        steps = 2
        episodes = 3
        [paper.set]
        network.blocks = [{{channels = 2}}]
        inner.steps = 1
        training.validation_episodes = 1
        """
    )
    tuned = mbtool(*experiment[:2], "--steps", 2).stdout
    assert "frozen network" in tuned and "Comparisons" in tuned and "paper's claims" not in tuned
    table = json.loads(mbtool(*experiment[:2], "--preset", "paper", "--json").stdout)
    assert (table["steps"], table["episodes"], table["frozen_network"]) == (2, 3, False)
    assert {row["preset"] for row in table["results"]} == {"paper"}
    assert "The paper's claims" in (workspace.root / "experiments/small-paper/table.md").read_text()
    assert "Comparisons" in (workspace.root / "experiments/small/table.md").read_text()

    name = table["cells"][0]["runs"][0]  # as a release that knew fewer settings named it
    workspace.run_folder(name).rename(workspace.run_folder("maml-omniglot-0123abcd-seed0"))
    again = mbtool(*experiment[:2], "--preset", "paper").stderr
    assert "'maml-omniglot-0123abcd-seed0' has already finished" in again


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.slow
def test_a_cell_trains_in_a_process_that_ends_with_the_command(experiment, workspace, number):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    endless = EXPERIMENT.replace("validations_per_phase = 1", "validations_per_phase = 10000")
    experiment[1].write_text(endless)
    command = [sys.executable, "-m", "mbtool", *experiment[:2], "--steps", "100000"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            until = time.monotonic() + 240
            while not list(workspace.root.glob("runs/*/log.json")) and process.poll() is None:
                assert time.monotonic() < until
                time.sleep(0.1)
            process.send_signal(number)
            said = process.communicate(timeout=60)[1]  # which waits for the cell's end of the pipe
        finally:
            process.kill()
    stopped = (130, True) if number == signal.SIGINT else (-9, False)
    assert (process.returncode, "Saved at step" in said) == stopped


def test_a_budget_of_time_shows_the_steps_that_it_bought(experiment):
    table = json.loads(mbtool(*experiment, "--json").stdout)
    table["cells"][1]["train_steps"] = 3000

    (by_steps, _), (by_time, _) = (
        reproduction_sheets(table | budget) for budget in ({}, {"steps": None, "seconds": 60})
    )
    assert "steps" not in by_steps.numbers
    assert (by_time.numbers[-1], [row[-1] for row in by_time.rows]) == ("steps", ["1", "3,000"])


def test_a_file_may_give_its_budget_in_steps(experiment):
    experiment[1].write_text(EXPERIMENT.replace('time = "1h"', "steps = 2"))
    table = json.loads(mbtool(*experiment[:2], "--json").stdout)
    assert {result["steps"] for result in table["results"]} == {2}


@needs_browser
def test_the_report_in_a_browser(experiment, tmp_path):
    probe = """<script>onload = () => document.body.textContent = "FOUND" + JSON.stringify({
        widths: [...document.images].map(each => each.naturalWidth),
        label: [...document.querySelector("td").innerText].map(each => each.codePointAt(0)),
        fetched: performance.getEntriesByType("resource").length,
        overflow: document.documentElement.scrollWidth > innerWidth}) + "FOUND"</script>"""
    found = seen_in_browser(mbtool(*experiment, "--html").stdout + probe, tmp_path)
    assert "".join(map(chr, found["label"])) == AWKWARD
    assert len(found["widths"]) == 2 and min(found["widths"]) > 500
    assert not found["fetched"] and not found["overflow"]


@pytest.fixture
def trained_taml(workspace):
    """A tuned run that was trained in full: a stored classifier, without its examples."""
    stored, skipped = ROOT / "tests/stored/v1-15884e6/runs/characters", ["support.h5"]
    shutil.copytree(stored, workspace.run_folder("taml"), ignore=lambda *_: skipped)
    settings = workspace.run_folder("taml") / "run.json"
    stored = json.loads(settings.read_text())
    stored["settings"]["data_fingerprint"] = open_dataset(
        workspace, "omniglot"
    ).info.store.fingerprint
    settings.write_text(json.dumps(stored))
    return "taml"


def test_inspect_adds_up_to_the_scores_of_eval(trained_taml):
    flags = [trained_taml, "--ood", "mnist", "--ood", "omniglot"]
    flags += ["--episodes", 4, "--approx", "naive"]
    scored = json.loads(mbtool("eval", *flags, "--json").stdout)["results"][0]
    found = json.loads(mbtool("inspect", *flags, "--against", flags[0], "--json").stdout)
    curves = found["runs"][0]["data"][0]
    for key in ("accuracy_by_class_size", "accuracy_by_task_size"):
        means, counts = np.transpose([(each["mean"], each["count"]) for each in curves[key]])
        assert np.average(means, weights=counts) == pytest.approx(scored["accuracy"])
    weights = curves["class_weight_by_class_size"]
    assert weights[0]["mean"] > 1 > weights[-1]["mean"]
    decays = curves["step_decay_by_shots"]
    assert (decays[0]["size"], decays[-1]["size"]) == (1, 15) and decays[0]["mean"] < decays[-1][
        "mean"
    ]
    own, other = found["runs"][0]["data"]
    assert own["z_distance"] == 0 < other["z_distance"]
    assert all(each["nll"]["mean"] for each in other["changes_when_fixed"].values())
    assert {each["mean"] for each in found["accuracy_gain"][0]["by_class_size"]} == {0}
    assert len(found["figures"]) == 9 and len(curves["init_scale_norms"]) == 4


def test_a_variable_that_is_fixed_at_its_own_value_changes_nothing(trained_taml):
    flags = [trained_taml, "--episodes", 1, "--approx", "naive", "--json"]
    (found,) = json.loads(mbtool("inspect", *flags).stdout)["runs"][0]["data"]
    changes = {name: each["nll"]["mean"] for name, each in found["changes_when_fixed"].items()}
    # One task's gamma and z are their own averages, while its classes' omegas differ.
    assert [changes["gamma"], changes["z"]] == pytest.approx([0, 0], abs=1e-6)
    assert abs(changes["omega"]) > 1e-5


@pytest.mark.parametrize("name", [*experiment_names(), *sorted(map(str, TUNING.glob("*.toml")))])
@pytest.mark.parametrize("as_published", [False, True])
def test_every_cell_of_a_shipped_experiment_is_a_valid_recipe(name, as_published):
    experiment = load_experiment(name)
    as_published = as_published and experiment.paper
    experiment = experiment.with_preset("paper") if as_published else experiment
    experiment.check_names()
    for row in experiment.rows:
        for column in experiment.columns:
            cell = experiment.cell(row, column)
            source = SOURCES[cell.data]
            domain = "features" if cell.encoder else "photos" if source.size > 64 else source.kind
            preset = preset_for(row.method, cell.preset or "tuned", domain)
            shared = {key: value for key, value in cell.set.items() if key in flatten(preset)}
            options = TrainOptions(
                row.method,
                preset=cell.preset or "tuned",
                seconds=60,
                overrides=shared | flatten(row.set),
            )
            share = recipe_of(options, domain).meta_training_share
            assert share == 1 if as_published else share > 0
            assert replace(source.episodes, **episode_changes(cell)).ways in (1, 5, 10, 20)
            assert column.ood in (None, "hebrew", *SOURCES)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('row = "Blunt"', 'row = "Sharp"', "label 'Sharp'"),
        ("ways = 3", "wais = 3", "wais"),
        ("ways = 3", "steps = 3", "either `time` or `steps`"),
        ("inner.steps", "inner.stepz", "Did you mean 'inner.steps'"),
        ('method = "protonet"', 'method = "protonett"', "Did you mean 'protonet'"),
        ('data = "omniglot"', "", "`data` is not given"),
        ("ways = 3", "encoder_size = 96", "needs an `encoder`"),
        ("ways = 3", 'paper_like = "simba-table-3"', "cannot stand in"),
        ('score = "nll"', 'score = "coverage90"', "'coverage90'"),
    ],
)
def test_a_wrong_experiment_is_refused_before_any_training(
    experiment, workspace, old, new, message
):
    experiment[1].write_text(EXPERIMENT.replace(old, new))
    assert message in mbtool(*experiment, exit_code=2).stderr and not workspace.run_names()


def test_the_published_figure_needs_the_papers_protocol(workspace, trained_taml):
    settings = open_run(workspace, trained_taml).settings
    setup = Setup(*[None] * 5, "mnist", "", None, "test", True, 10, (1, 15), 5, *[None] * 7)
    assert published_beside(settings, setup).accuracy is None  # as this run is a tuned one
    settings = replace(settings, preset="paper")
    assert published_beside(settings, setup) == (0.8439, 60_000)
    for changed in ({"split": "val"}, {"shots": (5, 5)}, {"reduced": "a part"}, {"data": "digits"}):
        assert published_beside(settings, replace(setup, **changed)).accuracy is None
    wide = replace(settings, episodes=EpisodeSettings(20, (1, 1), 5))
    wide_setup = replace(setup, data="omniglot", ways=20, shots=(1, 1))
    assert published_beside(wide, wide_setup).accuracy == 0.981


def test_the_tables_as_published_share_their_runs():
    def recipes(number):
        table = load_experiment(f"taml-table-{number}").with_preset("paper")
        return {row.label: (table.set, row.set, table.paper.steps) for row in table.rows}

    first, sixth = recipes(1), recipes(6)
    assert first["Bayesian TAML"] == sixth["Bayesian TAML"] == recipes(8)["MC"]
    assert first["MAML"] == sixth["MAML"] != first["MT-Net"]
    bayesian, deterministic = (sixth[f"{each} TAML"][1] for each in ("Bayesian", "Deterministic"))
    assert deterministic == bayesian | {"taml.deterministic": True}
