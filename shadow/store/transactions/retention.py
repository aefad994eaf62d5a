"""Deletes what has outlived its retention. Digests, labelled transactions and issued reports always stay."""

from datetime import UTC, date, datetime, timedelta

from sqlalchemy import Connection, Engine, Text, cast, delete, exists, func, select, text, update
from sqlalchemy.dialects.postgresql import insert

from shadow.config import Settings
from shadow.store.db.locks import lock
from shadow.store.labels.coverage import read_common_maturity
from shadow.store.labels.join import join_labels
from shadow.store.tables.labels import matches
from shadow.store.tables.operations import seal
from shadow.store.tables.service import rejects
from shadow.store.tables.traffic import conflict_ids, features, payment_events, rule_hits, traffic_hours
from shadow.store.transactions.digests import refresh_digests
from shadow.store.transactions.partitions import partition_days, partition_name
from shadow.store.transactions.rows import day_start
from shadow.store.transactions.watermark import read_watermark

UTC_DAY = func.date(func.timezone(cast("UTC", Text), traffic_hours.c.hour)).label("utc_day")
# Age counts from the later of payment and load, so history that was just loaded is not deleted at once.
TOUCHED = func.greatest(traffic_hours.c.last_time, traffic_hours.c.stored_at)


def prune_rejects(connection: Connection, before: datetime) -> int:
    return connection.execute(delete(rejects).where(rejects.c.rejected_at < before)).rowcount


def prune_features(connection: Connection, before: datetime) -> int:
    """Return how many transactions lost their features."""
    old = select(UTC_DAY).group_by("utc_day").having(func.max(TOUCHED) < before)
    removal = delete(features).where(features.c.utc_day.in_(old)).returning(features.c.transactions)
    return sum(connection.scalars(removal))


def prune_transactions(engine: Engine, settings: Settings, before: datetime) -> int:
    """Drop the rows of the oldest days, as far as they are all old enough and past maturity. Return the days."""
    with engine.begin() as connection:
        lock(connection, "traffic")
        watermark = _close(connection, settings, before)
    if watermark is None:
        return 0
    join_labels(engine, settings)
    refresh_digests(engine, settings, watermark - timedelta(1))
    with engine.begin() as connection:
        connection.execute(update(seal).values(pruned_before=watermark))
        start = day_start(watermark, settings.timezone)
        connection.execute(delete(payment_events).where(payment_events.c.time < start))
        connection.execute(delete(conflict_ids).where(conflict_ids.c.utc_day < start.date()))
        unlabelled = ~exists().where(matches.c.id == rule_hits.c.id)
        connection.execute(delete(rule_hits).where(rule_hits.c.start < start, unlabelled))
        days = [day for day in partition_days(connection) if day < start.date()]
    for day in days:
        with engine.begin() as connection:
            # The consumer queues behind this, so it gives way to a long reader and waits for the next run.
            connection.execute(text("SET LOCAL lock_timeout = '5s'"))
            connection.execute(text(f"DROP TABLE {partition_name(day)}"))
            connection.execute(delete(features).filter_by(utc_day=day))
    return len(days)


def _close(connection: Connection, settings: Settings, before: datetime) -> date | None:
    """Move the watermark past the days that are both old and mature, and return it."""
    closed = read_watermark(connection, settings.timezone).closed_before
    maturity = read_common_maturity(connection, settings)
    if maturity.through is None:
        return closed
    first_young = connection.scalar(select(func.min(traffic_hours.c.first_time)).where(before <= TOUCHED))
    watermark = min(
        maturity.through - timedelta(maturity.days - 1),
        min(before, first_young or before).astimezone(settings.zone).date(),
    )
    first = connection.scalar(select(func.min(traffic_hours.c.first_time))) or datetime.now(UTC)
    if watermark <= (closed or first.astimezone(settings.zone).date()):
        return closed
    row = insert(seal).values(timezone=settings.timezone, closed_before=watermark)
    connection.execute(row.on_conflict_do_update(seal.primary_key, set_={"closed_before": watermark}))
    return watermark
