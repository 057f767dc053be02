"""A run: one method trained on one data set, with all that is needed to use or repeat it."""

import fnmatch
import logging
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np

from mbtool.data.dataset import Dataset, open_dataset
from mbtool.episode import EpisodeSettings, InputFormat
from mbtool.errors import MbtoolError, UsageError, unknown_name
from mbtool.io.files import digest, file_digest, read_hdf5, read_json, write_json
from mbtool.methods import entries_behind
from mbtool.settings.recipe import Recipe
from mbtool.workspace import Workspace

RUN_FILE, LOG_FILE, SUPPORT_FILE = "run.json", "log.json", "support.h5"
CLASSIFIER_FILES = (RUN_FILE, LOG_FILE, "best.h5", SUPPORT_FILE)
TUNED_GROUP, TUNED_ON = "encoder", "tuned_on"  # in best.h5: the tensors, and the images' digests
MANIFEST_FILE = "bundle.json"  # beside those, in a bundle
FIGURES = ("reliability", "calibration-errors", "tasks", "by-size", "learning-curves", "balancing")
# All that mbtool writes into a run's folder. Anything else there is the user's.
RUN_FILES = (
    *(RUN_FILE, LOG_FILE, "best.h5", "latest.h5", "warm-start.h5", "support.h5", "imported*.h5"),
    *("predictions/*.h5", "tensorboard/events.*"),
    *(f"figures/{name}.{suffix}" for name in FIGURES for suffix in ("png", "svg", "pdf")),
)
BUILTIN, BUILTIN_FOLDER = "builtin:", Path(__file__).with_name("builtin")
REMEDY = "Restore it from a copy, or train the run again with --force."

Sha256 = Annotated[str, msgspec.Meta(pattern="^[0-9a-f]{64}$")]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RunSettings:
    """Everything that decides the weights. The recipe is stored whole, since presets change."""

    method: str
    preset: str
    data: str
    data_fingerprint: str
    inputs: InputFormat
    episodes: EpisodeSettings
    seed: int
    seconds: float | None  # the --time that was turned into the recipe's steps
    recipe: Recipe

    @property
    def transductive(self) -> bool:
        return self.recipe.transductive or self._method_is("transductive")

    @property
    def fixed_ways(self) -> bool:
        return self.recipe.fixed_ways or self._method_is("fixed_ways")

    def _method_is(self, trait: str) -> bool:
        entries = [] if self.method == "imported" else entries_behind(self.method, self.recipe)
        return any(getattr(entry, trait) for entry in entries)


@dataclass(frozen=True)
class Imported:
    """The episodes that another program answered. `RunSettings.episodes` has their shape."""

    split: str
    seed: int
    episodes: int


@dataclass(frozen=True)
class RunFile:
    settings: RunSettings
    versions: dict[str, str]
    imported: Imported | None
    given_keys: list[str]  # the recipe keys that the command set
    imported_ood: dict[str, str]  # the fingerprints of the imported OOD data sets, by name
    # The digest of each converted encoder that came with it in a bundle, by the encoder's identity.
    bundled: dict[str, Sha256]


@dataclass(frozen=True)
class Validation:
    step: int
    phase: str
    seconds: float
    training: dict[str, float]  # losses and diagnostics, averaged since the last validation
    accuracy: float | None  # None in regression
    nll: float

    @property
    def summary(self) -> str:
        return f"NLL {self.nll:.3f}" if self.accuracy is None else f"{self.accuracy:.2%}"


@dataclass(frozen=True)
class History:
    """How far training has come, as of the latest checkpoint."""

    step: int = 0
    seconds: float = 0.0
    validations: list[Validation] = field(default_factory=list)

    @property
    def best(self) -> Validation | None:
        """The validation with the lowest NLL in the latest phase.

        Earlier phases do not count, since they trained only a part of the method.
        """
        rivals = [each for each in self.validations if each.phase == self.validations[-1].phase]
        return min(rivals, key=lambda each: each.nll, default=None)


class Run:
    def __init__(self, folder: Path, name: str | None = None, outputs: Path | None = None) -> None:
        self.folder = folder
        self.name = name or folder.resolve().name
        self.outputs = outputs or folder  # where predictions and figures go
        for path in [*folder.glob("*.json"), *folder.glob("*.h5")]:
            if not path.resolve().is_relative_to(folder.resolve()):
                raise MbtoolError(f"{path} links outside the run.", "Put a copy in its place.")
        stored = read_json(folder / RUN_FILE, RunFile, REMEDY)
        self.settings, self.versions = stored.settings, stored.versions
        self.given_keys = stored.given_keys
        self.imported, self.imported_ood = stored.imported, stored.imported_ood
        self.warm_start_checkpoint = folder / "warm-start.h5"
        self.saved_support = folder / SUPPORT_FILE
        self.best_checkpoint = folder / "best.h5"
        self.latest_checkpoint = folder / "latest.h5"
        self.bundled = stored.bundled

    @classmethod
    def create(
        cls,
        folder: Path,
        settings: RunSettings,
        versions: dict[str, str],
        given_keys: Sequence[str] = (),
        bundled: Mapping[str, str] | None = None,
    ) -> "Run":
        stored = RunFile(
            settings,
            versions,
            imported=None,
            given_keys=[*given_keys],
            imported_ood={},
            bundled={**(bundled or {})},
        )
        write_json(folder / RUN_FILE, stored)
        return cls(folder)

    def imported_predictions(self, fingerprint: str) -> Path:
        """Return the path of the imported predictions for the data set with this fingerprint."""
        is_first = fingerprint == self.settings.data_fingerprint
        return self.folder / ("imported.h5" if is_first else f"imported-{digest(fingerprint)}.h5")

    def history(self) -> History:
        path = self.folder / LOG_FILE
        return read_json(path, History, REMEDY) if path.exists() else History()

    def record(self, history: History) -> None:
        write_json(self.folder / LOG_FILE, history)

    @property
    def finished(self) -> bool:
        return self.history().step >= self.settings.recipe.training.steps

    def best_weights(self) -> dict[str, np.ndarray]:
        """Read the best checkpoint's weights by name, without loading TensorFlow."""
        with read_hdf5(self.best_checkpoint, REMEDY) as file:
            group, names = file["weights"], list[str]()
            group.visit(names.append)
            return {name: group[name][()] for name in names if hasattr(group[name], "shape")}

    def tuned_weights(self) -> dict[str, np.ndarray]:
        """The tensors that take the place of some of its pretrained encoder's."""
        with read_hdf5(self.best_checkpoint, REMEDY) as file:
            return {name: each[()] for name, each in file[TUNED_GROUP].items()}

    def tuned_on(self) -> set[str]:
        """The contents of the images that its encoder has learned from."""
        with read_hdf5(self.best_checkpoint, REMEDY) as file:
            return {*file[TUNED_ON].asstr()[:]} if TUNED_ON in file else set()

    def saved_counts(self) -> dict[str, int]:
        """The number of a saved classifier's examples of each class."""
        with read_hdf5(self.saved_support, REMEDY) as file:
            named = dict.fromkeys(file["named"].asstr()[:] if "named" in file else (), 0)
            return dict(sorted((named | Counter(file["label"].asstr()[:])).items()))

    def check_usable(self, workspace: Workspace) -> None:
        """Refuse a run whose model cannot or may not be loaded, and warn if it is unfinished."""
        if self.imported:
            raise UsageError(
                f"'{self.name}' was imported, and holds predictions but no model.",
                "Use it with eval, calibrate, inspect or compare.",
            )
        network = self.settings.recipe.network
        if network and network.is_users_code and not workspace.allow_code:
            raise UsageError(
                f"Opening '{self.name}' would import and run {network.backbone}, its backbone.",
                "If you trust that code, add --allow-code, or set MBTOOL_ALLOW_CODE=1.",
            )
        if not self.best_checkpoint.exists():
            raise MbtoolError(
                f"'{self.name}' has no validated weights yet.",
                "Train it further: repeat its `mbtool train` command with --resume.",
            )
        if not self.finished:
            log.warning("'%s' has not finished training: using its best weights so far.", self.name)


def is_saved_classifier(folder: Path) -> bool:
    return (folder / SUPPORT_FILE).exists()


def own_data(workspace: Workspace, run: Run) -> Dataset:
    """The data set that the run was trained on, if it is still the same."""
    dataset = open_dataset(workspace, run.settings.data)
    if dataset.info.store.fingerprint != run.settings.data_fingerprint:
        raise MbtoolError(
            f"'{dataset.name}' holds other images than when '{run.name}' was trained on it.",
            f"Prepare it as it was then, or name it with --data {dataset.name} to use it as it is.",
        )
    return dataset


def open_run(workspace: Workspace, reference: str) -> Run:
    """Open the run of this name, or failing that the run in this folder."""
    names = workspace.run_names()
    if reference in builtin_names():
        stem = reference.removeprefix(BUILTIN)
        return Run(BUILTIN_FOLDER / stem, reference, workspace.root / "builtin" / stem)
    if reference in names:
        return Run(workspace.run_folder(reference))
    if Path(reference, RUN_FILE).is_file():
        return Run(Path(reference))
    raise unknown_name(
        "run", reference, [*names, *builtin_names()], "`mbtool list` shows the runs there are."
    )


def readable_runs(workspace: Workspace, prefix: str = "") -> Iterator[Run]:
    """The runs whose names start with `prefix`. A damaged one must not stop work on another."""
    for name in workspace.run_names():
        try:
            if name.startswith(prefix):
                yield Run(workspace.run_folder(name))
        except MbtoolError as error:
            log.warning("Passing over the run '%s'. %s", name, error.cause)


def runs_matching(workspace: Workspace, reference: str) -> list[Run]:
    """Open one run, or all that match a pattern such as 'taml-*', with run 2 before run 10."""
    if not re.search(r"[*?[]", reference) or Path(reference, RUN_FILE).is_file():
        return [open_run(workspace, reference)]
    if not (names := fnmatch.filter(workspace.run_names(), reference)):
        raise UsageError(
            f"No run matches '{reference}'.", "`mbtool list` shows the runs there are."
        )
    names.sort(key=lambda name: re.sub(r"\d+", lambda number: number[0].zfill(12), name))
    return [open_run(workspace, name) for name in names]


def base_of(workspace: Workspace, saved: Run) -> Run:
    """The run that a saved classifier was made from, or its own copy if that is gone."""
    weights = file_digest(saved.best_checkpoint)
    for name in (*builtin_names(), *workspace.run_names()):
        with suppress(MbtoolError, OSError):
            run = open_run(workspace, name)
            is_alike = run.settings == saved.settings and not run.saved_support.exists()
            if is_alike and file_digest(run.best_checkpoint) == weights:
                return run
    return Run(saved.folder, f"base of {saved.name}")


def builtin_names() -> list[str]:
    return sorted(BUILTIN + path.parent.name for path in BUILTIN_FOLDER.glob(f"*/{RUN_FILE}"))


def last_trained(workspace: Workspace) -> Run:
    names = [name for name in workspace.recent().runs if name in workspace.run_names()]
    if len(names) > 1:
        raise UsageError(
            f"The runs {' and '.join(names)} trained at the same time.", "Name the one you mean."
        )
    if names:
        return Run(workspace.run_folder(names[0]))
    if workspace.run_names():
        raise UsageError(
            "The run that was last trained no longer exists.",
            f"Name one of: {', '.join(workspace.run_names())}.",
        )
    raise MbtoolError(
        f"No run has been trained in {workspace.root}.", "Train one first: `mbtool train taml`."
    )
