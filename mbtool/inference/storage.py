"""Keeping a classifier as a run of the workspace. docs/formats.md describes its files."""

import filecmp
import io
import logging
import re
import shutil
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import h5py
import msgspec
import numpy as np

from mbtool.encoders.bank import Bank
from mbtool.episode import as_pixels, as_vectors
from mbtool.head.unlabelled import Balance
from mbtool.heuristics.near_duplicates import Repeats
from mbtool.images.framing import Framing
from mbtool.images.reference import ImageRef, Label
from mbtool.images.value_ranges import ValueRange
from mbtool.inference.certificate import Certificate, CheckReport, for_handing_on
from mbtool.inference.class_names import ClassNames
from mbtool.inference.detector import Detector
from mbtool.inference.drift import Baseline
from mbtool.inference.embedder import Embedder
from mbtool.inference.examples import Examples
from mbtool.inference.fitted_classifier import FittedClassifier
from mbtool.inference.options import Options
from mbtool.inference.pool import Pool
from mbtool.inference.predictor import Predictor
from mbtool.inference.scorers import Reference
from mbtool.inference.training_set import TrainingSet
from mbtool.io import privacy
from mbtool.io.files import atomic_file, read_hdf5_content, scratch_beside, write_hdf5
from mbtool.io.migrations import Content
from mbtool.io.outputs import check_forced
from mbtool.io.replacing import replace_folder
from mbtool.io.temporary import TemporaryFolder
from mbtool.runs.run import (
    CLASSIFIER_FILES,
    LOG_FILE,
    RUN_FILES,
    SUPPORT_FILE,
    Run,
    is_saved_classifier,
)
from mbtool.uncertainty.decisions import Limits
from mbtool.uncertainty.evidence import Evidence
from mbtool.workspace import Workspace

MOST_WITH_PATCHES = 1000  # examples. The others keep only their features, which are far smaller.
LONGEST_STEM = 90  # of a run's name, so that a version's number still fits
LEAST_FOR_PHOTOS, LEAST_FOR_DRAWINGS = 0.85, 0.98  # the likeness from which a stored pair counts
REMEDY = "Restore it from a copy, or save the classifier again."

log = logging.getLogger(__name__)


class Learned(NamedTuple):
    """What would take long to learn again: a classifier's folder, or a detector's bank."""

    balance: Balance | None = None
    reference: Reference | None = None


class Saved(NamedTuple):
    """What a run holds beside its weights. Only a saved classifier holds any examples."""

    training: TrainingSet
    options: Options = Options()
    learned: Learned = Learned()
    certificate: Certificate | None = None


class _Ranges(NamedTuple):
    given: ValueRange | None = None
    shared: dict[str, tuple[float, float]] | None = None


def files_of(predictor: Predictor, names_files: bool = True) -> dict[str, bytes]:
    """A saved classifier's files. Unless it `names_files`, they hold no path of the user's."""
    run = predictor.model.run
    with TemporaryFolder() as folder:
        settings = replace(run.settings, inputs=predictor.embedder.inputs)
        Run.create(folder, settings, run.versions, bundled=run.bundled)
        for name in (LOG_FILE, run.best_checkpoint.name):
            shutil.copyfile(run.folder / name, folder / name)
        with write_hdf5(folder / SUPPORT_FILE) as file:
            _write(file, predictor, names_files)
        return {name: (folder / name).read_bytes() for name in CLASSIFIER_FILES}


def certified(
    files: Mapping[str, bytes], certificate: Certificate, limits: Limits
) -> dict[str, bytes]:
    """The same classifier's files, with this certificate and these limits."""
    content = io.BytesIO(files[SUPPORT_FILE])
    with h5py.File(content, "r+") as file:
        options = msgspec.json.decode(file.attrs["choices"], type=Options).but(**limits._asdict())
        file.attrs["choices"] = msgspec.json.encode(options).decode()
        _write_certificate(file, certificate)
    return {**files, SUPPORT_FILE: content.getvalue()}


def load(path: Path, embedder: Embedder) -> Saved:
    """Read a saved classifier's support file, whose features are those of this embedder."""
    with read_hdf5_content(path, REMEDY) as stored:
        given, shared = msgspec.json.decode(stored["value_ranges"], type=_Ranges)
        bank = None
        if "bank" in stored:
            origin = "folder" if stored["keeps_its_bank"] else "examples"
            bank = Bank(stored["bank"], embedder.patch_width, origin)  # type: ignore[arg-type]
        ranges = replace(embedder.ranges, given=given, shared=shared or {})
        framing = Framing(int(stored["tile"]) or None, stored.get("ignored"))
        embedder = replace(embedder, ranges=ranges, bank=bank, framing=framing)
        groups = [stored, *([stored["outsiders"]] if "outsiders" in stored else [])]
        pools, labels = zip(*(_read_images(each, embedder) for each in groups), strict=True)
        examples = Examples(
            Pool.joined(*pools),
            [label for each in labels for label in each],
            _read_repeats(stored, embedder),
        )
        unlabelled = (
            _read_images(stored["unlabelled"], embedder)[0] if "unlabelled" in stored else Pool()
        )
        named = zip(stored.get("named", ()), stored.get("name_vectors", ()), strict=True)
        names, certificate = ClassNames({name.decode(): vector for name, vector in named}), None
        if "verdicts" in stored:
            report = msgspec.json.decode(stored["check_report"], type=CheckReport)
            verdicts, risk = Evidence(**stored["verdicts"]), float(stored["risk"])
            certificate = Certificate(
                stored["certified"], verdicts, report, risk, Baseline(**stored.get("baseline", {}))
            )
        return Saved(
            TrainingSet(embedder, examples, unlabelled, names=names),
            msgspec.json.decode(stored["choices"], type=Options),
            Learned(
                Balance(**stored["balance"]) if "balance" in stored else None,
                Reference(**stored["reference"]) if "reference" in stored else None,
            ),
            certificate,
        )


def save_as_run(workspace: Workspace, name: str, files: Mapping[str, bytes], force: bool) -> None:
    """Make a run of these files. A classifier that it replaces is kept as an earlier version."""
    folder = folder_to_save_in(workspace, name, force)
    with workspace.training(name), scratch_beside(folder) as draft:
        for file, content in files.items():
            with atomic_file(draft / file) as part:
                part.write_bytes(content)
        if folder_to_save_in(workspace, name, force).exists():
            _keep_version(workspace, name, draft)
        replace_folder(draft, folder, RUN_FILES)


def folder_to_save_in(workspace: Workspace, name: str, force: bool) -> Path:
    folder = workspace.run_folder(name)
    if folder.exists():
        is_classifier = is_saved_classifier(folder)
        check_forced(f"A run named '{name}'", force, "saved classifier", is_classifier)
    return folder


def _write(file: h5py.File, predictor: Predictor, names_files: bool) -> None:
    training, certificate = predictor.training, predictor.certificate
    examples, embedder = training.examples, training.embedder

    def write_rows(group: h5py.Group, rows: list[int]) -> None:
        pool, labels = examples.pool.take(rows), [examples.labels[row] for row in rows]
        if not names_files:
            # The tiles of one image must still share a name.
            firsts = {x.image.path: y for x, y in zip(labels, pool.contents, strict=True)}
            tiled = [firsts[each.image.path] for each in labels] * bool(embedder.framing.tile)
            images = (ImageRef(f"example {content[:8]}") for content in tiled or pool.contents)
            labels = [x._replace(image=image) for x, image in zip(labels, images, strict=True)]
        _write_images(group, pool, labels)

    write_rows(file, examples.taught)
    if examples.outsiders:
        write_rows(file.create_group("outsiders"), examples.outsiders)
    if rows := training.rows_without_label():
        # Without their paths, which the user never chose to pass on.
        pool = replace(training.unlabelled.take(rows), codes=[])
        _write_images(file.create_group("unlabelled"), pool, [Label(ImageRef(""), "")] * len(rows))
    if embedder.bank:
        file["bank"] = embedder.bank.codes
        is_tied = max(len(examples.taught), len(examples.outsiders)) > MOST_WITH_PATCHES
        file.attrs["keeps_its_bank"] = embedder.bank.origin == "folder" or is_tied
    if isinstance(predictor, FittedClassifier) and predictor.correction:
        file.create_group("balance").update(predictor.correction.balance._asdict())
    if isinstance(predictor, Detector) and predictor.scorer.reference:
        file.create_group("reference").update(predictor.scorer.reference._asdict())
    if vectors := training.names.vectors:
        file["named"], file["name_vectors"] = list(vectors), np.array(list(vectors.values()))
    file.attrs["tile"] = embedder.framing.tile or 0
    if embedder.framing.ignored is not None:
        file.create_dataset("ignored", data=embedder.framing.ignored, compression="gzip")
    if certificate:
        report = certificate.report if names_files else for_handing_on(certificate.report)
        _write_certificate(file, replace(certificate, report=report))
    ranges = _Ranges(embedder.ranges.given, embedder.ranges.shared)
    file.attrs["value_ranges"] = msgspec.json.encode(ranges).decode()
    file.attrs["choices"] = msgspec.json.encode(predictor.options).decode()
    file.attrs["near_duplicate_distance"] = examples.repeats.closest
    if len(copies := examples.repeats.among(examples.taught).copies):
        file.create_group("copies").update({"rows": copies, "likeness": np.ones(len(copies))})


def _read_repeats(stored: Content, embedder: Embedder) -> Repeats:
    repeats = Repeats(float(stored["near_duplicate_distance"]))
    if not (copies := stored.get("copies")):
        return repeats
    least = LEAST_FOR_DRAWINGS if embedder.format.drawings else LEAST_FOR_PHOTOS
    return repeats._replace(copies=copies["rows"][copies["likeness"] > least])


def _write_certificate(file: h5py.File, certificate: Certificate) -> None:
    for name in {"verdicts", "check_report", "baseline"} & {*file}:
        del file[name]
    file.create_group("verdicts").update(certificate.verdicts._asdict())
    file.create_group("baseline").update(certificate.baseline._asdict())
    file["check_report"] = msgspec.json.encode(certificate.report).decode()
    file.attrs["certified"], file.attrs["risk"] = certificate.fingerprint, certificate.risk


def _write_images(group: h5py.Group, pool: Pool, labels: list[Label]) -> None:
    paths, names = [x.image.name for x in labels], [x.name for x in labels]
    for column, texts in {"path": paths, "label": names, "content": pool.contents}.items():
        group[column] = np.array(texts, h5py.string_dtype())
    group["is_guess"] = np.array([each.is_guess for each in labels], bool)
    group["evidence_weight"] = np.array([each.recorded_weight for each in labels], float)
    codes = pool.codes[:MOST_WITH_PATCHES]
    if coded := [row for row, code in enumerate(codes) if code is not None]:
        group["coded"], group["codes"] = coded, np.array([codes[row] for row in coded])
    checked = {"compression": "gzip", "fletcher32": True} if pool else {}
    group.create_dataset("inputs", data=as_pixels(pool.features), **checked)


def _read_images(stored: Content, embedder: Embedder) -> tuple[Pool, list[Label]]:
    paths, names, contents = ([x.decode() for x in stored[y]] for y in ("path", "label", "content"))
    images, weights = list(map(ImageRef.named, paths)), stored["evidence_weight"].tolist()
    labels = [
        Label(image, name, "guessed")
        if is_guess
        else Label.weighing(image, name, None if np.isnan(weight) else weight)
        for image, name, is_guess, weight in zip(
            images, names, stored["is_guess"], weights, strict=True
        )
    ]
    codes = dict(zip(stored.get("coded", ()), stored.get("codes", ()), strict=True))
    pool = Pool(
        images,
        contents,
        as_vectors(stored["inputs"]) if embedder.encoding else stored["inputs"],
        codes=[codes.get(row) for row in range(len(images))],
        bank=embedder.bank.identity if embedder.bank else "",
    )
    return pool, labels


def _keep_version(workspace: Workspace, name: str, new: Path) -> None:
    """Copy the saved classifier that `new` is about to replace, as NAME.v1, NAME.v2 and so on."""
    folder, stem = workspace.run_folder(name), name[:LONGEST_STEM]
    files = CLASSIFIER_FILES

    def is_same(other: Path) -> bool:
        return filecmp.cmpfiles(folder, other, files, shallow=False)[0] == list(files)

    if is_same(new):
        return
    found = (re.fullmatch(rf"{re.escape(stem)}\.v(\d+)", x.name) for x in folder.parent.iterdir())
    last = max((int(each[1]) for each in found if each), default=0)
    if not is_same(workspace.run_folder(version := f"{stem}.v{last}")):
        kept = workspace.run_folder(version := f"{stem}.v{last + 1}")
        with scratch_beside(kept) as draft:
            draft.mkdir()
            for file in (each for each in files if (folder / each).exists()):
                shutil.copy2(folder / file, draft)
            privacy.restrict(draft, [folder])
            draft.rename(kept)
    undo = f"mbtool predict {version} --save {name} --force"
    log.info("The earlier '%s' is kept as '%s'. To go back to it: %s", name, version, undo)
