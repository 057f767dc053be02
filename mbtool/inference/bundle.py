"""A classifier as one file, with its encoder. docs/formats.md describes it."""

import shutil
import weakref
import zipfile
from dataclasses import dataclass
from pathlib import Path

import msgspec

from mbtool import __version__
from mbtool.encoders.conversion import bundled_name, encoders_folder, is_unpacked
from mbtool.encoders.encoding import SingleEncoding, identity_of
from mbtool.errors import MbtoolError, UsageError
from mbtool.inference.certificate import for_handing_on
from mbtool.inference.predictor import Predictor
from mbtool.inference.storage import files_of
from mbtool.io import privacy
from mbtool.io.files import atomic_file, damaged, file_digest, read_json, write_json
from mbtool.io.temporary import TemporaryFolder
from mbtool.runs.run import CLASSIFIER_FILES, MANIFEST_FILE, Run, Sha256

REPORT_FILE = "check-report.json"
REMEDY = "Copy it again, or make it with `mbtool export --format bundle`."


@dataclass(frozen=True)
class Manifest:
    mbtool_version: str
    labels: list[str]
    encoders: dict[str, Sha256]  # each file's digest, by its encoder's identity


def check_bundleable(run: Run) -> None:
    if not run.settings.recipe.layers:
        raise UsageError(
            f"'{run.name}' needs TensorFlow to answer, which a bundle does without.",
            "Use a built-in run, or TAML trained on an encoder's layers. Others export as "
            "savedmodel or tflite.",
        )


def write_bundle(out: Path, predictor: Predictor) -> None:
    check_bundleable(predictor.model.run)
    parts = predictor.embedder.encoding.parts if predictor.embedder.encoding else []
    encoders = {x.identity: x.converted_file() for x in parts if isinstance(x, SingleEncoding)}
    digests = {identity: file_digest(path) for identity, path in encoders.items()}
    with TemporaryFolder() as folder, zipfile.ZipFile(out, "w", strict_timestamps=False) as archive:
        write_json(folder / MANIFEST_FILE, Manifest(__version__, predictor.classes, digests))
        archive.write(folder / MANIFEST_FILE, MANIFEST_FILE)
        # A bundle is handed on, and the names of files can tell of people and places.
        for name, content in files_of(predictor, names_files=False).items():
            archive.writestr(name, content)
        if predictor.certificate:
            report = msgspec.json.encode(for_handing_on(predictor.certificate.report))
            archive.writestr(REPORT_FILE, msgspec.json.format(report))
        for identity, path in encoders.items():
            archive.write(path, f"{identity}.tflite")


def open_bundle(path: Path) -> Run:
    """The bundle's classifier, unpacked for as long as the run is in use."""
    privacy.note(path)
    with path.open("rb") as file:
        if file.read(2) != b"PK":
            cause = f"{path} is neither a run nor a bundle."
            raise UsageError(
                cause, "Name the run first, such as builtin:photos, and then the images."
            )
    folder = TemporaryFolder()
    try:
        run = _unpacked(path, folder.path)
    except BaseException as error:
        folder.remove()
        if isinstance(error, OSError | KeyError | zipfile.BadZipFile | EOFError):
            raise damaged(path, error, REMEDY) from error
        raise
    weakref.finalize(run, folder.remove)
    return run


def _unpacked(path: Path, folder: Path) -> Run:
    with zipfile.ZipFile(path) as archive:
        for name in (MANIFEST_FILE, *CLASSIFIER_FILES):
            _copy(archive, name, folder / name)
        manifest = read_json(folder / MANIFEST_FILE, Manifest, REMEDY)
        check_bundleable(run := Run(folder, str(path)))
        encoder, run.bundled = run.settings.inputs.pretrained, manifest.encoders
        for part in (x for x in (encoder.parts if encoder else ()) if not x.drawings):
            identity = identity_of(part)
            try:
                _unpack_encoder(archive, identity, run.bundled[identity], encoders_folder())
            except OSError:  # the user's own folder cannot be written
                _unpack_encoder(archive, identity, run.bundled[identity], folder)
    return run


def _unpack_encoder(archive: zipfile.ZipFile, identity: str, sha256: str, folder: Path) -> None:
    target, name = folder / bundled_name(sha256), f"{identity}.tflite"
    if not is_unpacked(target, sha256) or target.stat().st_size != archive.getinfo(name).file_size:
        with atomic_file(target, sources=()) as draft:
            _copy(archive, name, draft)
            if file_digest(draft) != sha256:
                raise MbtoolError(f"{archive.filename} holds another encoder than it says.", REMEDY)


def _copy(archive: zipfile.ZipFile, name: str, target: Path) -> None:
    entry = archive.getinfo(name)
    # Nothing in a bundle is compressed, so none can unpack to more than its own size.
    if entry.compress_type != zipfile.ZIP_STORED or entry.flag_bits & 1:
        raise zipfile.BadZipFile(f"its {name} is compressed or encrypted")
    with archive.open(entry) as source, target.open("wb") as file:
        shutil.copyfileobj(source, file)
