"""Deletes a range of days, so that it can be loaded again."""

from datetime import date, timedelta

import polars as pl
from sqlalchemy import Connection, Engine, delete

from shadow.config import Settings
from shadow.domain.columns import ROW
from shadow.domain.events import EventRule
from shadow.errors import InputError
from shadow.store.db.frames import read_frame
from shadow.store.db.locks import lock
from shadow.store.labels.join import join_labels
from shadow.store.tables.drift import drift_days, drift_samples
from shadow.store.tables.labels import label_events
from shadow.store.tables.operations import batch_times, latencies
from shadow.store.tables.service import metrics
from shadow.store.tables.traffic import payment_events, rule_hits, rule_periods, transactions, version_hours
from shadow.store.transactions.digests import refresh_digests
from shadow.store.transactions.events import KEY, merge_stored
from shadow.store.transactions.features import delete_features
from shadow.store.transactions.reconcile import IDS_AT_ONCE, reconcile
from shadow.store.transactions.rows import day_bounds
from shadow.store.transactions.traffic import count_changes
from shadow.store.transactions.watermark import read_watermark

CHOSEN = """
    utc_day BETWEEN CAST(%(since)s AT TIME ZONE 'UTC' AS date) AND CAST(%(until)s AT TIME ZONE 'UTC' AS date)
    AND time >= %(since)s AND time < %(until)s
"""
DELETE_ROWS = f"""
    WITH deleted AS (DELETE FROM {transactions} WHERE {CHOSEN} RETURNING time, conflict)
    SELECT min(time), -count(*), -count(*) FILTER (WHERE conflict) FROM deleted GROUP BY date_trunc('hour', time, 'UTC')
"""
DELETE_EVENTS = f"""
    DELETE FROM {payment_events} WHERE time >= %(since)s AND time < %(until)s
    RETURNING id, (time AT TIME ZONE 'UTC')::date
"""


def count_deletable(connection: Connection, timezone: str, first: date, last: date) -> int:
    """Count the days' transactions. Raises InputError if the days could not be loaded again."""
    closed = read_watermark(connection, timezone).closed_before
    if closed and first < closed:
        raise InputError(f"Retention has closed the days before {closed}. Give a later --from.")
    query = f"SELECT count(*) FROM {transactions} WHERE {CHOSEN}"
    count: int = connection.exec_driver_sql(query, day_bounds(first, last, timezone)).scalar_one()
    return count


def delete_days(engine: Engine, settings: Settings, first: date, last: date) -> int:
    """Delete all that the days' messages brought, and return how many transactions that was.

    Chargebacks and reviews stay, and wait for their payments. So do the payments' events of later days.
    """
    bounds = day_bounds(first, last, settings.timezone)
    since, until = bounds.values()
    reconcile(engine, settings)
    with engine.begin() as connection:
        for name in ("reconcile", "traffic", "events"):
            lock(connection, name)
        count = count_deletable(connection, settings.timezone, first, last)
        delete_features(connection, since, until)
        counts = {"time": ROW["time"], "transactions": pl.Int64, "conflicts": pl.Int64}
        count_changes(connection, read_frame(connection, DELETE_ROWS, counts, bounds))
        # Payments of earlier days go back to the word that they had without these events.
        for keys in read_frame(connection, DELETE_EVENTS, KEY, bounds).iter_slices(IDS_AT_ONCE):
            count_changes(connection, merge_stored(connection, keys, EventRule.of(settings)).changes)
        history = delete(label_events).filter_by(kind="history")
        connection.execute(history.where(label_events.c.reported_at.between(since, until - timedelta.resolution)))
        hours = (table.c.hour for table in (latencies, batch_times, version_hours))
        for start in (*hours, rule_periods.c.start, rule_hits.c.start):
            connection.execute(delete(start.table).where(start >= since, start < until))
        for table in (drift_samples, drift_days, metrics):
            connection.execute(delete(table).where(table.c.day.between(first, last)))
    join_labels(engine, settings)
    refresh_digests(engine, settings)
    return count
