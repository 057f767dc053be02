"""An experiment as a TOML file: rows of recipes, columns of tests, and the paper's claims."""

from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from mbtool.episode import LEAST_CONCENTRATION, MOST_CONCENTRATION, Count, shots_settings
from mbtool.errors import UsageError, unknown_name
from mbtool.methods import METHODS, entry_for, preset_for
from mbtool.settings.overrides import flatten, read_toml

TABLES = Path(__file__).with_name("tables")

Cell = tuple[str, str]  # the labels of its row and column
Preset = Literal["tuned", "paper"]
RankedScore = Literal["accuracy", "nll", "mse", "ece", "mce", "calibration_error"]
Score = Literal[RankedScore, "coverage90"]  # coverage is best at 90%, so it cannot rank runs


class Setting(Struct, kw_only=True, forbid_unknown_fields=True):
    """The settings that the file, a column or a row may give. Each overrides those before it."""

    data: str | None = None  # to train on
    encoder: str | None = None
    encoder_size: Annotated[int, Meta(ge=4, le=512)] | None = None  # as `prepare --size`
    preset: Preset | None = None
    ways: Count | None = None
    shots: str | None = None  # in training
    queries: Count | None = None
    # Changes to the recipe. Those of the file or a column apply only to methods that have them.
    set: dict[str, Any] = {}
    approx: Literal["mc", "naive"] | None = None


class Column(Setting):
    label: str
    ood: str | None = None  # to score on, in place of the training data's test classes
    test_shots: str | None = None
    query_shares: Annotated[float, Meta(ge=LEAST_CONCENTRATION, le=MOST_CONCENTRATION)] | None = (
        None
    )

    @property
    def test_changes(self) -> dict[str, Any]:
        """How the episodes that are scored differ from those of training."""
        shots = shots_settings(self.test_shots) if self.test_shots else {}
        return shots | {"query_shares": self.query_shares}


class Row(Setting):
    label: str
    method: str
    # By column label. Accuracies are in percent.
    published: dict[str, float] = {}


class Claim(Struct, forbid_unknown_fields=True):
    """A claim that one row beats each of some other rows, in each of some columns."""

    text: str
    row: str
    columns: list[str] = []  # all, if empty
    beats: list[str] = []  # all others, if empty
    score: RankedScore = "accuracy"


class AsPublished(Struct, forbid_unknown_fields=True):
    """What `--preset paper` puts in place of the file's own budget, `set` and notes."""

    steps: Count  # of each run
    episodes: Count | None = None
    set: dict[str, Any] = {}
    methods: dict[str, dict[str, Any]] = {}  # more changes, for the rows of one method
    notes: list[str] = []


class Experiment(Setting, kw_only=True):
    title: str
    # Each run's budget for training is one of these two.
    time: str | None = None
    steps: Count | None = None
    columns: Annotated[list[Column], Meta(min_length=1)]
    rows: Annotated[list[Row], Meta(min_length=1)]
    episodes: Count = 1000
    scores: list[Score] = []  # the scores to show; if empty, the accuracy, or the NLL in regression
    claims: list[Claim] = []
    notes: list[str] = []
    same_protocol: bool = True  # if true, `compare` may show the published figures beside a run
    published_steps: Count | None = None  # the steps for which the paper trained, if it says
    paper: AsPublished | None = None
    # The name of a shipped experiment whose [paper] section this one takes, so that they share
    # runs.
    paper_like: str | None = None
    grid: dict[str, Any] = {}  # settings, each with the values to try

    def __post_init__(self) -> None:
        if (self.time is None) == (self.steps is None):
            raise ValueError("give either `time` or `steps`")
        rows, columns = ([each.label for each in part] for part in (self.rows, self.columns))
        if len(set(rows)) < len(rows) or len(set(columns)) < len(columns):
            raise ValueError("two rows, or two columns, have the same label")
        named_rows = [name for claim in self.claims for name in (claim.row, *claim.beats)]
        named_columns = [name for claim in self.claims for name in claim.columns]
        named_columns += [name for row in self.rows for name in row.published]
        if unknown := {*named_rows} - {*rows} | {*named_columns} - {*columns}:
            raise ValueError(f"no row or column has the label '{min(unknown)}'")
        if self.claims and self.grid:
            raise ValueError("a grid chooses settings on validation data, and can test no claim")
        if self.claims and len(rows) < 2:
            raise ValueError("a claim needs a second row to compare with")
        cells = [self.cell(row, column) for row in self.rows for column in self.columns]
        if not all(cell.data for cell in cells):
            raise ValueError("`data` is not given for every row and column")
        if any(cell.encoder_size and not cell.encoder for cell in cells):
            raise ValueError("`encoder_size` needs an `encoder`")

    def with_preset(self, preset: Preset) -> "Experiment":
        """Return a copy in which every cell uses this preset."""
        changed = replace(
            self,
            preset=preset,
            rows=[replace(row, preset=None) for row in self.rows],
            columns=[replace(column, preset=None) for column in self.columns],
        )
        if preset == "paper" and (paper := self.paper):
            episodes = paper.episodes or self.episodes
            rows = [
                replace(row, set=flatten(paper.methods.get(row.method, {})) | flatten(row.set))
                for row in changed.rows
            ]
            return replace(changed, set=paper.set, notes=paper.notes, episodes=episodes, rows=rows)
        return changed

    def check_names(self) -> None:
        """Refuse an unknown method, or a shared setting that no method has."""
        for method in self.paper.methods if self.paper else ():
            entry_for(method)  # this raises an error for an unknown method
        known = set().union(*map(settings_of, [*METHODS, *(row.method for row in self.rows)]))
        for part in (self, *self.columns):
            for key in flatten(part.set).keys() - known:
                raise unknown_name("setting", key, known, "See docs/settings.md.")

    def cell(self, row: Row, column: Column) -> Setting:
        """Merge the settings of the file, the column and the row, but leave out the row's `set`."""
        merged = {
            name: value
            for part in (self, column, row)
            for name in Setting.__struct_fields__
            if (value := getattr(part, name)) is not None
        }
        merged["set"] = flatten(self.set) | flatten(column.set)
        return Setting(**merged)


def settings_of(method: str) -> set[str]:
    """Collect the keys of all the method's presets."""
    pairs = entry_for(method).presets.items()
    recipes = [preset_for(method, preset, domain) for domain, pair in pairs for preset in pair]
    return {key for recipe in recipes for key in flatten(recipe)}


def episode_changes(setting: Setting) -> dict[str, Any]:
    counts = {"ways": setting.ways, "queries": setting.queries}
    changes = {name: count for name, count in counts.items() if count}
    return changes | (shots_settings(setting.shots) if setting.shots else {})


def experiment_names() -> list[str]:
    return sorted(path.stem for path in TABLES.glob("*.toml"))


def load_experiment(reference: str) -> Experiment:
    """Load the shipped experiment of this name, or failing that the TOML file at this path."""
    path = TABLES / f"{reference}.toml" if reference in experiment_names() else Path(reference)
    if not path.is_file():
        raise unknown_name("experiment or file", reference, experiment_names())
    try:
        experiment = msgspec.convert(read_toml(path), Experiment)
    except msgspec.ValidationError as error:
        reason = str(error).replace("`$.", "`")
        raise UsageError(f"{path} is not valid: {reason}.", "See docs/experiments.md.") from error
    return (
        _with_shared_paper(experiment, experiment.paper_like)
        if experiment.paper_like
        else experiment
    )


def _with_shared_paper(experiment: Experiment, name: str) -> Experiment:
    shared = load_experiment(name).paper if name in experiment_names() else None
    if experiment.paper or not shared:
        raise UsageError(
            f"`paper_like` is '{name}', which cannot stand in for a [paper] section.",
            "Give either a [paper] section, or the name of a shipped experiment that has one.",
        )
    return replace(experiment, paper=replace(shared, notes=[*experiment.notes, *shared.notes]))
