"""Passes over a chunk's other events, sets aside its bad rows and scores the rest. Touches no database."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, timedelta

import polars as pl

from shadow.config import Settings
from shadow.domain.columns import FEATURE, UNREADABLE, score, with_day
from shadow.ingest import set_aside
from shadow.ingest.card_ids import Screen, screen_sample
from shadow.ingest.fields import Fields, formula_fields
from shadow.readers.cards import without_cards
from shadow.readers.chunk import Chunk
from shadow.readers.values.words import one_spelling
from shadow.scoring.panel import Panel, Unreadable
from shadow.scoring.score import Scores
from shadow.store.monitoring.arrivals import Arrival
from shadow.store.transactions.rejects import Reject
from shadow.store.transactions.rows import day_start

FURTHEST_AHEAD = timedelta(365)
# More than any processor has, and a limit where the setting names a field of ids by mistake.
MOST_DECISIONS = 100


@dataclass(frozen=True)
class Scored:
    """What became of a chunk, before anything is stored."""

    mapped: pl.DataFrame
    inputs: pl.DataFrame
    scores: dict[str, Scores]
    rejects: Sequence[Reject]
    unreadable: Unreadable
    arrival: Arrival
    for_rules: pl.DataFrame
    """What rules can name, in the columns that stored transactions have. Empty if the settings have no use for it."""
    milliseconds: Mapping[str, Mapping[int, float]] = field(default_factory=dict)
    """The times of single decisions, by model and row."""


def score_chunk(
    settings: Settings,
    panel: Panel,
    fields: Fields,
    chunks: Sequence[Chunk],
    locate: set_aside.Locate,
    closed_before: date | None = None,
    card_key: bytes | None = None,
    screen_ids: Screen = screen_sample,
) -> Scored:
    """Score the usable rows. `chunks` holds the same rows read as `fields.wanted` and, if any, `fields.again`."""
    rules, arrived = _rules(settings, closed_before), chunks[0].frame.height
    if payment_filter := fields.payment_filter:
        chunks, locate, undecided = payment_filter.payments(chunks, locate)
        rules = {payment_filter.undecided: pl.lit(undecided)} | rules
    chunk = chunks[0]
    causes = set_aside.causes(chunk, fields.mapped, rules)
    causes |= screen_ids(chunk.frame[settings.transactions.id])
    inputs = set_aside.usable(chunk.frame.with_columns(c for each in chunks[1:] for c in each.frame), causes)
    unreadable = {}
    if (problems := pl.concat(each.problems for each in chunks)).height:
        rows = set_aside.usable(chunk.frame.select(row=pl.int_range(pl.len())), causes).with_row_index("place")
        places = problems.with_columns(pl.col("row").cast(pl.Int64)).join(rows, on="row")
        unreadable = {name: part["place"].to_numpy() for (name,), part in places.group_by("field")}
    mapped = set_aside.usable(chunk.frame.select(list(fields.mapped)), causes)
    scores = panel.score(mapped[settings.transactions.id], inputs, unreadable)
    for_rules = pl.DataFrame()
    if any(model.rules or model.sql is not None for model in settings.models.values()):
        for_rules = _as_stored(settings, mapped, inputs, unreadable)
        for_rules = for_rules.with_columns(each.values.alias(score(name)) for name, each in scores.items())
        for name, blend in panel.blends.items():
            scores[name] = blend.score(for_rules)
            for_rules = for_rules.with_columns(scores[name].values.alias(score(name)))
    if any(each.failures for each in scores.values()):
        scores = _excusing_updates(settings, mapped, scores)
    rejects = set_aside.rejects(chunk, causes, locate, settings.transactions.card, card_key)
    arrival = _arrival(settings, inputs.drop(fields.only_filtered), mapped, arrived - chunk.frame.height)
    return Scored(mapped, inputs, scores, rejects, unreadable, arrival, for_rules)


def _excusing_updates(settings: Settings, mapped: pl.DataFrame, scores: dict[str, Scores]) -> dict[str, Scores]:
    """A later event may hold nothing but its word. No model has failed if it gives such an event no score."""
    facts = [name for name in (settings.transactions.amount, settings.transactions.card) if name]
    declines, champion = settings.declines, scores.get(settings.champion)
    if not (facts and champion and declines and declines.by == "field"):
        return scores
    is_update = mapped.select(pl.all_horizontal(pl.col(facts).is_null())).to_series() & champion.values.is_null()

    def excused(name: str, each: Scores) -> Scores:
        # Outside its sample a model has no score either, and that is no failure to begin with.
        unscored = each.values.filter(is_update).null_count() if settings.models[name].sample == 1 else 0
        failures = Counter(each.failures)
        for reason, count in failures.most_common():
            failures[reason], unscored = count - unscored, max(unscored - count, 0)
        return replace(each, failures=dict(+failures))

    return {name: excused(name, each) for name, each in scores.items()}


def _arrival(settings: Settings, inputs: pl.DataFrame, mapped: pl.DataFrame, passed_over: int) -> Arrival:
    if not (rows := inputs.height):
        return Arrival(passed_over)
    blanks = inputs.null_count().row(0, named=True)
    # A live payment has no label yet, and one outside a ramp has no arm.
    optional = settings.transactions.label, settings.ramp and settings.ramp.field
    blanks = {name: count for name, count in blanks.items() if name not in optional}
    decisions = Counter[str]()
    if (declines := settings.declines) and declines.field and declines.by == "field":
        words, counts = mapped[declines.field].drop_nulls().alias("word").value_counts(sort=True).head(MOST_DECISIONS)
        for word, count in zip(without_cards(words).cast(pl.String), counts, strict=True):
            decisions[word] += count
    present = {name: rows - count for name, count in blanks.items()}
    return Arrival(passed_over, present, {name: count for name, count in blanks.items() if count}, decisions)


def _as_stored(settings: Settings, mapped: pl.DataFrame, inputs: pl.DataFrame, unreadable: Unreadable) -> pl.DataFrame:
    fields = settings.transactions
    columns = {"id": mapped[fields.id], "time": mapped[fields.time]}
    columns |= {"amount": mapped[fields.amount]} if fields.amount else {}
    columns |= {"currency": mapped[fields.currency].str.to_uppercase()} if fields.currency else {}
    for name in filter(inputs.columns.__contains__, formula_fields(settings)):
        columns[FEATURE + name] = (
            one_spelling(mapped[name].cast(pl.String)) if name in fields.stored_segments else inputs[name]
        )
        if name in unreadable:
            columns[UNREADABLE + name] = pl.repeat(False, inputs.height, eager=True).scatter(unreadable[name], True)
    return with_day(pl.DataFrame(columns), settings.timezone)


def _rules(settings: Settings, closed_before: date | None) -> dict[str, pl.Expr]:
    given = settings.transactions
    rules = {
        f"{name} is missing. If it has another name, set transactions.{key}.": pl.col(name).is_null()
        for key, name in (("id", given.id), ("time", given.time))
    }
    rules[f"{given.time} is more than a year from now."] = pl.col(given.time) > datetime.now(UTC) + FURTHEST_AHEAD
    if closed_before:
        closed = pl.col(given.time) < day_start(closed_before, settings.timezone)
        rules[f"{given.time} is before {closed_before}, and retention has closed those days."] = closed
    if given.amount:
        rules[f"{given.amount} is not a finite number."] = ~pl.col(given.amount).is_finite()
    if settings.declines and (name := settings.declines.propensity):
        rules[f"{name} is not a probability from 0 to 1."] = ~pl.col(name).is_between(0, 1)
    return rules
