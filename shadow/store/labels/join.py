"""Joins label events to their transactions, whichever came first."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta

import polars as pl
from sqlalchemy import Connection, Engine, delete, func, insert, select, text

from shadow.config import Settings
from shadow.domain.columns import LABEL, ROW
from shadow.store.database import snapshot
from shadow.store.db.frames import read_frame
from shadow.store.db.locks import locked
from shadow.store.labels.coverage import read_maturity
from shadow.store.labels.kinds import apply_meanings
from shadow.store.labels.search import forget_deleted, search
from shadow.store.labels.shared_ids import COUNT_AMBIGUOUS, settle_shared_ids
from shadow.store.models.policies import publish
from shadow.store.models.roles import with_roles
from shadow.store.tables.labels import (
    joined_days,
    label_aliases,
    label_counts,
    label_events,
    label_queue,
    matches,
    settled_period,
    waiting_labels,
)
from shadow.store.tables.traffic import traffic_hours, transactions
from shadow.store.transactions.reconcile import reconcile
from shadow.store.transactions.rows import day_bounds, day_start, read_rows

# Up to this many labelled transactions, looking everywhere costs too little to put off.
ALWAYS_THOROUGH = 1000

CHANGED_DAYS = f"""
    INSERT INTO {joined_days} AS j (utc_day, revision, swept)
    SELECT (hour AT TIME ZONE 'UTC')::date, sum(revision), false FROM {traffic_hours} GROUP BY 1
    EXCEPT SELECT utc_day, revision, false FROM {joined_days}
    ON CONFLICT (utc_day) DO UPDATE SET revision = excluded.revision, swept = false
    RETURNING utc_day
"""
EMPTIED_DAYS = f"""
    DELETE FROM {joined_days} WHERE utc_day NOT IN (SELECT (hour AT TIME ZONE 'UTC')::date FROM {traffic_hours})
    RETURNING utc_day
"""
QUEUE_TO_WAITING = f"""
    WITH looked_for AS (DELETE FROM {label_queue} RETURNING transaction_id)
    INSERT INTO {waiting_labels}
    SELECT transaction_id FROM looked_for WHERE NOT EXISTS (SELECT FROM {matches} WHERE id = transaction_id)
    ON CONFLICT DO NOTHING
"""
STOP_WAITING = f"DELETE FROM {waiting_labels} WHERE transaction_id IN (SELECT id FROM found)"
MOVE = f"""
    WITH moves AS ({{moves}}),
    done AS (DELETE FROM {waiting_labels} WHERE transaction_id IN (SELECT old FROM moves))
    UPDATE {label_events} SET transaction_id = new FROM moves WHERE transaction_id = old
"""
TO_THE_ALIAS_FOUND = f"""
    SELECT transaction_id AS old, min(alias) AS new FROM {waiting_labels} JOIN {label_aliases} USING (transaction_id)
    WHERE EXISTS (SELECT FROM {matches} WHERE id = alias) GROUP BY 1
"""
# An event that names no payment is logged under its dispute's id, until another event of that dispute does.
TO_THE_DISPUTES_PAYMENT = f"""
    SELECT w.transaction_id AS old, min(e.transaction_id) AS new
    FROM {waiting_labels} w JOIN {label_events} e ON e.dispute_id = w.transaction_id
    WHERE EXISTS (SELECT FROM {matches} WHERE id = e.transaction_id)
      AND EXISTS (SELECT FROM {label_events} WHERE transaction_id = w.transaction_id AND dispute_id = transaction_id)
    GROUP BY 1
"""


@dataclass(frozen=True)
class LabelCounts:
    """Counts of transaction ids that have label events."""

    matched: int
    waiting: int
    on_several_days: int
    ambiguous: int
    """Several payments of one day have the id, and the label does not tell which of them may be a fraud."""


def join_labels(engine: Engine, settings: Settings, thorough: bool = False) -> None:
    """Look for new events' transactions, and for the transactions of earlier events on the days that changed.

    It works on one snapshot, so whatever the consumer commits meanwhile is left whole for the next run.
    `thorough` also finds every other day on which a labelled id stands, which changes no label.
    """
    reconcile(engine, settings)
    with engine.begin() as connection:
        publish(connection, with_roles(connection, settings))
    with locked(engine, "join"), snapshot(engine) as connection:
        connection.execute(text("SET LOCAL jit = off; SET LOCAL work_mem = '64MB'"))
        apply_meanings(connection, settings.labels)
        changed = connection.scalars(text(CHANGED_DAYS)).all()
        forget_deleted(connection, [*changed, *connection.scalars(text(EMPTIED_DAYS))])
        queued = connection.scalars(select(func.count()).select_from(label_queue)).one()
        if thorough or changed or queued:
            few = connection.scalars(select(label_counts.c.matched)).one() + queued < ALWAYS_THOROUGH
            search(connection, changed, thorough or few)
            connection.execute(text(STOP_WAITING))
            connection.execute(text(QUEUE_TO_WAITING))
            for moves in (TO_THE_ALIAS_FOUND, TO_THE_DISPUTES_PAYMENT):
                connection.execute(text(MOVE.format(moves=moves)))
            settle_shared_ids(connection)
        _publish_settled_period(connection, settings)


def count_labels(connection: Connection) -> LabelCounts:
    waiting = f"SELECT count(*) FROM {waiting_labels}"
    query = f"SELECT matched, ({waiting}), on_several_days, ({COUNT_AMBIGUOUS}) FROM {label_counts}"
    return LabelCounts(*connection.execute(text(query)).one())


def read_labelled(connection: Connection, first: date, last: date, as_of: date | None, timezone: str) -> pl.DataFrame:
    """Give the days' labelled transactions, going by the events reported up to the end of `as_of`.

    `fraud` is null where a dispute is not understood and no report of fraud stands. Such a payment never ages.
    """
    known = day_start(as_of + timedelta(1), timezone) if as_of else "infinity"
    source = (
        f"shadow.labels_at(%(known)s, %(since)s, %(until)s) l "
        f"JOIN {matches} t ON t.id = l.id AND t.utc_day = l.utc_day ORDER BY t.time, t.id"
    )
    extra = {"fraud": LABEL["fraud"], "channel": LABEL["channel"], "reported_at": ROW["time"]}
    rows = read_rows(connection, source, {"known": known, **day_bounds(first, last, timezone)}, timezone, extra)
    reported_on = pl.col("reported_at").dt.convert_time_zone(timezone).dt.date()
    return rows.with_columns(reported_on=reported_on).drop("reported_at")


def _publish_settled_period(connection: Connection, settings: Settings) -> None:
    """Tell the `labels` view which silent payments are legitimate."""
    maturity, _ = read_maturity(connection, settings)
    connection.execute(delete(settled_period))
    for value, part in {"": maturity, **maturity.parts}.items():
        bounds = {}
        if part.through is not None:
            first = part.covered_from or datetime.fromtimestamp(0, UTC).date()
            bounds = day_bounds(first, part.through - timedelta(part.days), settings.timezone)
        connection.execute(insert(settled_period).values(field=maturity.field, value=value, **bounds))


def waiting_ids(connection: Connection, most: int | None = None) -> pl.Series:
    query = f"SELECT transaction_id FROM {waiting_labels} LIMIT %(most)s"
    return read_frame(connection, query, {"id": pl.String}, {"most": most}).to_series()


def some_transaction_id(connection: Connection) -> str | None:
    newest = select(func.max(joined_days.c.utc_day)).scalar_subquery()
    found: str | None = connection.scalar(select(transactions.c.id).where(transactions.c.utc_day == newest).limit(1))
    return found
