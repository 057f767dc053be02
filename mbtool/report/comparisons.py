"""The tables of `compare` and `reproduce`."""

from collections.abc import Sequence

from mbtool.evaluation.pooling import wider_half_width
from mbtool.evaluation.results import Comparison, method_label
from mbtool.process.progress import duration
from mbtool.report.results_table import COLUMNS, score_cell
from mbtool.report.sheets import Record, Sheet

FROZEN_NOTE = (
    "The methods adapt a head on a shared, frozen network, so this table is no evidence about the "
    "methods as published. For that, use --preset paper."
)
WIDE_COLUMNS = 100  # the most characters in a line of the --wide table on a terminal
MOST_SCORES_ACROSS = 9  # in one table of `reproduce`
OUTCOMES = {"held": "ahead", "failed": "behind", "unclear": "unclear"}


def comparison_sheets(comparison: Comparison) -> list[Sheet]:
    groups = comparison.groups
    keys = [key for key in COLUMNS if key in groups[0]]
    rows = [
        {
            "data": group["data"],
            "run": group["label"] or group["group"],
            "method": method_label(group["method"], group["layered"]),
            "preset": group["preset"] + (", transductive" if group["transductive"] else ""),
            "approx": group["approx"] if group["draws_samples"] else "",
            "seeds": str(group["n_seeds"]),
            "steps": f"{group['steps']:,}" if group["steps"] else "",
            "training": duration(group["train_seconds"]),
            **{COLUMNS[key].header: _pooled_cell(group, key, group["n_seeds"]) for key in keys},
            "paper": _percent(group["published_accuracy"], 100),
            "its steps": _published_steps(group) if group["published_accuracy"] else "",
        }
        for data in dict.fromkeys(group["data"] for group in groups)
        for group in groups
        if group["data"] == data
    ]
    headers = [header for header in rows[0] if any(row[header] for row in rows)]
    labels, numbers = headers[: headers.index("seeds")], headers[headers.index("seeds") :]
    body = [[row[header] for header in headers] for row in rows]
    sheet = Sheet(_title(comparison), labels, numbers, body, _notes(comparison))
    return [sheet, _differences_sheet(comparison, keys)] if comparison.differences else [sheet]


def wide_sheet(comparison: Comparison, wide: Sequence[Record]) -> Sheet:
    """The table of `compare --wide`, made from the rows that `experiments.wide` gives."""
    key, names = wide[0]["score"], list(dict.fromkeys(x for row in wide for x in row["data"]))
    body, bold = [], set()
    for number, row in enumerate(wide):
        body.append(
            [row["label"], f"{row['steps']:,}" if row["steps"] else "-", str(row["n_seeds"])]
        )
        for cell in (row["data"].get(name, {}) for name in names):
            bold |= {(number, len(body[-1]))} if cell.get("best") else set()
            body[-1].append(
                score_cell({key: cell.get("mean"), f"{key}_ci95": cell.get("ci95")}, key)
            )
    title, notes = f"{_title(comparison)}: {COLUMNS[key].header}", _notes(comparison)
    return Sheet(title, ["method"], ["steps", "seeds", *names], body, notes, bold, WIDE_COLUMNS)


def _title(comparison: Comparison) -> str:
    setup = comparison.evaluation.results[0].setup
    return f"{setup.episodes} {setup.split} episodes, {setup.episode_settings}"


def _notes(comparison: Comparison) -> list[str]:
    return [
        "± is a 95% interval: over seeds where there are several, and else over episodes.",
        *_reduced([vars(each.setup) for each in comparison.evaluation.results]),
    ]


def _differences_sheet(comparison: Comparison, keys: list[str]) -> Sheet:
    differences = comparison.differences
    names = {group["group"]: group["label"] or group["group"] for group in comparison.groups}
    keys = [key for key in keys if all(key in each for each in differences)]
    rows = [
        [each["data"], names[each["group"]], *(_widest_cell(each, key) for key in keys)]
        for each in differences
    ]
    note = "± is the wider 95% interval: paired over episodes, or over seeds if either has several."
    title = f"Difference from {names[differences[0]['against']]}"
    return Sheet(title, ["data", "run"], [COLUMNS[key].header for key in keys], rows, [note])


def _published_steps(record: Record) -> str:
    return f"{steps:,}" if (steps := record.get("published_steps")) else "not stated"


def reproduction_sheets(document: Record) -> list[Sheet]:
    sheets = score_sheets(document)
    if "best" in document:
        sheets.append(_best_sheet(document["best"]))
    return [*sheets, _claims_sheet(document)] if document["claims"] else sheets


def score_sheets(document: Record) -> list[Sheet]:
    """An experiment's scores. If one table would be too wide, each score has its own."""
    keys, columns = document["scores"], {cell["column"] for cell in document["cells"]}
    notes = [_method_note(document), *document["notes"], *_reduced(document["results"])]
    if document["frozen_network"]:
        notes.append(FROZEN_NOTE)
    if len(keys) * len(columns) <= MOST_SCORES_ACROSS or len(keys) == 1:
        return [_scores_sheet(document, keys)._replace(notes=notes)]
    first, *others = (_scores_sheet(document, [key]) for key in keys)
    return [first._replace(notes=notes), *others]


def _scores_sheet(document: Record, keys: list[str]) -> Sheet:
    cells = {(cell["row"], cell["column"]): cell for cell in document["cells"]}
    rows, columns = (list(dict.fromkeys(labels)) for labels in zip(*cells, strict=True))
    is_part, is_first = keys != document["scores"], keys[0] == document["scores"][0]
    published = {column for (_, column), cell in cells.items() if cell["published"] and is_first}
    transductive = {each["run"] for each in document["results"] if each["transductive"]}

    def headers(column: str) -> list[str]:
        scores = [column] if is_part else [f"{column} {COLUMNS[key].header}" for key in keys]
        return [*scores, "paper"] if column in published else scores

    def numbers(cell: Record) -> list[str]:
        scores = [_pooled_cell(cell, key, document["seeds"]) for key in keys]
        return [*scores, _percent(cell["published"], 1)] if cell["column"] in published else scores

    def line(row: str) -> list[str]:
        own = [cells[row, column] for column in columns]
        is_transductive = any(cell["runs"][0] in transductive for cell in own)
        return [
            f"{row} (transductive)" if is_transductive else row,
            *(text for cell in own for text in numbers(cell)),
            *(_costs(document, own).values() if is_first else []),
        ]

    title = document["title"] + (f": {COLUMNS[keys[0]].header}" if is_part else "")
    header = [text for column in columns for text in headers(column)]
    header += _costs(document, document["cells"]) if is_first else []
    return Sheet(title, [""], header, list(map(line, rows)))


def _costs(document: Record, cells: list[Record]) -> dict[str, str]:
    """By header. In the same time, methods take different numbers of steps, so those show too."""
    costs = {"training": duration(max(cell["train_seconds"] for cell in cells))}
    steps = max(cell.get("train_steps", 0) for cell in cells)
    return costs | ({"steps": f"{steps:,.0f}"} if steps and not document["steps"] else {})


def _best_sheet(best: list[Record]) -> Sheet:
    key = best[0]["score"]
    rows = [
        [x["row"], x["column"], x["assignments"], x["runs"][0], score_cell({key: x["value"]}, key)]
        for x in best
    ]
    note = "The best of many is optimistic. Score its run on the test classes with `mbtool eval`."
    labels = ["row", "on", "settings", "run"]
    return Sheet("The best on validation data", labels, [COLUMNS[key].header], rows, [note])


def _claims_sheet(document: Record) -> Sheet:
    """Tabulate the claims, calling them the paper's only if every run has the paper preset.

    Other recipes can neither bear out a paper's claim nor refute it.
    """
    if all(result["preset"] == "paper" for result in document["results"]):
        title, labels = "The paper's claims", ["claim", "on", "verdict", "best rival"]
        claims = document["claims"]
    else:
        title, labels = "Comparisons", ["comparison", "on", "outcome", "best rival"]
        claims = [each | {"verdict": OUTCOMES[each["verdict"]]} for each in document["claims"]]
    return Sheet(title, labels, ["lead over it"], list(map(_claim_row, claims)))


def _method_note(document: Record) -> str:
    budget = f"{document['steps']} steps" if document["steps"] else duration(document["seconds"])
    if steps := document["warm_start_steps"]:
        budget += f" after a shared warm start of {steps:,} steps, which its training includes"
    if any(cell["published"] for cell in document["cells"]):
        steps = document.get("published_steps")
        budget += f", and the paper's had {steps:,}" if steps else "; the paper states no steps"
    over = f"{seeds} seeds" if (seeds := document["seeds"]) > 1 else "episodes, for one seed"
    episodes = f"{document['episodes']} {document['split']} episodes"
    return f"Each run was given {budget}. {episodes}; ± is a 95% interval over {over}."


def _claim_row(claim: Record) -> list[str]:
    rival, (lead, half_width) = min(claim["leads"].items(), key=lambda item: item[1][0])
    key = claim["score"]
    cell = score_cell({key: lead, f"{key}_ci95": half_width}, key, "+")
    return [claim["text"], claim["column"], claim["verdict"], rival, cell]


def _pooled_cell(scores: Record, key: str, seeds: int) -> str:
    half_width = scores.get(f"{key}_ci95" if seeds > 1 else f"{key}_episodes_ci95")
    return score_cell({key: scores[key], f"{key}_ci95": half_width}, key)


def _widest_cell(scores: Record, key: str) -> str:
    cell = {key: scores[key], f"{key}_ci95": wider_half_width(dict(scores), key)}
    return score_cell(cell, key, "+")


def _reduced(rows: list[Record]) -> list[str]:
    notes = (f"{row['data']}: a reduced copy, {row['reduced']}." for row in rows if row["reduced"])
    return list(dict.fromkeys(notes))


def _percent(value: float | None, factor: float) -> str:
    return "" if value is None else f"{factor * value:.2f}"
