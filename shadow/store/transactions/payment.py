"""The payments that have an id: their scores, features and outcomes, their labels and the events behind those."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

import polars as pl
from sqlalchemy import Connection, Engine, select, text

from shadow import limits
from shadow.config import Settings
from shadow.domain.columns import FEATURE, SEGMENT, UNREADABLE, VERSION, action, names, rule, score, segment, version
from shadow.domain.label import FRAUD, LEGITIMATE, NO_AGE, label_state
from shadow.domain.model import Model
from shadow.domain.outcome import DECLINED, OutcomeWords
from shadow.domain.policy import Action
from shadow.domain.ramp import ARM
from shadow.masking import mask
from shadow.store.database import snapshot
from shadow.store.labels.coverage import read_maturity
from shadow.store.labels.join import join_labels
from shadow.store.models.catalog import Version, latest_versions, read_history, read_versions
from shadow.store.models.policies import read_models
from shadow.store.models.roles import with_roles
from shadow.store.tables.labels import label_events, label_kinds, label_queue, label_targets, matches, waiting_labels
from shadow.store.tables.traffic import payment_events, transactions
from shadow.store.transactions.events import CONFLICT
from shadow.store.transactions.features import read_features
from shadow.store.transactions.rows import LAYOUT, read_rows
from shadow.store.transactions.rule_hits import payments_with_rules

MOST_PAYMENTS, MOST_EVENTS = 20, 200
# The range keeps to the index, and takes in the other payments of a day that came with the same id.
WITH_ID = "t WHERE id >= %(id)s AND id < %(id)s || ' )' AND (id = %(id)s OR starts_with(id, %(conflict)s))"
UNJOINED = f"""
    SELECT EXISTS (SELECT FROM {label_queue} WHERE transaction_id = :id)
        OR EXISTS (SELECT FROM {waiting_labels} WHERE transaction_id = :id)
"""
EVENTS = f"""
    SELECT transaction_id, reported_at, kind, fraud, channel, source, dispute_id, targets, ambiguous
    FROM {label_events} e LEFT JOIN {label_kinds} USING (kind), LATERAL (
        SELECT array_agg(to_char(utc_day, 'YYYY-MM-DD ') || id) AS targets, bool_or(ambiguous) AS ambiguous
        FROM {label_targets} WHERE key = e.key
    ) settled
    WHERE transaction_id = ANY(:ids) ORDER BY reported_at, kind LIMIT {MOST_EVENTS}
"""
LABEL = "SELECT fraud, channel, reported_at FROM shadow.labels_at('infinity', :time, :after) WHERE id = :id"

# A payment's stored id and its time.
Key = tuple[str, datetime]


@dataclass(frozen=True)
class Score:
    model: str
    version: str
    score: float | None
    """None if the model failed."""
    threshold: float | None
    """None for a model with rules."""
    flagged: bool | None
    action: str | None
    """None without a score, or if the payment lacks a field of the rules."""
    rule: int | None
    """The number of the rule that decided, or 0. A threshold is rule 1."""
    when: str | None
    """That rule's condition."""
    champion: bool
    """Whether it was the champion when the payment was stored."""
    higher_is_riskier: bool


@dataclass(frozen=True)
class LabelEvent:
    reported_at: datetime
    kind: str
    means: str | None
    """Fraud, legitimate, or unknown for a dispute that is not understood. None for an event that labels nothing."""
    source: str
    dispute_id: str | None
    ambiguous: bool
    """It may as well be about another payment with the same id."""


@dataclass(frozen=True)
class Grounds:
    """What a payment's label rests on."""

    channel: str | None
    """Of the deciding event, if there is one: history, chargeback, warning or review."""
    reported_at: datetime | None
    disputed: bool
    """That event is a dispute whose reason is not understood, or that is ambiguous."""
    came_labelled: bool
    age: int | None
    """How many days of chargebacks have been seen since the payment. None if those loaded do not cover its day."""
    events: Sequence[LabelEvent]


@dataclass(frozen=True)
class Payment:
    time: datetime
    amount: float | None
    currency: str | None
    declined: bool
    segments: Mapping[str, str | None]
    scores: Sequence[Score]
    label: str
    outcome: str
    decision: str | None
    """Production's own word for the outcome."""
    decisions: Sequence[tuple[datetime, str | None]]
    """Each of its events with its word, if it has more than one."""
    approval_probability: float | None
    features: Mapping[str, str | None]
    """None for a missing value. Empty if none were stored, or retention has deleted them."""
    grounds: Grounds


@dataclass(frozen=True)
class PaymentLookup:
    payments: Sequence[Payment]
    """Oldest first. An id can be used again, on another day or by another card."""
    events: Sequence[LabelEvent]
    older_payments: int = 0
    """How many more there are than `MOST_PAYMENTS`."""


def find_payment(engine: Engine, settings: Settings, id: str) -> PaymentLookup:
    """Look on every day. Labelled payments are found even after retention has dropped their day."""
    id = id.partition(CONFLICT)[0]
    if not id or "\0" in id or len(id.encode()) > limits.ID_BYTES:
        return PaymentLookup([], [])
    with engine.begin() as connection:
        unjoined = connection.scalar(text(UNJOINED), {"id": id})
    if unjoined:
        # Or an old payment would pass for legitimate, right above its new chargeback.
        join_labels(engine, settings)
    with snapshot(engine) as connection:
        sought = {"id": id, "conflict": id + CONFLICT}
        copies = (
            read_rows(connection, f"{table} {WITH_ID}", sought, settings.timezone, LAYOUT)
            for table in (transactions, matches)
        )
        rows = pl.concat(copies, how="diagonal_relaxed").unique(["id", "time"], keep="first").sort("time", "id")
        events = _label_events(connection, id, rows)
        payments = list(_payments(connection, settings, id, rows.tail(MOST_PAYMENTS), events)) if rows.height else []
        return PaymentLookup(payments, [event for event, _ in events], rows.height - len(payments))


def _label_events(connection: Connection, id: str, rows: pl.DataFrame) -> list[tuple[LabelEvent, list[Key]]]:
    """Give each event with the payments that it is about, as `labels_at` assigns it."""
    keys: list[Key] = rows["id", "time"].rows()
    means, assigned = {True: FRAUD, False: LEGITIMATE, None: "unknown"}, []
    for event in connection.execute(text(EVENTS), {"ids": [id, *rows["id"]]}):
        if event.targets:
            about = [key for key in keys if f"{key[1].astimezone(UTC).date()} {key[0]}" in event.targets]
        else:
            named = [key for key in keys if key[0] == event.transaction_id]
            about = [key for key in named if key[1] <= event.reported_at][-1:] or named[:1]
        meaning = means[event.fraud] if event.channel else None
        facts = event.reported_at, event.kind, meaning, event.source, event.dispute_id
        assigned.append((LabelEvent(*facts, bool(event.ambiguous)), about))
    return assigned


def _payments(
    connection: Connection,
    settings: Settings,
    id: str,
    rows: pl.DataFrame,
    events: Sequence[tuple[LabelEvent, list[Key]]],
) -> Iterator[Payment]:
    maturity, _ = read_maturity(connection, settings)
    history = read_history(connection)
    versions, entries = read_versions(connection), {entry.entry: entry for entry in history}
    models = {model.name: model for model in read_models(connection, with_roles(connection, settings))}
    for name in set(names(rows, VERSION)) - models.keys():
        last_policies = {number: each.policy for number, each in versions.items() if each.model == name}
        models[name] = Model(name, False, latest_versions(versions)[name].policy, past_policies=last_policies)
    words = OutcomeWords.of(settings.declines)
    rows = payments_with_rules(connection, settings, rows, list(models.values()), history)
    labels = [
        connection.execute(text(LABEL), {"id": stored, "time": time, "after": time + timedelta.resolution}).first()
        for stored, time in rows["id", "time"].iter_rows()
    ]
    if maturity.field and segment(maturity.field) not in rows.columns:
        rows = rows.with_columns(pl.lit(None, pl.String).alias(segment(maturity.field)))
    rows = (
        rows.with_columns(
            *(models[name].action().alias(action(name)) for name in names(rows, VERSION)),
            *(models[name].rule().alias(rule(name)) for name in names(rows, VERSION)),
            fraud=pl.Series([label and label.fraud for label in labels], dtype=pl.Boolean),
            disputed=pl.Series([label is not None and label.fraud is None for label in labels], dtype=pl.Boolean),
            outcome=words.outcome(),
            part=maturity.part_of_row(),
        )
        .with_columns(age=maturity.age_of_row(), conclusive=words.conclusive())
        .with_columns(state=label_state(maturity.days))
    )
    for row, label, decisions in zip(rows.to_dicts(), labels, _decisions(connection, id, rows), strict=True):
        scored = (models[name] for name in names(rows, VERSION) if row[version(name)] is not None)
        scores = [_score(row, model, versions, entries) for model in scored]
        segments = {name: row[segment(name)] for name in names(rows, SEGMENT)}
        segments |= {"Arm of the ramp": row[ARM]} if row.get(ARM) else {}
        facts = row["time"], row["amount"], row["currency"], row["outcome"] == DECLINED
        channel, reported_at = (label.channel, label.reported_at) if label else (None, None)
        age = None if row["age"] == NO_AGE else row["age"]
        its_events = [event for event, about in events if (row["id"], row["time"]) in about]
        grounds = Grounds(channel, reported_at, row["disputed"], row["conclusive"], age, its_events)
        outcome = row["outcome"], row["decision"], decisions, row["propensity"]
        features = _features(connection, settings, row["id"], row["time"])
        yield Payment(*facts, segments, scores, row["state"], *outcome, features, grounds)


def _score(
    row: Mapping[str, Any], model: Model, versions: Mapping[int, Version], entries: Mapping[int, Version]
) -> Score:
    number, acted, fired = row[version(model.name)], row[action(model.name)], row[rule(model.name)]
    champion = number == row["decided_by"]
    on_record = champion and model.on_record
    policy = entries[row["policy"]].policy if on_record else model.past_policies.get(number, model.policy)
    flagged, word = (None, None) if acted is None else (acted > Action.APPROVE, Action(acted).word)
    when = policy.rules[fired - 1].when if fired and policy.rules else None
    scored = model.name, versions[number].version, row[score(model.name)]
    return Score(*scored, policy.threshold, flagged, word, fired, when, champion, policy.higher_is_riskier)


def _decisions(connection: Connection, id: str, rows: pl.DataFrame) -> list[list[tuple[datetime, str | None]]]:
    """Give each row its events. One belongs to the latest payment before it that does not have another card."""
    payments, by_row = rows["time", "card"].rows(), [list[tuple[datetime, str | None]]() for _ in range(rows.height)]
    query = select(*payment_events.c["time", "card", "decision"]).filter_by(id=id).order_by("time").limit(MOST_EVENTS)
    for time, card, word in connection.execute(query):
        owners = [n for n, (paid, its) in enumerate(payments) if paid <= time and (card == its or None in (card, its))]
        if owners:
            by_row[owners[-1]].append((time, word))
    return by_row


def _features(connection: Connection, settings: Settings, id: str, time: datetime) -> dict[str, str | None]:
    for _, batch in read_features(connection, time.astimezone(UTC).date()):
        for row in batch.filter(id=id, time=time).to_dicts():
            values = {name: row[FEATURE + name] for name in names(batch, FEATURE) if name != settings.transactions.card}
            unreadable = {name: "(unreadable)" for name in values if row.get(UNREADABLE + name)}
            return {name: None if value is None else mask(str(value)) for name, value in values.items()} | unreadable
    return {}
