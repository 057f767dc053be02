import os
import shutil

import pytest
from hypothesis import settings

from mbtool.cli import cell
from mbtool.data.prepare import PrepareOptions, prepare
from mbtool.io import privacy
from mbtool.process import runtime
from mbtool.process.devices import DeviceRequest
from mbtool.workspace import Workspace
from tests.parts import SIZE, write_parts
from tests.sources import write_class_folders, write_mnist, write_omniglot

runtime.configure()
runtime.take_over_process()
# Tiny graphs run for less time than LLVM would take to optimise them.
os.environ["XLA_FLAGS"] = "--xla_backend_optimization_level=0"
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")
# Encoders run in the machine's default precision, except where whole files of tests hold them to
# exports or stored answers, which are in float32. A single test asks for the fixture `float32`.
IN_FLOAT32 = ("tests/export/*", "runs/test_stored_formats.py", "serving/test_bundles.py")


@pytest.fixture(autouse=True)
def isolated(monkeypatch, tmp_path, request):
    """No test sees the user's data, and a stray download meets a closed local port."""
    privacy.forget()
    monkeypatch.delenv("MBTOOL_SOURCES", raising=False)
    monkeypatch.setenv("MBTOOL_WORKSPACE", str(tmp_path / "work"))
    monkeypatch.setenv("MBTOOL_ENCODERS", str(tmp_path / "encoders"))
    monkeypatch.delenv("MBTOOL_PRECISION", raising=False)
    if any(request.path.match(each) for each in IN_FLOAT32):
        monkeypatch.setenv("MBTOOL_PRECISION", "float32")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
    for name in ("http_proxy", "https_proxy"):
        monkeypatch.setenv(name, "http://127.0.0.1:9")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(runtime, "_requested", DeviceRequest())  # which --device sets for good
    # A process for each cell of `reproduce` would load TensorFlow again and again.
    monkeypatch.setattr(cell, "in_own_process", cell.train_and_score)


@pytest.fixture(scope="session")
def sources(tmp_path_factory):
    """A folder laid out like $MBTOOL_SOURCES, with small made-up data sets."""
    root = tmp_path_factory.mktemp("sources")
    write_omniglot(root / "omniglot")
    write_mnist(root / "mnist")
    return root


@pytest.fixture(scope="session")
def prepared_template(sources, tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("template"))
    for name in ("mnist", "omniglot"):
        prepare(workspace, name, PrepareOptions(folder=sources / name))
    workspace.remember_data("omniglot")
    return workspace.root


@pytest.fixture
def empty_workspace(tmp_path):
    return Workspace(tmp_path / "work")


@pytest.fixture
def workspace(prepared_template, empty_workspace):
    """Holds omniglot and mnist."""
    shutil.copytree(prepared_template, empty_workspace.root)
    return empty_workspace


@pytest.fixture
def float32(monkeypatch):
    monkeypatch.setenv("MBTOOL_PRECISION", "float32")


@pytest.fixture
def float64():
    import keras

    keras.config.set_floatx("float64")
    keras.config.set_dtype_policy("float64")  # of layers
    yield
    keras.config.set_floatx("float32")
    keras.config.set_dtype_policy("float32")


@pytest.fixture
def unoptimised():
    """For a large graph that runs a few times."""
    import tensorflow as tf

    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})
    yield
    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": False})


@pytest.fixture
def support(tmp_path):
    return write_class_folders(tmp_path / "support", {"arc": 8, "hook": 5, "zigzag": 2})


@pytest.fixture
def queries(tmp_path):
    return write_class_folders(tmp_path / "queries", {"arc": 2, "hook": 2, "zigzag": 2}, first=20)


@pytest.fixture(scope="session")
def converted_stand_in(tmp_path_factory):
    """A tiny encoder of the real one's width, converted in its name, and its own folder."""
    from mbtool.encoders import conversion, engines
    from mbtool.encoders.encoding import identity_of
    from mbtool.encoders.stand_in import write_tiny_dino
    from mbtool.runs.run import BUILTIN_FOLDER, Run

    root = tmp_path_factory.mktemp("stand-in")
    encoder = Run(BUILTIN_FOLDER / "photos").settings.inputs.pretrained.at_size(SIZE[1])
    folder = write_tiny_dino(root / "dino", width=encoder.block_width)
    runtime.load_tensorflow()
    conversion.convert(folder, encoder, path := root / f"encoders/{identity_of(encoder)}.tflite")
    engines.opened(path, engines.cpu_precision())  # so that no test has to compile it
    return root / "encoders", folder


@pytest.fixture
def photos(converted_stand_in, tmp_path, monkeypatch):
    """The arguments that name builtin:photos with that encoder. `good` and `belt` hold parts."""
    shutil.copytree(converted_stand_in[0], tmp_path / "encoders")
    monkeypatch.chdir(tmp_path)
    write_parts(tmp_path / "good", 10)
    for count, defect, first in ((24, None, 100), (3, "stain", 200), (3, "hole", 300)):
        write_parts(tmp_path / "belt", count, defect, first)
    return ["builtin:photos", *SIZE]
