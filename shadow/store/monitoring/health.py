"""What the alerts and the Health page read about the feeds, the models and the jobs."""

from dataclasses import dataclass
from datetime import UTC, date, datetime

import polars as pl
from sqlalchemy import Connection, delete, func, select, text

from shadow.domain.columns import ROW
from shadow.store.db.frames import read_frame
from shadow.store.tables.labels import label_events, label_loads, waiting_labels
from shadow.store.tables.operations import latencies
from shadow.store.tables.service import job_runs, rejects
from shadow.store.tables.traffic import failures, model_versions, traffic_hours, transactions
from shadow.store.transactions.rows import read_rows


@dataclass(frozen=True)
class RecentRejects:
    stream: str
    count: int
    from_kafka: bool
    source: str
    cause: str
    """The most common one."""


def read_hours(connection: Connection, since: datetime | None = None) -> pl.DataFrame:
    """Give the hours with traffic, in order, and when each was last added to."""
    times = dict.fromkeys(("hour", "first_time", "last_time", "stored_at"), ROW["time"])
    query = f"SELECT {', '.join(times)}, transactions FROM {traffic_hours} WHERE hour >= %(since)s ORDER BY hour"
    return read_frame(connection, query, times | {"transactions": pl.Int64}, {"since": since or "-infinity"})


def recent_rejects(connection: Connection, since: datetime) -> list[RecentRejects]:
    query = f"""
        SELECT stream, count(*), bool_or(partition IS NOT NULL),
               mode() WITHIN GROUP (ORDER BY source), mode() WITHIN GROUP (ORDER BY cause)
        FROM {rejects} WHERE rejected_at >= :since GROUP BY 1 ORDER BY 1 DESC
    """
    return [RecentRejects(*row) for row in connection.execute(text(query), {"since": since})]


def labels_loaded(connection: Connection, since: datetime) -> int:
    return connection.scalars(select(func.count()).where(label_events.c.loaded_at >= since)).one()


def read_load_times(connection: Connection, source: str) -> list[datetime]:
    return list(connection.scalars(select(label_loads.c.loaded_at).filter_by(source=source).order_by("loaded_at")))


def count_reports(connection: Connection, source: str, since: datetime, until: datetime) -> int:
    within = label_events.c.reported_at.between(since, until) & (label_events.c.source == source)
    return connection.scalars(select(func.count()).where(within)).one()


def read_matching(
    connection: Connection, since: datetime, until: datetime, installed: datetime, timezone: str
) -> pl.DataFrame:
    """Count `labels` and the `unmatched` ones by `day` of report, but for payments known to predate the install.

    `dated` counts those that say when their payment was.
    """
    query = f"""
        SELECT (reported_at AT TIME ZONE %(zone)s)::date, count(DISTINCT transaction_id),
               count(DISTINCT w.transaction_id), count(DISTINCT transaction_id) FILTER (WHERE paid_at IS NOT NULL)
        FROM {label_events} e LEFT JOIN {waiting_labels} w USING (transaction_id)
        WHERE reported_at >= %(since)s AND reported_at < %(until)s AND source <> 'history'
          AND (paid_at IS NULL OR paid_at >= %(installed)s)
        GROUP BY 1
    """
    schema = {"day": pl.Date} | dict.fromkeys(("labels", "unmatched", "dated"), pl.Int64)
    return read_frame(
        connection, query, schema, {"since": since, "until": until, "installed": installed, "zone": timezone}
    )


def read_daily_latencies(connection: Connection, last: date, timezone: str) -> pl.DataFrame:
    query = f"""
        SELECT model, (hour AT TIME ZONE %(zone)s)::date, logged, bucket, sum(calls)
        FROM {latencies} JOIN {model_versions} ON id = version_id GROUP BY 1, 2, 3, 4
    """
    schema = {"model": pl.String, "day": pl.Date, "logged": pl.Boolean, "bucket": pl.Int16, "calls": pl.Int64}
    return read_frame(connection, query, schema, {"zone": timezone}).filter(pl.col("day") <= last)


def last_failure(connection: Connection, model: str) -> str | None:
    query = select(failures.c.reason).join(model_versions, model_versions.c.id == failures.c.version_id)
    latest = query.where(model_versions.c.model == model).order_by(failures.c.hour.desc(), -failures.c.transactions)
    return next(map(str, connection.scalars(latest.limit(1))), None)


def latest_payments(connection: Connection, most: int, timezone: str) -> pl.DataFrame:
    """Give the newest stored rows, the newest first. It reads only the days that hold them."""
    hours = select(*traffic_hours.c["hour", "transactions"]).order_by(traffic_hours.c.hour.desc()).limit(most)
    since, count = datetime.now(UTC), 0
    for hour, transactions_in_hour in connection.execute(hours):
        if count < most:
            since, count = hour.astimezone(UTC), count + transactions_in_hour
    source = f"{transactions} t WHERE utc_day >= %(day)s AND time >= %(since)s ORDER BY time DESC LIMIT {most}"
    return read_rows(connection, source, {"day": since.date(), "since": since}, timezone)


def forget_successes(connection: Connection, job: str, before: datetime) -> None:
    connection.execute(delete(job_runs).filter_by(job=job, outcome="succeeded").where(job_runs.c.started_at < before))
