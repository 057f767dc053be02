"""Every script of benchmarks/ is run on a tiny input, so that none can rot. No figure is judged.

To save time they run in this process, as do the mbtool commands that they wait for. The encoder is
a stand-in, the presets are narrowed, and training is not traced. PyTorch, JAX and a GPU are not
here: a script that needs one runs with mocks in its place, which tries only its own lines, and a
script that calls such a peer is given a made-up answer.
"""

import importlib
import io
import json
import os
import runpy
import shutil
import subprocess
import sys
import time
from contextlib import chdir, nullcontext, redirect_stdout
from functools import partial
from pathlib import Path
from unittest.mock import MagicMock, patch

import numpy as np
import pytest
import tensorflow as tf
from threadpoolctl import threadpool_limits

from mbtool.encoders import engines
from mbtool.encoders.encoding import Encoding
from mbtool.heuristics import balancing
from mbtool.inference import load
from mbtool.methods import preset_for
from mbtool.runs.run import BUILTIN_FOLDER
from mbtool.settings.overrides import flatten, override
from mbtool.training import budget
from mbtool.training.step import Pace
from tests import ROOT
from tests.parts import SIZE, write_parts
from tests.sources import write_class_folders
from tests.tiny import mbtool

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore:Even though the `tf.config", "ignore:divide by zero"),
]
BENCHMARKS, PEER = ROOT / "benchmarks", "python-of-a-peer"
SCRIPTS = {path.stem: path for path in BENCHMARKS.rglob("*.py")}
NAMES = ("solar_cells", "steel")
COVERED = set()


def covers(*names):
    COVERED.update(names)
    return lambda test: test


def narrow_preset(*arguments):
    known = flatten(recipe := preset_for(*arguments))
    small = {
        "network.blocks": [each | {"channels": 4} for each in known.get("network.blocks", ())],
        "training.steps": 2,
        "training.tasks_per_step": 1,
        "training.validation_episodes": 2,
        "training.validations_per_phase": 1,
        "training.validation_samples": 2,
        "warm_start.ways": 3,
        "inner.steps": 1,
        "regressor.widths": [4],
        "simba.generator": [4, 3],
        "simba.discriminator": [3],
        **{f"simba.{use}_samples": 2 for use in ("inner", "outer", "discriminator")},
    }
    return override(recipe, {key: value for key, value in small.items() if key in known})


class Scripts:
    """Imports the scripts afresh, and stands in for the programs that they wait for."""

    def __init__(self, monkeypatch):
        self.monkeypatch, self.really_run = monkeypatch, subprocess.run
        self.peer = None  # from a peer's arguments to what it prints
        monkeypatch.setattr(subprocess, "run", self._run)

    def module(self, name, **constants):
        module = importlib.import_module(name)
        for key, value in constants.items():
            self.monkeypatch.setattr(module, key, value)
        return module

    def run(self, name, *arguments, **constants):
        """What the script prints, as JSON if there is any."""
        main = self.module(name, **constants).main
        with redirect_stdout(io.StringIO()) as printed, patch.dict(os.environ):
            main(list(map(str, arguments)), standalone_mode=False)
        text = printed.getvalue()
        return json.loads(text) if text.startswith(("{", "[")) else text

    def _run(self, command, env=None, **options):
        words = list(map(str, command))
        if words[0] == PEER:
            assert Path(words[1]).is_file()
            with chdir(options.get("cwd", ".")):
                printed = self.peer(*words[2:]) or ""
        elif "mbtool" in words:
            with patch.dict(os.environ, env or {}):
                printed = mbtool(*words[words.index("mbtool") + 1 :]).stdout
            printed = "1.0" if words[1] == "-c" else printed  # `cost` asks for the peak memory
        elif words[1:] and Path(words[1]) in SCRIPTS.values():
            print(printed := json.dumps(self.run(Path(words[1]).stem, *words[2:])))
        else:
            return self.really_run(command, env=env, **options)
        return subprocess.CompletedProcess(command, 0, printed.encode())


@pytest.fixture
def scripts(monkeypatch, tmp_path):
    for folder in {path.parent for path in SCRIPTS.values()}:
        monkeypatch.syspath_prepend(folder)
    monkeypatch.chdir(tmp_path)
    for module in ("mbtool.methods", "mbtool.training.launch"):
        monkeypatch.setattr(f"{module}.preset_for", narrow_preset)
    monkeypatch.setattr(engines, "_has_bfloat16", lambda: False)
    with threadpool_limits(1):  # idle threads would spin
        yield Scripts(monkeypatch)
    for name in SCRIPTS:
        sys.modules.pop(name, None)


@pytest.fixture
def eager(monkeypatch):
    """A few steps take less time than tracing them. Arguments are still cast to the signature."""

    def casting(function=None, input_signature=None, traced=tf.function, **options):
        def cast_first(*arguments):
            specs = tuple(input_signature)
            return function(
                *tf.nest.map_structure(lambda x, y: tf.cast(x, y.dtype), arguments, specs)
            )

        if not function:
            return partial(casting, input_signature=input_signature, **options)
        return traced(cast_first if input_signature else function, input_signature, **options)

    monkeypatch.setattr(tf, "function", casting)
    monkeypatch.setattr(budget, "_timed", lambda *_: Pace(1, 0))  # which would take a dozen more
    tf.config.run_functions_eagerly(True)
    yield
    tf.config.run_functions_eagerly(False)


@pytest.fixture(scope="module")
def domain_folders(tmp_path_factory):
    """Every domain has the same parts, so that they are encoded only once."""
    root = tmp_path_factory.mktemp("domains")
    for number, defect in enumerate((None, "stain", "hole")):
        folder = root / f"steel/{number}-{'defective' if defect else 'good'}"
        for place, path in enumerate(write_parts(folder, 28, defect, 100 * number)):
            Path(path).rename(folder / f"{place:03d}.{'png' if place else 'jpg'}")
    for name in ("solar_cells", "hebrew", "mini_imagenet", "elpv"):
        shutil.copytree(root / "steel", root / name)
    shutil.rmtree(root / "elpv/2-defective")
    return root


@pytest.fixture
def domains(scripts, domain_folders, converted_stand_in, tmp_path, monkeypatch):
    """Their folder. builtin:photos has the stand-in encoder, and held_out/ is a copy."""
    shutil.copytree(converted_stand_in[0], tmp_path / "encoders")
    monkeypatch.setattr("mbtool.encoders.encoding.weights_folder", lambda *_: converted_stand_in[1])
    builtin = shutil.copytree(BUILTIN_FOLDER, tmp_path / "builtin")
    stored = json.loads((builtin / "photos/run.json").read_text())
    stored["settings"]["inputs"]["pretrained"]["size"] = SIZE[1]
    (builtin / "photos/run.json").write_text(json.dumps(stored))
    monkeypatch.setattr("mbtool.runs.run.BUILTIN_FOLDER", builtin)
    scripts.module(
        "domains",
        NAMES=NAMES,
        MOST_SEEDS=1,
        HELD_OUT=shutil.copytree(BENCHMARKS / "held_out", tmp_path / "held_out"),
        in_parallel=lambda function, names: list(map(function, names)),
    )
    return domain_folders


@covers("domains")
def test_each_domain_has_networks_of_its_own_in_the_shapes_of_the_shipped_ones(scripts):
    def shapes(model):
        return {x: each.shape for x, each in (model.head.prior.weights | model.balancing).items()}

    domains, shipped = scripts.module("domains"), load("builtin:photos")
    models = list(map(domains.held_out_model, domains.NAMES))
    assert all(shapes(each) == shapes(shipped) for each in models)
    assert (
        len({x.head.prior.weights["z/relative_mean"].tobytes() for x in (shipped, *models)}) == 11
    )
    assert len({x.balancing["out/kernel"].tobytes() for x in (shipped, *models)}) == 11
    assert domains.in_parallel(str.upper, "ab") == ["A", "B"]


@covers("photos")
def test_photos(scripts, domains, eager):
    for path in Path("held_out").glob("head-*"):
        path.unlink()
    encoders = {"photos": ("dinov2-small", SIZE[1])}
    photos = scripts.module("photos", ENCODERS=encoders, FACTORS=[1], WIDE_FACTORS=[1])
    models = photos.trained_without(domains, "photos", NAMES[0])
    photos.trained_without = lambda *_: models  # which spares training them for each domain
    report = scripts.run("photos", domains, "photos", "--rival", "builtin:photos")
    assert report["paired"].keys() > {"mc - naive", "ours - constant-z", "ours - rival"}
    assert all(map(scripts.module("domains").held_out_model, NAMES))


@covers("train_balancing")
def test_train_balancing(scripts, domains, monkeypatch, tmp_path):
    shipped = balancing.trained_weights()
    monkeypatch.setattr(balancing, "WEIGHTS_FILE", tmp_path / "balancing.npz")
    scripts.run("train_balancing", domains, "--tasks", 2, STEPS=1, BATCH=2, SOURCES={"asked": 1})
    for path in ("balancing.npz", "held_out/balancing-without-steel.npz"):
        assert {x: y.shape for x, y in np.load(path).items()} == {
            x: y.shape for x, y in shipped.items()
        }


@covers("trust", "folders")
def test_trust(scripts, domains):
    scripts.module("folders", SMALLEST=60)
    counts = {"SUGGESTED": 12, "SUGGESTED_IN_LARGE": 12, "SUGGESTED_CELLS": 12, "VERDICTS": 6}
    scripts.run("trust", domains, "--out", "trust.json", KINDS=["even"], **counts)
    report = json.loads(Path("trust.json").read_text())
    assert all(report.values()) and "checked, then taught; even" in report["bound"]


@covers("jobs")
def test_jobs(scripts, domains):
    scripts.run("jobs", domains, domains, "small steel", "--out", "jobs.json", ORDERS=1, SEEDS=1)
    assert json.loads(Path("jobs.json").read_text())["small steel"][0]["0.1"]["jobs"] == 1


@covers("inspection")
def test_inspection(scripts, photos):
    for name, good in (("elpv", "0-good"), ("tiles", "free")):
        write_parts(Path(name, good), 64), write_parts(Path(name, "hole"), 3, "hole", 50)
    shutil.copytree("tiles/hole", "masks/hole/Imgs")
    small = {"GOOD": {"elpv": "0-good", "tiles": "free"}, "load": partial(load, size=SIZE[1])}
    arguments = [".", ".", "examples", "bursts", "maps", "--masks", "masks", "--out", "found.json"]
    scripts.run("inspection", *arguments, **small)
    assert json.loads(Path("found.json").read_text())["maps"]["mbtool"]["AUROC"] > 0.5


@covers("views")
def test_views(scripts, domains):
    assert scripts.run("views", domains, TASKS=1, SHOTS=2)["steel"]["with their views"] > 0


@covers("names")
def test_names(scripts, domains, monkeypatch):
    monkeypatch.setattr(Encoding, "caption_block", slice(0, 384))
    monkeypatch.setattr(Encoding, "text_vectors", lambda _, x: np.eye(len(x), 384, dtype="f"))
    small = {"load": lambda _: load("builtin:photos", size=SIZE[1]), "SHOTS": [1], "TASKS": 1}
    assert "1 a class, and names" in scripts.run("names", domains, **small)["steel"]


@covers("tuning")
def test_tuning(scripts, domains):
    scripts.run(
        "tuning", f"{domains}/steel:12", "--strangers", domains / "steel", "--out", "a.json"
    )
    assert not json.loads(Path("a.json").read_text())["steel 12"]["tuned"]


@covers("tuned_jobs")
def test_tuned_jobs(scripts, domains):
    scripts.module("jobs", SEEDS=1)
    small = {"LARGE": {"steel": "steel"}, "ENOUGH_LABELS": 12}
    scripts.run("tuned_jobs", domains, "steel", "--out", "jobs.json", **small)
    report = json.loads(Path("jobs.json").read_text())["steel"]
    assert not report["tuned"] and report["after"] == report["before"]


@covers("rare")
def test_rare(scripts, domains):
    cases = {name: (x[0], x[1][:1]) for name, x in scripts.module("rare").CASES.items()}
    scripts.run("rare", domains, "--out", "rare.json", PICKS=12, CASES=cases)
    assert json.loads(Path("rare.json").read_text()).keys() == cases.keys()


@covers("decisions")
def test_decisions(scripts, domains):
    assert len(scripts.run("decisions", domains, NAMES=NAMES[:1], ASKED=5)) == 4


@covers("precision")
def test_precision(scripts, domains):
    scripts.peer = lambda encoder, _pixels, out: str(shutil.copy(encoder, out))
    report = scripts.run("precision", domains, "--peer", PEER, NAMES=NAMES[:1])
    assert len(report) == 5 and report["float32 8 bits"] == report["float32"]


@covers("one_class")
def test_one_class(scripts, domains):
    scripts.peer = lambda *_: json.dumps({str(x): [0, 0.5, 0.5] for x in domains.glob("elpv/*/*")})
    assert scripts.run("one_class", domains, "--peer", PEER, DRAWS=1)["mbtool"]["auroc"] > 0.5


@covers("encoders")
def test_encoders(scripts, domains):
    write_parts(Path("few"), 2)
    scripts.peer = lambda *arguments: np.save(arguments[-1], np.ones((2, 384)))
    assert scripts.run("encoders", "few", "--peer", PEER, CASES=[("dinov2-small", 28)])


@covers("large_folder")
def test_large_folder(scripts, domains, monkeypatch):
    monkeypatch.setattr(engines.Engine, "__call__", engines.Engine.__call__)  # which it replaces
    assert scripts.run("large_folder", "--count", 20)["cache_gigabytes"] > 0


@pytest.fixture
def few_photographs(scripts, domains, tmp_path):
    counts = {"PHOTOGRAPHS": 66, "COPIES": 1, "REPEATS": 1, "SETTLED_SECONDS": 0}
    run = [str(tmp_path / "builtin/photos")]
    scripts.module("predict_speed", RUN=run, DOMAINS=["steel"], **counts)
    return domains


@covers("predict_speed")
def test_predict_speed(scripts, few_photographs):
    assert scripts.run("predict_speed", few_photographs)["page"]["mbtool"]["seconds"] > 0


@covers("serve_load")
def test_serve_load(scripts, few_photographs):
    assert scripts.run("serve_load", few_photographs, "--minutes", 1, MINUTE=0.3)["server"] > 0


@covers("cold_starts")
def test_cold_starts(scripts, domains, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    for arguments in scripts.module("cold_starts").ARGUMENTS.values():
        arguments += map(str, SIZE)
    options = ["--starts", 1, "--deadline", 200, "--out", "starts.json"]
    scripts.run("cold_starts", *options, busy_loop=lambda: nullcontext(time.monotonic))
    report = json.loads(Path("starts.json").read_text())
    assert [report[each]["wrong"] for each in ("predict", "label", "serve")] == [[]] * 3


@covers("exports")
def test_exports(scripts, domains):
    constants = {"CASES": [("float32", True)], "FORMATS": ["tflite"]}
    report = scripts.run("exports", domains / "steel", "--shots", 2, "--queries", 1, **constants)
    assert report["cases"][0]["tflite"]["largest_difference"] < 0.01


@covers("half_precision")
def test_half_precision(scripts, support):
    (report,) = scripts.run("half_precision", "builtin:characters", support, "--shots", 2)
    assert report["float16"]["megabytes"] < report["float32"]["megabytes"]


@covers("messy_images", "lone_class", "own_images", "nearest_centroid", "omniglot_by_character")
def test_those_on_drawings(scripts, workspace, support):
    run = "builtin:characters"
    assert scripts.run("messy_images", run, support)["support"]["queries"] == 3
    assert len(scripts.run("lone_class", run, "mnist", 0, 1, LARGE=6, QUERIES=2, TURNS=1)) == 2
    options = ["--fit", "mnist:test", "mnist:test", "--episodes", 2, "--images", 1]
    assert scripts.run("own_images", run, *options, WAYS=2, MOST_SHOTS=3, QUERIES=2)["sets"]
    wide = write_class_folders(Path("wide"), dict.fromkeys("abcde", 6))
    mbtool("prepare", wide, "--encoder", "strokes", "--name", "features")
    assert scripts.run("nearest_centroid", "features", "--episodes", 2)["accuracy"] > 0.5
    scripts.run("omniglot_by_character", "lists", ENDS=(6, 9))
    assert len(Path("lists/val.txt").read_text().split()) == 3


@covers("throughput", "costs")
def test_throughput(scripts, workspace, eager, monkeypatch):
    monkeypatch.setattr("mbtool.data.sources.sine_line.TASKS", {"train": 9, "val": 2, "test": 2})
    assert scripts.module("costs").cost("-c", "pass")["peak_gigabytes"] > 0
    counts = dict.fromkeys(["PAPER_STEPS", "TUNED_STEPS", "EPISODES"], 3)
    counts |= dict.fromkeys(["WAITED_STEPS", "SMALL_STEPS", "SMALL_EPISODES", "SHORT_RUN"], 2)
    counts |= {"VALIDATION_EPISODES": 2, "SMALL_FOLDER": 80, "SCALES": [1]}
    assert len(scripts.run("throughput", **counts)) == 5


@covers("taml_vs_protonet", "time_budget")
def test_those_that_train_for_a_time(scripts, workspace, eager):
    options = ["--time", "1s", "--episodes", 2, "--ood", "mnist"]
    assert scripts.run("taml_vs_protonet", *options, SEEDS=[1])["seeds"][0]["mnist"]
    assert scripts.run("time_budget", 1, "protonet --data omniglot")[0]["asked"] == 1


@covers("paper_presets")
def test_paper_presets(scripts, eager):
    assert np.isfinite(scripts.run("paper_presets", "points", "--steps", 2)["losses"]).all()


@covers("race", "worker")
def test_the_race_among_workers_that_return_their_weights(scripts, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(SCRIPTS["worker"].parent))
    Path("in_mbtool.py").write_text("import worker\nworker.serve(lambda x: lambda: x.weights)")
    stand_ins = {"__file__": str(tmp_path / "race.py"), "PEERS": {"peer": ["in_mbtool.py"]}}
    stand_ins["matmul_rate"] = partial(scripts.module("race").matmul_rate, 8)
    report = scripts.run("race", "--peers", sys.executable, "--rounds", 1, **stand_ins)
    assert report["stride 2"]["peer"]["gradient_error"] == 0


def mocking(*names, **prepared):
    return patch.dict(sys.modules, {name: MagicMock() for name in names} | prepared)


@covers("in_mbtool", "in_torch", "in_jax")
def test_mbtools_worker_and_those_of_pytorch_and_jax_on_mocks(scripts, eager, monkeypatch):
    def served(name, *words):
        monkeypatch.setattr(sys, "argv", [name, "case.npz", "gradients.npz", *words])
        monkeypatch.setattr(sys, "stdin", io.StringIO("memory\n"))
        runpy.run_path(SCRIPTS[name], run_name="__main__")
        return np.load("gradients.npz")

    scripts.module("worker", INNER_STEPS=1)
    scripts.module("race", SHOTS=[1] * 10, QUERIES=1).write_case(Path("case.npz"), stride=2)
    assert np.abs(served("in_mbtool")["net/block0/kernel"]).max() > 0
    with mocking("torch", "torch.fx.experimental.proxy_tensor", "torch.nn", "jax", "jax.numpy"):
        sys.modules["torch"].as_tensor().ndim = 1
        sys.modules["jax"].device_put = lambda arrays: arrays
        sys.modules["jax"].device_get.return_value = {}
        served("in_torch", "compiled"), served("in_jax")


@covers("in_anomalib", "in_nncf", "in_transformers")
def test_the_peers_scripts_on_mocks(scripts, monkeypatch):
    write_parts(Path("good"), 1), np.save("pixels.npy", np.zeros((1, 4, 4, 3)))
    libraries = ["torch", "torchvision.transforms.functional", "anomalib.models", "transformers"]
    for name, *arguments in (
        ["in_anomalib", "resnet18", "good", "no-queries"],
        ["in_nncf", "encoder.tflite", "pixels.npy", "out.xml"],
        ["in_transformers", "facebook/dinov2-small", "28", "good"],
    ):
        monkeypatch.setattr(sys, "argv", [name, *arguments])
        with mocking(*libraries, "nncf", "openvino"):
            runpy.run_path(SCRIPTS[name], run_name="__main__")


def pytorch_on_mocks(*others):
    torch = MagicMock()
    torch.nn.Module = type("Module", (), {"__call__": MagicMock()})
    torch.autograd.grad = lambda _, weights, **__: weights
    torch.randn()[0].sin().__len__.return_value = 1
    torch.arange().repeat_interleave().__len__.return_value = 1
    modules = {"torch": torch, "torch.nn": torch.nn, "torch.nn.functional": torch.nn.functional}
    return mocking(*others, **modules)


@covers("answers", "in_easyfsl", "in_siglip", "in_simba", "in_tim", "authors_simba")
def test_the_references_are_recorded_from_mocks(scripts, monkeypatch, tmp_path):
    monkeypatch.setattr(np, "savez_compressed", lambda path, **_: path.touch())
    with pytorch_on_mocks("easyfsl.methods", "transformers", "simba", "src.tim"):
        golden = scripts.module("answers").FOLDER
        scripts.module("answers", FOLDER=(recorded := tmp_path / "recorded"))
        his = sys.modules["simba"]
        his.get_task_prediction = lambda *_: his.train_discriminator(wg_q={})
        for name in ("in_easyfsl", "in_siglip", "in_simba", "in_tim"):
            monkeypatch.setattr(sys, "argv", [name, "."])
            runpy.run_path(SCRIPTS[name], run_name="__main__")
    assert {x.name for x in recorded.iterdir()} == {x.name for x in golden.iterdir()}


@covers("simba_race", "train_authors_simba")
def test_simba_race(scripts, workspace, eager, monkeypatch):
    monkeypatch.setattr("mbtool.data.sources.sine_line.TASKS", {"train": 9, "val": 2, "test": 2})
    mbtool("prepare", "sine_line", "--name", "few-lines")
    small = {"EPISODES": 2, "SAMPLES": 2, "SCORED_SAMPLES": 2, "OURS": {True: {}}}
    assert np.isfinite(scripts.run("simba_race", "few-lines", "--tasks", 4, **small)["mean"])

    def answer_rightly(checkout, *samples):
        with pytorch_on_mocks("simba", "utils", "FC640", "WGenerator2"):
            sys.modules["FC640"].FC640 = type("FC640", (), {})
            for name in ("WeightGenerator", "WeightDiscriminator"):
                setattr(sys.modules["WGenerator2"], name, type(name, (), {}))
            sys.modules["simba"].get_task_prediction().detach().numpy.return_value = 0
            monkeypatch.setattr(sys, "argv", [])
            scripts.module("train_authors_simba").main(Path(checkout), *map(int, samples))
        truths = np.load("tasks.npz")["test3"]
        np.save("outputs.npy", np.stack([truths] * 2, axis=1)[..., None])

    scripts.peer = answer_rightly
    his = scripts.run("simba_race", "few-lines", "--tasks", 4, "--checkout", ".", "--peers", PEER)
    assert his["mean"] == pytest.approx(np.log(0.3 * np.sqrt(2 * np.pi)))


@covers("export_steps", "check_steps")
def test_a_step_is_exported_and_a_mock_of_a_gpu_agrees_with_it(scripts):
    steps = scripts.module("export_steps")
    steps.STEPS["simba-regression"] = ("maml", "paper", *steps.POINTS)  # the quickest to compile
    (stem,) = scripts.run("export_steps", "steps", "--only", "simba-regression").split()
    with mocking("jax", "jaxlib"):
        sys.modules["jax"].block_until_ready.return_value = [np.load(f"{stem}.npz")["expected"]]
        sys.modules["jax"].devices()[0].device_kind = "mock"
        assert runpy.run_path(SCRIPTS["check_steps"])["main"](Path("steps"))
