"""Settings that earlier releases stored are brought up to date by the migrations alone."""

import json
from dataclasses import asdict

import pytest

from mbtool.data.dataset import Dataset
from mbtool.errors import MbtoolError
from mbtool.io.files import read_json
from mbtool.io.migrations import migrated
from mbtool.runs.run import BUILTIN_FOLDER, Run, RunFile
from mbtool.settings.overrides import flatten
from mbtool.settings.presets.llama import LlamaSettings
from mbtool.settings.recipe import TamlSettings
from tests import ROOT

STORED = ROOT / "tests/stored"
RUNS = sorted([*STORED.rglob("run.json"), *BUILTIN_FOLDER.rglob("run.json")])


def keys_of(tree, prefix=""):
    """The path of every entry, even of one that is None."""
    items = tree.items() if isinstance(tree, dict) else ()
    return {prefix}.union(*(keys_of(value, f"{prefix}.{key}") for key, value in items))


def version_2_run(folder, **sections):
    stored = json.loads((STORED / "v1/runs/kept/run.json").read_text())
    stored["settings"]["recipe"] |= sections
    stored["settings"]["method"] = "not-installed"
    (folder / "run.json").write_text(json.dumps(stored | {"format_version": 2}))
    return Run(folder)


@pytest.mark.parametrize(
    "path",
    [*RUNS, *sorted(STORED.rglob("dataset.json"))],
    ids=lambda path: "-".join(path.parts[-4:]),
)
def test_no_stored_file_leans_on_a_default(path):
    read = read_json(path, RunFile, "") if path in RUNS else Dataset(path.parent).info
    content = migrated(path.name, json.loads(path.read_text()))
    assert keys_of(asdict(read)) - keys_of(content) == set()


def test_the_three_homes_of_version_2_are_gathered(tmp_path):
    recipe = version_2_run(
        tmp_path,
        taml={"kl_weight": 0.5},
        own={"llama": {"curvature_weight": 0, "damping": 2}},
        plug_in={"pull": 3},
    ).settings.recipe
    assert (recipe.taml, recipe.llama) == (TamlSettings(kl_weight=0.5), LlamaSettings(0, 2))
    assert flatten(recipe)["plug_in.pull"] == 3


def test_a_wrong_value_in_a_stored_run_is_named(tmp_path):
    with pytest.raises(MbtoolError, match=r"damaged.*llama\.damping"):
        version_2_run(tmp_path, own={"llama": {"damping": "much"}})
