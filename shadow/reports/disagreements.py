"""The payments on which two models disagree, as a table for a page and as a spreadsheet."""

from collections.abc import Sequence

import polars as pl

from shadow.domain.columns import SEGMENT, action, names, score, segment
from shadow.domain.figure import counted
from shadow.domain.label import FRAUD, UNOBSERVABLE
from shadow.domain.policy import Action
from shadow.reports.chapters.disagreement import DECLINES_HIDE_FRAUD, STATE_NAMES
from shadow.reports.document import Cell, Row, Section, money
from shadow.reports.sheet import as_csv

MOST_LISTED = 100


def listing(rows: pl.DataFrame, models: Sequence[str], days: str) -> Section:
    """`rows` are from `disagreeing_rows`, and `models` names the champion and the challenger."""
    if rows.is_empty():
        return Section("", [f"No such payment is stored for {days}."])
    fields = names(rows, SEGMENT)
    table: list[Row] = [["Payment", "Day", "Amount", "Label", *models, *fields]]
    for row in rows.head(MOST_LISTED).to_dicts():
        payment = Cell(row["id"], tone="payment") if row["id"] else Cell("id not at hand", tone="unknown")
        facts = str(row["day"]), money(row["amount"], row["currency"]), STATE_NAMES[row["state"]]
        actions = (Cell(Action(row[action(name)]).word, f"score {row[score(name)]:.4g}") for name in models)
        table.append([payment, *facts, *actions, *(row[segment(field)] or "" for field in fields)])
    sentences = [
        f"Only {name} flags {side.height:,}, with {counted(side.filter(state=FRAUD).height, 'known fraud')}."
        for name in models
        if (side := rows.filter(flagged_by=name)).height
    ]
    sentences += [DECLINES_HIDE_FRAUD] * bool(rows.filter(state=UNOBSERVABLE).height)
    sentences += [f"The {MOST_LISTED} largest are listed, and the download has all."] * (rows.height > MOST_LISTED)
    return Section(f"{counted(rows.height, 'payment')}, {days}", [" ".join(sentences)], table)


def spreadsheet(rows: pl.DataFrame, models: Sequence[str], timezone: str) -> bytes:
    words = {each.value: each.word for each in Action}
    time = pl.col("time").dt.convert_time_zone(timezone).dt.to_string("%Y-%m-%d %H:%M:%S%:z")
    fixed = pl.col("id").alias("transaction_id"), "day", time, "amount", "currency", "flagged_by"
    actions = (pl.col(action(name)).replace_strict(words, return_dtype=pl.String) for name in models)
    # The prefixes stay, so that a model and a segment may share a name.
    named = *map(score, models), *map(segment, names(rows, SEGMENT))
    return as_csv(rows.select(*fixed, pl.col("state").alias("label"), *actions, *named))
