"""An evaluation's tables for a terminal, with the notes that say how to read them."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

from rich.console import Group, RenderableType

from mbtool.evaluation.results import Evaluation, Result, method_label
from mbtool.metrics.calibration import FEWEST_FOR_MCE
from mbtool.metrics.predictions import Scores
from mbtool.report.console import printable
from mbtool.report.sheets import Sheet


class ScoreColumn(NamedTuple):
    header: str
    style: str
    factor: float = 1


COLUMNS = {
    "accuracy": ScoreColumn("accuracy %", ".2f", 100),
    "mse": ScoreColumn("MSE", "#.3g"),
    "nll": ScoreColumn("NLL", ".4f"),
    "ece": ScoreColumn("ECE", ".4f"),
    "mce": ScoreColumn("MCE", ".3f"),
    "calibration_error": ScoreColumn("cal. error", ".4f"),
    "coverage90": ScoreColumn("90% cover", ".3f"),
}


def evaluation_report(evaluation: Evaluation) -> RenderableType:
    parts: list[RenderableType] = []
    everything = evaluation.results + evaluation.references
    for _, results in itertools.groupby(everything, key=lambda result: result.setup.run):
        parts += [_run_report(list(results), evaluation), ""]
    return Group(*parts, *dict.fromkeys(_notes(evaluation)))


def _run_report(results: list[Result], evaluation: Evaluation) -> RenderableType:
    first, keys = results[0].setup, [key for key in COLUMNS if key in results[0].scores]
    labels = ["data", "approx"] if first.draws_samples else ["data"]
    table = Sheet("", labels, [COLUMNS[key].header for key in keys], rows=[])
    for data, rows in itertools.groupby(results, key=lambda result: result.setup.data):
        for index, row in enumerate(rows):
            approx = row.setup.approx + (f" ({row.setup.samples})" if row.setup.samples else "")
            texts = ["" if index else row.setup.data_label, approx][: len(labels)]
            table.rows.append([*texts, *(score_cell(row.scores, key) for key in keys)])
        if paired := evaluation.mc_minus_naive.get((first.run, data)):
            table.rows.append(["", "mc - naive", *(score_cell(paired, key, "+") for key in keys)])
    method = method_label(first.method, first.layered)
    recipe = f"{method}, {first.preset}" if first.preset else "the limit for any method"
    recipe += "" if first.inner_steps is None else f", {first.inner_steps} inner steps"
    episodes = first.episode_settings
    title = f"{first.run} ({recipe}{', transductive' if first.transductive else ''})"
    heading = printable(f"{title}: {first.episodes} episodes, {episodes}")
    firsts = [row for row in results if row.setup.approx == first.approx]
    return Group(heading, table, *_other_episodes(firsts), *_pac_bayes(firsts), *_recalls(firsts))


def _other_episodes(firsts: list[Result]) -> Iterator[str]:
    for row in firsts:
        if row.setup.episode_settings != firsts[0].setup.episode_settings:
            yield f"On {row.setup.data}, episodes are {row.setup.episode_settings}."


def _recalls(firsts: list[Result]) -> Iterator[RenderableType]:
    for row in firsts:
        if row.recall:
            ranked = sorted(row.recall.items(), key=lambda item: item[1] or 0)
            cells = [[name, "-" if each is None else f"{100 * each:.1f}"] for name, each in ranked]
            yield Group("", Sheet("", [f"class of {row.setup.data}"], ["recall %"], cells))


def score_cell(scores: Scores, key: str, sign: str = "") -> str:
    _, style, factor = COLUMNS[key]
    value, half_width = scores.get(key), scores.get(f"{key}_ci95")
    if value is None:
        return "-" if key in scores else ""
    interval = "" if half_width is None else f" ± {factor * half_width:{style}}"
    return f"{factor * value:{sign}{style}}{interval}"


def _pac_bayes(firsts: list[Result]) -> Iterator[str]:
    estimates = ((row.scores.get("pac_bayes_estimate"), row.setup.data) for row in firsts)
    if values := [f"{estimate:.3f} on {data}" for estimate, data in estimates if estimate]:
        yield f"PAC-Bayes estimate of the samples' NLL (mc): {', '.join(values)}."


def _notes(evaluation: Evaluation) -> Iterator[str]:
    yield "± is a 95% interval over episodes; differences are paired."
    for row in evaluation.results:
        if row.setup.reduced:
            yield f"{row.setup.data}: a reduced copy, {row.setup.reduced}."
        if "mce" in row.scores:
            thin = f"bins of fewer than {FEWEST_FOR_MCE} queries"
            yield f"ECE and MCE use {row.setup.bins} bins; MCE leaves out {thin}."
        if row.scores.get("pac_bayes_estimate"):
            yield (
                "The PAC-Bayes value is no guarantee, because the loss is unbounded and the KL is "
                "underestimated."
            )
