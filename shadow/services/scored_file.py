"""Reads a scored file or frame, whose labels are final, as evidence."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from math import inf
from pathlib import Path
from typing import get_args
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import polars as pl
from pydantic import ValidationError

from shadow.analysis.digest import AMOUNT_BAND, HOUR, digest
from shadow.analysis.evidence import Evidence
from shadow.analysis.thresholds.request import ThresholdRequest
from shadow.config.fields import Declines, Spelling
from shadow.config.review import CheckName, Review
from shadow.domain.columns import ROW, conform, score, segment, with_day
from shadow.domain.label import Maturity
from shadow.domain.model import Model
from shadow.domain.outcome import APPROVED, OutcomeWords
from shadow.domain.policy import Policy
from shadow.domain.window import Window
from shadow.errors import InputError
from shadow.options import Option, Phrase
from shadow.readers.cards import without_cards
from shadow.readers.chunk import Chunk, Kind
from shadow.readers.files import Table, open_table
from shadow.readers.values.words import one_spelling
from shadow.services.evaluate import Evaluation

DEFAULT_THRESHOLD = 0.5
# Each option's key under [declines].
DECISION_LISTS = {"declined_values": "values"} | {f"{key}_values": key for key in ("approved", "held", "elsewhere")}
_ANY_DAY = date(1970, 1, 1)


@dataclass(frozen=True)
class ScoredColumns:
    """Which column holds what."""

    label: str
    models: Sequence[str]
    """The score columns, the champion first."""
    thresholds: Mapping[str, float] | None = field(default_factory=dict)
    """Those that were given. With None, the file is read to choose thresholds, and needs none."""
    time: str | None = None
    amount: str | None = None
    currency: str | None = None
    card: str | None = None
    segments: Sequence[str] = ()
    timezone: str = "UTC"
    lower_is_riskier: Sequence[str] = ()
    declines: Declines | None = None

    def __post_init__(self) -> None:
        named = [self.label, *self.models, *filter(None, [self.time, self.card])]
        if twice := [name for name in named if named.count(name) > 1]:
            raise InputError(f'The column "{twice[0]}" is named twice. Give each role its own column.')
        if strangers := set(self.lower_is_riskier) - set(self.models):
            raise InputError(
                Option("lower_is_riskier"), f': "{min(strangers)}" is no model. Name one of {", ".join(self.models)}.'
            )
        if not all(named):
            raise InputError("A column's name is empty. Give the label and each model a name.")
        for name, column, option in ((HOUR, self.time, "time"), (AMOUNT_BAND, self.amount, "amount")):
            if name in self.segments and not column:
                raise InputError(f'The segment "{name}" needs its column. Name it with ', Option(option), ".")
        try:
            ZoneInfo(self.timezone)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise InputError(
                Option("timezone"), f': "{self.timezone}" is unknown. Give a name like Europe/Paris.'
            ) from None

    @property
    def segment_columns(self) -> list[str]:
        return [name for name in dict.fromkeys(self.segments) if name not in (HOUR, AMOUNT_BAND)]

    def wanted(self) -> list[tuple[str, str, Kind]]:
        """Give each column's name in the analysis, its name in the file, and its kind."""
        named: list[tuple[str, str | None, Kind]] = [
            *((segment(name), name, "text") for name in self.segment_columns),
            ("currency", self.currency, "text"),
            ("decision", self.declines.field if self.declines else None, "text"),
            ("card", self.card, "id"),
            ("amount", self.amount, "number"),
            *((score(model), model, "score") for model in self.models),
            ("time", self.time, "time"),
            ("fraud", self.label, "label"),
        ]
        return [(ours, theirs, kind) for ours, theirs, kind in named if theirs]


def declines_of(column: str | None, words: Mapping[str, Sequence[object]]) -> Declines | None:
    """`words` has the values that were given for each of `DECISION_LISTS`."""
    lists = {DECISION_LISTS[option]: tuple(map(str, values)) for option, values in words.items() if values}
    if column is None:
        if lists:
            raise InputError("Values of a decision need their column. Name it with ", Option("decision"), ".")
        return None
    try:
        return Declines.model_validate({"by": "field", "field": column, **lists})
    except ValidationError as error:
        raise InputError(Option("decision"), f": {error.errors()[0]['msg'].removeprefix('Value error, ')}.") from None


def evaluate_table(
    table: Table,
    columns: ScoredColumns,
    top_k: int = 100,
    missed_fraud_fee: float | None = None,
    false_positive_cost: float | None = None,
    waived_checks: Sequence[str] = (),
) -> Evaluation:
    if top_k < 1:
        raise InputError(Option("top_k"), " must be at least 1.")
    if strangers := set(waived_checks) - set(names := get_args(CheckName)):
        raise InputError(Option("waived_checks"), f': "{min(strangers)}" is no check. Name one of {", ".join(names)}.')
    review = Review.model_validate({"top_k": top_k, "waived_checks": waived_checks})
    costs = ThresholdRequest(false_positive_cost=false_positive_cost, missed_fraud_fee=missed_fraud_fee).costs(None)
    return Evaluation(_evidence(table, columns, review), Window("file"), review, costs)


def open_scored(path: Path, columns: ScoredColumns, spelling: Spelling) -> Table:
    return open_table(path, spelling, [theirs for _, theirs, _ in columns.wanted()], columns.timezone, section=None)


def read_columns(table: Table, columns: ScoredColumns) -> tuple[pl.DataFrame, list[str]]:
    """Give the wanted columns under the analysis's names, and a note on each model with an unreadable score."""
    unreadable: dict[str, str] = {}
    chunks = table.read({theirs: kind for _, theirs, kind in columns.wanted()})
    frames = list(_checked(table.path, chunks, columns, unreadable))
    if not frames:
        raise InputError(f"{table.path}: has no transactions below its header. Export it again.")
    frame = pl.concat(frames)
    rows = pl.DataFrame({ours: frame[theirs] for ours, theirs, _ in columns.wanted()})
    scores = [pl.col(score(model)) for model in columns.models]
    return rows.with_columns(pl.when(each.is_finite()).then(each) for each in scores), list(unreadable.values())


def models_of(table: Table, columns: ScoredColumns, rows: pl.DataFrame) -> list[Model]:
    thresholds = {name: _threshold(table.path, name, columns, rows[score(name)]) for name in columns.models}
    return [
        Model(name, place == 0, Policy(thresholds[name], name not in columns.lower_is_riskier))
        for place, name in enumerate(columns.models)
    ]


def _evidence(table: Table, columns: ScoredColumns, review: Review) -> Evidence:
    rows, notes = read_columns(table, columns)
    rows = _shaped(rows, columns)
    models = models_of(table, columns, rows)
    policies = {model.name: model.policy for model in models}
    days = _days(rows.drop("fraud"))
    if columns.card and not columns.time:
        notes.append(Phrase("Without ", Option("time"), ", card precision takes the whole file as one day."))
    return Evidence(
        models,
        [digest(day, of_day, policies, columns.segments) for day, of_day in days],
        rows.filter("fraud").with_columns(channel=pl.lit("history"), reported_on="day"),
        Maturity(0),
        columns.timezone,
        notes,
        dated=columns.time is not None,
        labelled_only=True,
        outcome_words=OutcomeWords.of(columns.declines),
        waived_checks=review.waived_checks,
    )


def _days(rows: pl.DataFrame) -> Iterator[tuple[date, pl.DataFrame]]:
    """Most files are in order of time, and then no row is copied."""
    rows, start = rows if rows["day"].is_sorted() else rows.sort("day"), 0
    for count, day in rows["day"].rle().struct.unnest().iter_rows():
        yield day, rows.slice(start, count)
        start += count


def _checked(
    path: Path, chunks: Iterator[Chunk], columns: ScoredColumns, unreadable: dict[str, str]
) -> Iterator[pl.DataFrame]:
    """Stop at a value that cannot be read, unless it is a score: that is its model's failure, and is noted."""
    for chunk in chunks:
        file = chunk.part or path
        for row, column, cause in chunk.problems.unique("field", keep="first", maintain_order=True).iter_rows():
            place = f"{chunk.unit} {chunk.lines[row]}: {cause if column is None else f'{column} {cause}'}"
            if column not in columns.models:
                raise InputError(f"{file}, {place}")
            unreadable.setdefault(
                column, f"The first unreadable score is {f'in {file},' if chunk.part else 'on'} {place}"
            )
        if columns.time and chunk.frame[columns.time].has_nulls():
            place = chunk.place(chunk.frame[columns.time].is_null().arg_true()[0], path)
            raise InputError(f"{place}: {columns.time} is blank. Fill it in, or leave ", Option("time"), " out.")
        if columns.amount and len(rows := chunk.frame[columns.amount].is_infinite().arg_true()):
            place = chunk.place(rows[0], path)
            raise InputError(f"{place}: {columns.amount} is not a finite number. Correct it or leave it blank.")
        if chunk.frame.height:
            yield chunk.frame


def _shaped(rows: pl.DataFrame, columns: ScoredColumns) -> pl.DataFrame:
    rows = with_day(rows, columns.timezone) if columns.time else rows.with_columns(day=_ANY_DAY)
    rows = conform(rows, {**ROW, **rows.schema})
    card, final = pl.col("card"), pl.col("fraud").is_not_null()
    if columns.declines:
        # Leaving out a stopped payment with a blank label would hide the very rows that could turn the verdict.
        final |= OutcomeWords.of(columns.declines).outcome() != APPROVED
        rows = rows.with_columns(without_cards(rows["decision"]))
    else:
        rows = rows.with_columns(declined=False)
    return rows.with_columns(
        *(without_cards(one_spelling(rows[segment(name)].cast(pl.String))) for name in columns.segment_columns),
        card=pl.when(card.is_not_null()).then(card.hash().reinterpret(signed=True)) if columns.card else card,
        currency=pl.col("currency").str.to_uppercase() if columns.currency else "currency",
        final=final,
    )


def _threshold(path: Path, model: str, columns: ScoredColumns, scores: pl.Series) -> float:
    if columns.thresholds is None:
        return -inf if model in columns.lower_is_riskier else inf
    if model in columns.thresholds:
        return columns.thresholds[model]
    if scores.is_between(0, 1).all():
        return DEFAULT_THRESHOLD
    low, high = scores.to_frame().select(low=pl.first().min(), high=pl.first().max()).row(0)
    raise InputError(
        f"{path}: {model} scores from {low:g} to {high:g}, so the default threshold of {DEFAULT_THRESHOLD} "
        "means nothing. Give one on that scale with ",
        Option("threshold", model),
        ".",
    )
