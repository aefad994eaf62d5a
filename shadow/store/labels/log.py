"""The append-only log of label events, and the loads that brought them."""

from dataclasses import asdict, dataclass
from datetime import date, datetime

import polars as pl
from sqlalchemy import Connection, func, select, text
from sqlalchemy.dialects.postgresql import insert

from shadow.store.db.frames import records
from shadow.store.labels.kinds import CHARGEBACK
from shadow.store.tables.labels import label_aliases, label_events, label_loads, label_queue, label_reasons

EVENTS_AT_ONCE = 50_000
# The sources of the labels that payments bring with them, and of the answers to sampled reviews.
HISTORY, REVIEWS = "history", "reviews"
# Takes the place of an erased card's hash. It fits a payment without a card, and no load adds a card beside it.
ERASED_CARD = 0


@dataclass(frozen=True)
class Load:
    """One file, or all of one topic, and the reports that it is known to cover."""

    source: str
    name: str
    first_reported: datetime | None
    last_reported: datetime | None
    complete_from: date | None = None
    complete_through: date | None = None
    processor: str | None = None


def append_events(connection: Connection, source: str, events: pl.DataFrame) -> int:
    """Log events and return how many were new. Safe to repeat.

    The frame has `transaction_id`, `kind` and `reported_at`, and may have `dispute_id`, `reason`, `paid_at` and
    `cards`, a list of one hash. An event that is there already gains the last two.
    """
    gains_a_card = f"""coalesce(
        NOT excluded.cards <@ e.cards AND {ERASED_CARD} <> ALL(e.cards), e.cards IS NULL AND excluded.cards IS NOT NULL
    )"""
    statement = f"""
        WITH written AS (
            INSERT INTO {label_events} AS e
                (key, transaction_id, kind, reported_at, source, dispute_id, reason, paid_at, cards)
            SELECT encode(substr(sha256(convert_to(json_build_array(
                       transaction_id, kind, extract(epoch FROM reported_at), CAST(:source AS text), dispute_id, reason
                   )::text, 'UTF8')), 1, 16), 'hex')::uuid,
                   transaction_id, kind, reported_at, :source, dispute_id, reason, min(paid_at),
                   array_agg(cards[1]) FILTER (WHERE cards[1] IS NOT NULL)
            FROM {records(label_events)} GROUP BY transaction_id, kind, reported_at, dispute_id, reason ORDER BY 1
            ON CONFLICT (key) DO UPDATE SET paid_at = coalesce(e.paid_at, excluded.paid_at),
                cards = CASE WHEN {gains_a_card} THEN e.cards || excluded.cards ELSE e.cards END
            WHERE e.paid_at IS NULL AND excluded.paid_at IS NOT NULL OR {gains_a_card}
            RETURNING transaction_id, cards, xmax = 0 AS new
        ), queued AS (
            INSERT INTO {label_queue} (transaction_id) SELECT transaction_id FROM written WHERE new OR cards IS NOT NULL
        )
        SELECT count(*) FROM written WHERE new
    """
    kinds = events["kind"].unique().sort()
    if reasons := kinds.filter(kinds.str.starts_with(CHARGEBACK)).str.strip_prefix(CHARGEBACK).to_list():
        connection.execute(insert(label_reasons).on_conflict_do_nothing(), [{"reason": each} for each in reasons])
    return sum(
        connection.scalars(text(statement), {"source": source, "records": part.write_json()}).one()
        for part in events.iter_slices(EVENTS_AT_ONCE)
    )


def append_history(connection: Connection, payments: pl.DataFrame) -> None:
    """Log the labels of the payments that came with `fraud` on their own row."""
    if (frauds := payments.filter("fraud")).height:
        history = frauds.select(transaction_id="id", reported_at="time", kind=pl.lit("history"))
        append_events(connection, HISTORY, history)


def append_aliases(connection: Connection, aliases: pl.DataFrame) -> None:
    """Note that the payment with each `transaction_id` may be stored under its `alias`. Safe to repeat."""
    statement = f"""
        WITH new AS (
            INSERT INTO {label_aliases} SELECT * FROM {records(label_aliases)} ORDER BY 1, 2
            ON CONFLICT DO NOTHING RETURNING transaction_id
        )
        INSERT INTO {label_queue} (transaction_id) SELECT transaction_id FROM new
    """
    for part in aliases.iter_slices(EVENTS_AT_ONCE):
        connection.execute(text(statement), {"records": part.write_json()})


def load_names(connection: Connection, source: str) -> set[str]:
    return set(connection.scalars(select(label_loads.c.name).filter_by(source=source)))


def record_load(connection: Connection, load: Load) -> None:
    """Record or widen a load. Dates that are stated again replace those stated before."""
    row = insert(label_loads).values(asdict(load))
    old, new = label_loads.c, row.excluded
    merged = {
        "first_reported": func.least(old.first_reported, new.first_reported),
        "last_reported": func.greatest(old.last_reported, new.last_reported),
        "complete_from": func.coalesce(new.complete_from, old.complete_from),
        "complete_through": func.coalesce(new.complete_through, old.complete_through),
        "processor": new.processor,
        "loaded_at": func.now(),
    }
    connection.execute(row.on_conflict_do_update(label_loads.primary_key, set_=merged))
