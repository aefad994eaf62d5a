"""Merges events into payments of other days.

No index spans the days, and asking each day's about each batch would slow the stream down. So an event is first stored
as a payment of its own day, and is merged here, before that day is digested or joined.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import polars as pl
from sqlalchemy import Connection, Engine, bindparam, func, select, text, update

from shadow.config import Settings
from shadow.domain.events import EventRule, conflict_sentence
from shadow.domain.figure import counted
from shadow.store.db.locks import locked, share
from shadow.store.tables.traffic import payment_events, traffic_hours, transactions
from shadow.store.transactions.events import CONFLICT, KEY, merge_stored
from shadow.store.transactions.features import apply_repairs
from shadow.store.transactions.traffic import count_changes

IDS_AT_ONCE = 25_000
# Looking an id up in one day's index costs about as much as reading this many rows.
ROWS_PER_LOOKUP = 4

SHARED_IDS = f"""
    WITH fresh AS MATERIALIZED (
        SELECT split_part(id, '{CONFLICT}', 1) AS id, utc_day FROM {transactions}
        WHERE utc_day = ANY(:days) AND date_bin('1 hour', time, timestamptz 'epoch') = ANY(:hours)
    ), others AS MATERIALIZED (
        SELECT id, utc_day FROM {transactions} t WHERE utc_day BETWEEN :first AND :last AND {{narrowed}} AND EXISTS (
            SELECT FROM fresh WHERE id = t.id AND abs(utc_day - t.utc_day) BETWEEN 1 AND :reach
        )
    ), logged AS (
        SELECT id FROM {payment_events} WHERE time >= :since AND time < :until AND {{narrowed}}
    )
    SELECT id, array_agg(utc_day) FROM (
        TABLE others UNION SELECT * FROM fresh WHERE id IN (SELECT id FROM others UNION ALL TABLE logged)
    ) shared GROUP BY id ORDER BY min(utc_day)
"""
# Far less work than the above where most rows are fresh, as after a first load.
ALL_IDS_DIFFER = f"""
    SELECT count(DISTINCT hashtextextended(split_part(id, '{CONFLICT}', 1), 0)) = count(*) FROM {transactions}
    WHERE utc_day BETWEEN :first AND :last
"""


@dataclass(frozen=True)
class Reconciled:
    merged: int = 0
    """Rows that turned out to be events of another day's payment."""
    conflicts: int = 0
    features_filled: int = 0

    def sentences(self) -> Iterator[str]:
        if self.merged:
            yield f"Merged {counted(self.merged, 'stored row')} into a payment of an earlier day."
        if self.conflicts > 0:
            yield conflict_sentence(self.conflicts, " across days")
        if self.features_filled:
            yield f"Features were filled in for {counted(self.features_filled, 'payment')}."


def reconcile(engine: Engine, settings: Settings) -> Reconciled:
    """Merge what has been stored since the last time. If it is interrupted, the next call does the rest."""
    rule, hours, merged, conflicts = EventRule.of(settings), traffic_hours.c, 0, 0
    with locked(engine, "reconcile"):
        with engine.begin() as reading:
            # Read first: rows that come meanwhile raise the counts, and are looked at again.
            fresh = dict(reading.execute(select(hours.hour, hours.unreconciled).where(hours.unreconciled > 0)).all())
            for keys in _shared_ids(reading, list(fresh), rule.days) if fresh else ():
                with engine.begin() as connection:
                    share(connection, "traffic")
                    result = merge_stored(connection, keys, rule)
                    count_changes(connection, result.changes)
                merged, conflicts = merged - result.total("transactions"), conflicts + result.total("conflicts")
        if fresh:
            left = func.greatest(hours.unreconciled - bindparam("seen"), 0)
            done = update(traffic_hours).where(hours.hour == bindparam("start")).values(unreconciled=left)
            with engine.begin() as connection:
                connection.execute(done, [{"start": hour, "seen": fresh[hour]} for hour in sorted(fresh)])
        with engine.begin() as connection:
            return Reconciled(merged, conflicts, apply_repairs(connection))


def _shared_ids(connection: Connection, hours: Sequence[datetime], reach: int) -> Iterator[pl.DataFrame]:
    """Give in pages the `KEY` of the ids that stand in these hours and also on other days, or in the log."""
    days = sorted({hour.astimezone(UTC).date() for hour in hours})
    first, last = days[0] - timedelta(reach), days[-1] + timedelta(reach)
    since, until = (datetime(day.year, day.month, day.day, tzinfo=UTC) for day in (first, last + timedelta(1)))
    sizes = f"""
        SELECT coalesce(sum(transactions) FILTER (WHERE hour = ANY(:hours)), 0), coalesce(sum(transactions), 0),
               count(DISTINCT (hour AT TIME ZONE 'UTC')::date),
               EXISTS (SELECT FROM {payment_events} WHERE time >= :since AND time < :until)
        FROM {traffic_hours} WHERE hour >= :since AND hour < :until
    """
    parameters: dict[str, object] = {"hours": list(hours), "since": since, "until": until}
    fresh_rows, all_rows, days_with_rows, has_log = connection.execute(text(sizes), parameters).one()
    if not (has_log or (reach and days_with_rows > 1)):
        return
    # New partitions have no statistics, so the plan is chosen here.
    connection.execute(text("SET LOCAL jit = off; SET LOCAL work_mem = '64MB'; SET LOCAL cursor_tuple_fraction = 1"))
    connection.execute(text("SET LOCAL enable_nestloop = off; SET LOCAL enable_mergejoin = off"))
    is_few = fresh_rows * days_with_rows * ROWS_PER_LOOKUP < all_rows
    narrowed = "id = ANY(ARRAY(SELECT id FROM fresh))" if is_few else "true"
    parameters |= {"days": days, "first": first, "last": last, "reach": reach}
    if not has_log and 2 * fresh_rows > all_rows and connection.scalar(text(ALL_IDS_DIFFER), parameters):
        return
    query = text(SHARED_IDS.format(narrowed=narrowed)).execution_options(stream_results=True)
    for page in connection.execute(query, parameters).partitions(IDS_AT_ONCE):
        yield pl.DataFrame([(id, day) for id, its_days in page for day in its_days], KEY, orient="row")
