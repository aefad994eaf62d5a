"""Reads the analysts' answers from a sheet that `shadow review` wrote."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import polars as pl
from sqlalchemy import Connection

from shadow.config.labels import Labels
from shadow.domain.review_sheet import ANSWER, FRAUD, LEGITIMATE, REFERENCE, UNSURE, references
from shadow.errors import InputError
from shadow.ingest import set_aside
from shadow.readers.chunk import Kind
from shadow.readers.files import Table, open_table
from shadow.readers.values.rules import Rules, quoted
from shadow.readers.values.words import read_labels
from shadow.store.db.locks import lock
from shadow.store.labels.log import REVIEWS, append_events
from shadow.store.labels.reasons import folded_word
from shadow.store.labels.reviews import read_drawn, record_answers

_WANTED: dict[str, Kind] = {REFERENCE: "text", ANSWER: "text"}
_UNSURE = re.compile(
    r"unsure|not sure|uncertain|unclear|unknown|undecided|inconclusive|maybe|(don.?t|do not) know|can.?t tell|.*\?"
)
_PUNCTUATION = ".,;:!\"'\u2018\u2019\u201c\u201d\u3002 "


def is_review_sheet(path: Path, labels: Labels) -> bool:
    """A file that is no table may still be a processor's JSON. If not, reading it gives the error."""
    with suppress(InputError):
        return _open(path, labels).find(REFERENCE) is not None
    return False


def load_review_sheet(connection: Connection, labels: Labels, path: Path) -> str:
    """Load the whole sheet or nothing. It can be loaded again with more answers, or corrected ones."""
    lock(connection, "reviews")
    drawn = read_drawn(connection)
    drawn = drawn.with_columns(references(drawn))
    rows = _read(path, labels).join(drawn, on=REFERENCE, how="left", maintain_order="left")
    _refuse(
        path, rows.filter(pl.col("id").is_null()), f"is no {REFERENCE} of this database. Restore it from the original"
    )
    answered = _understood(rows, path, labels).drop_nulls(ANSWER)
    twice = answered.filter(pl.col(ANSWER) != pl.col(ANSWER).first().over(REFERENCE))
    _refuse(path, twice, "has two different answers. Keep one")

    now = datetime.now(UTC)
    fraud = pl.col(ANSWER).replace_strict({FRAUD: True, LEGITIMATE: False}, default=None, return_dtype=pl.Boolean)
    new = answered.filter(pl.col("answered_at").is_null() | fraud.ne_missing(pl.col("fraud"))).unique(REFERENCE)
    events = new.filter(pl.col("incident").is_null()).select(transaction_id="id", kind="review_" + pl.col(ANSWER))
    append_events(connection, REVIEWS, events.with_columns(reported_at=now))
    record_answers(connection, new.select("place", sample_id="sample", fraud=fraud).with_columns(answered_at=now))
    frauds, unsure = (int((answered[ANSWER] == answer).sum()) for answer in (FRAUD, UNSURE))
    incidents = ", ".join(map(str, answered["incident"].drop_nulls().unique().sort()))
    summary = (
        f"{path}: {answered.height:,} of {rows.height:,} sampled transactions are reviewed ({new.height:,} new), "
        f"and {frauds:,} are fraud."
    ) + f" {unsure:,} are unsure, which gives no label." * bool(unsure)
    return summary + f" `shadow alerts` shows what that means for incident {incidents}." * bool(incidents)


def _open(path: Path, labels: Labels) -> Table:
    return open_table(path, labels, list(_WANTED), section="labels")


def _read(path: Path, labels: Labels) -> pl.DataFrame:
    parts = [pl.DataFrame(schema={REFERENCE: pl.String, ANSWER: pl.String, "line": pl.Int64})]
    orphan = pl.col(REFERENCE).is_null() & pl.col(ANSWER).is_not_null()
    for chunk in _open(path, labels).read(_WANTED):
        if causes := set_aside.causes(chunk, _WANTED, {f"{REFERENCE} is missing.": orphan}):
            raise InputError(f"{chunk.place(min(causes), path)}: {causes[min(causes)]} Nothing was loaded.")
        parts.append(chunk.frame.select(pl.col(REFERENCE).str.to_uppercase(), ANSWER, line=chunk.lines))
    return pl.concat(parts, how="vertical_relaxed").drop_nulls(REFERENCE)


def _understood(rows: pl.DataFrame, path: Path, labels: Labels) -> pl.DataFrame:
    """Spell each answer as one of `ANSWERS`, or null if it is blank."""
    rules = Rules(labels, section="labels")
    answers = {typed: _answer(typed, rules) for typed in rows[ANSWER].drop_nulls().unique()}
    unknown = rows.filter(pl.col(ANSWER).is_in([typed for typed, answer in answers.items() if answer == ""]))
    remedy = "Correct it, or list it in labels.fraud_values or labels.legitimate_values"
    _refuse(path, unknown, f"is neither fraud nor legitimate nor unsure. {remedy}", ANSWER)
    return rows.with_columns(pl.col(ANSWER).replace_strict(answers, default=None, return_dtype=pl.String))


def _answer(typed: str, rules: Rules) -> str | None:
    """None for a blank, and "" for a word that is not known."""
    word = typed.strip(_PUNCTUATION)
    for spelling in (typed, word):
        labels, problems = read_labels(pl.Series([spelling]), rules)
        if problems is None:
            return {True: FRAUD, False: LEGITIMATE, None: None}[labels.item()]
    return UNSURE if _UNSURE.fullmatch(folded_word(word)) else ""


def _refuse(path: Path, rows: pl.DataFrame, cause: str, column: str = REFERENCE) -> None:
    if rows.height:
        line, value = rows.select("line", column).row(0)
        raise InputError(f"{path}, line {line}: {quoted(value)} {cause}. Nothing was loaded.")
