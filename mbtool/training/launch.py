"""From a request to a trained run: resolve its settings, then start, resume or refuse."""

import logging
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mbtool import __version__
from mbtool.data.dataset import Dataset, open_dataset
from mbtool.data.sampler import Stream
from mbtool.episode import Domain
from mbtool.errors import MbtoolError, UsageError
from mbtool.io.files import scratch_beside
from mbtool.io.replacing import replace_folder
from mbtool.methods import ignored_by, preset_for
from mbtool.runs.run import RUN_FILE, RUN_FILES, Run, RunSettings
from mbtool.settings.idle import idle_settings
from mbtool.settings.overrides import override
from mbtool.settings.recipe import EVERY_BLOCK, Recipe
from mbtool.training.distributed.cluster import configured_cluster
from mbtool.training.distributed.machines import Machines
from mbtool.training.resuming import changes, latest_run_with, with_steps
from mbtool.training.warm_starts import borrow_warm_start
from mbtool.workspace import Workspace

if TYPE_CHECKING:
    from mbtool.training.descent import Descent

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrainOptions:
    method: str
    data: str | None = None
    name: str | None = None
    preset: str = "tuned"
    seconds: float | None = None
    overrides: dict[str, Any] = field(default_factory=dict)  # dotted keys of the recipe
    # These are applied to the data set's default episode settings.
    episode_changes: dict[str, Any] = field(default_factory=dict)
    seed: int = 0
    resume: bool = False
    force: bool = False
    xla: bool | None = None  # None leaves it to the device
    tensorboard: bool = False


def train(workspace: Workspace, options: TrainOptions) -> Run | None:
    """Train a run and return it. A worker other than the chief stores nothing, and returns None."""
    started = time.monotonic()
    dataset = open_dataset(workspace, options.data or _last_prepared(workspace))
    settings = resolve(options, dataset)
    preset = preset_for(options.method, options.preset, dataset.input_format.domain)
    preset, ignored = _fit_warm_start(preset, dataset), ignored_by(options.method)
    for warning in idle_settings(settings.recipe, preset, options.method, ignored):
        log.warning("%s", warning)
    if not settings.recipe.layers:
        dataset.warn_of_idle_domains("train", settings.episodes.ways)
    machines = Machines(settings.recipe, options.xla)
    if machines.cluster:
        if options.seconds:
            raise UsageError(
                "Each worker would turn --time into a different number of steps.", "Give --steps."
            )
        machines.connect()
        if not machines.cluster.is_chief:
            machines.descent(settings, dataset).follow_chief()
            return None
    # The other workers of a cluster cannot read the stored run, and build their settings from the
    # current presets. So in a cluster, every setting must match the stored one.
    given = None if machines.cluster else list(options.overrides)
    name = options.name or _default_name(workspace, settings, given, options)
    log.info(
        "Run '%s': %s (%s) on '%s', %s.",
        name,
        settings.method,
        settings.preset,
        dataset.name,
        settings.episodes,
    )
    with workspace.training(name):
        folder = workspace.run_folder(name)
        descent, planning_seconds = None, 0.0
        if not (run := _existing(folder, settings, given, options)):
            # This comes first, so that settings which it refuses never replace an existing run.
            descent = machines.descent(settings, dataset)
            if settings.seconds:
                descent = _fitted_to_time(descent, deadline=started + settings.seconds)
                planning_seconds = time.monotonic() - started
            run = _created(folder, descent.settings, list(options.overrides))
        workspace.remember_run(name)
        if run.finished:
            log.info("'%s' has already finished.", name)
            if machines.cluster:  # the others are waiting to hear where to start
                machines.descent(run.settings, dataset).agree_on_start(run.history().step)
            return run
        borrow_warm_start(workspace, run)
        descent = descent or machines.descent(run.settings, dataset)
        from mbtool.training.loop import Trainer

        log.info("%d steps on %s.", run.settings.recipe.training.steps, machines.replicas)
        Trainer(run, descent, planning_seconds, options.tensorboard).train()
    return run


def with_each_seed(
    workspace: Workspace, options: TrainOptions, seeds: int
) -> Iterator[tuple[str, TrainOptions]]:
    """Each run's name and options. A name that is taken is refused before any run is trained."""
    if configured_cluster():
        raise UsageError(
            "--seeds runs on one machine.",
            "Unset TF_CONFIG, or train each run with its own --seed.",
        )
    dataset = open_dataset(workspace, options.data or _last_prepared(workspace))
    planned, given = [], list(options.overrides)
    for seed in range(options.seed, options.seed + seeds):
        name = options.name and f"{options.name}-seed{seed}"
        each = replace(options, data=dataset.name, seed=seed, name=name)
        planned.append((each, settings := resolve(each, dataset)))
        if name:
            _existing(workspace.run_folder(name), settings, given, each)
    for each, settings in planned:
        name = each.name or _default_name(workspace, settings, given, each)
        yield name, replace(each, name=name)


def _last_prepared(workspace: Workspace) -> str:
    if name := workspace.recent().data:
        return name
    raise MbtoolError(
        f"No data set with training classes has been prepared in {workspace.root}.",
        "Prepare one first, such as `mbtool prepare omniglot`, or name one with --data.",
    )


def resolve(options: TrainOptions, dataset: Dataset) -> RunSettings:
    episodes = replace(dataset.default_episodes(), **options.episode_changes)
    recipe = recipe_of(options, dataset.input_format.domain)
    for split in ("train", "val"):
        dataset.check(Stream(split, episodes, options.seed))
    return RunSettings(
        method=options.method,
        preset=options.preset,
        data=dataset.name,
        data_fingerprint=dataset.info.store.fingerprint,
        inputs=dataset.input_format,
        episodes=episodes,
        seed=options.seed,
        seconds=options.seconds,
        recipe=_fit_warm_start(recipe, dataset),
    )


def recipe_of(options: TrainOptions, domain: Domain) -> Recipe:
    preset = preset_for(options.method, options.preset, domain)
    overrides = options.overrides
    if options.seconds and isinstance(on_top := overrides.get("warm_start.steps"), int):
        # Until --time is turned into steps, the preset's count stands in for the steps after the
        # warm start.
        overrides = overrides | {"training.steps": on_top + preset.training.steps}
    recipe = override(preset, overrides)
    if recipe.runs_users_code and "training.frozen_blocks" not in overrides:
        # The preset's `frozen_blocks` refers to the built-in network, so freeze all of the user's
        # or none.
        is_frozen = recipe.warm_start_share and recipe.training.frozen_blocks
        return override(recipe, {"training.frozen_blocks": EVERY_BLOCK if is_frozen else 0})
    return recipe


def _fit_warm_start(recipe: Recipe, dataset: Dataset) -> Recipe:
    """Lower the warm start's ways and shots to what the training classes can supply."""
    classes, warm_start = dataset.store.classes_in("train"), recipe.warm_start
    if not warm_start:
        return recipe
    ways = min(warm_start.ways, len(classes))
    shots = min(warm_start.shots, *(stored.count - 1 for stored in classes))
    return replace(recipe, warm_start=replace(warm_start, ways=ways, shots=shots))


def _default_name(
    workspace: Workspace, settings: RunSettings, given: list[str] | None, options: TrainOptions
) -> str:
    """Claim a free name, or with --resume find the latest run that has these settings."""
    if options.resume and (run := latest_run_with(workspace, settings, given)):
        return run.name
    return workspace.claim_run_name(options.method)


def _existing(
    folder: Path, settings: RunSettings, given: list[str] | None, options: TrainOptions
) -> Run | None:
    """Return the run to resume, or None if a new run may be created in the folder."""
    if (folder / RUN_FILE).exists() and options.resume:
        run = Run(folder)
        if changed := changes(run.settings, settings, given):
            raise MbtoolError(
                f"'{run.name}' was started with other settings: {'; '.join(changed)}.",
                "Repeat its own settings, choose another --name, or start over with --force.",
            )
        return run
    if folder.exists() and any(folder.iterdir()) and not options.force:
        if not (folder / RUN_FILE).exists():
            cause = f"{folder} holds files, but no {RUN_FILE}."
            raise MbtoolError(cause, "Train there with --force, or choose another --name.")
        raise MbtoolError(
            f"A run named '{folder.name}' already exists.",
            "Continue it with --resume, replace it with --force, or choose another --name.",
        )
    return None


def _fitted_to_time(descent: "Descent", deadline: float) -> "Descent":
    from mbtool.training.budget import steps_until

    return descent.with_settings(with_steps(descent.settings, steps_until(deadline, descent)))


def _created(folder: Path, settings: RunSettings, given: list[str]) -> Run:
    with scratch_beside(folder) as draft:
        Run.create(draft, settings, _versions(), given)
        replace_folder(draft, folder, RUN_FILES)
    return Run(folder)


def _versions() -> dict[str, str]:
    libraries = ("tensorflow", "keras", "tensorflow-probability", "numpy")
    return {"mbtool": __version__} | {name: metadata.version(name) for name in libraries}
