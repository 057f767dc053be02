"""The rows that commands print. Their field names are the keys of the JSON output."""

from dataclasses import dataclass

from mbtool.metrics.calibration import Reliability


@dataclass(frozen=True)
class Result:
    run: str
    method: str
    preset: str
    train_seed: int
    steps: int
    data: str
    data_fingerprint: str
    reduced: str | None
    split: str
    ood: bool
    ways: int
    shots: tuple[int, int]
    queries: int
    seed: int
    episodes: int
    approx: str
    samples: int
    bins: int
    transductive: bool
    mbtool_version: str
    accuracy: float
    accuracy_ci95: float | None
    nll: float
    ece: float
    mce: float | None


@dataclass(frozen=True)
class McMinusNaive:
    """Paired over the same episodes."""

    run: str
    data: str
    accuracy: float
    accuracy_ci95: float | None
    nll: float
    nll_ci95: float | None


@dataclass(frozen=True)
class Evaluation:
    results: list[Result]
    reliabilities: list[Reliability]  # one for each result
    mc_minus_naive: list[McMinusNaive]
