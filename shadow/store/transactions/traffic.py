"""Which days have traffic, and how far each has changed. Never reads the transactions."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta

import polars as pl
from sqlalchemy import Connection, delete, select, text

from shadow.domain.columns import ROW
from shadow.store.db.frames import driver, records
from shadow.store.tables.traffic import traffic_hours

COUNTS = ("transactions", "conflicts", "unreconciled")
# A revision is at least the clock's milliseconds, so an hour that is deleted and loaded again never repeats one.
COUNT = f"""
    INSERT INTO {traffic_hours} AS h (hour, transactions, conflicts, unreconciled, revision, first_time, last_time)
    SELECT hour, transactions, conflicts, unreconciled, extract(epoch FROM clock_timestamp()) * 1000,
           first_time, last_time
    FROM {records(traffic_hours)} ORDER BY hour
    ON CONFLICT (hour) DO UPDATE SET
        transactions = h.transactions + excluded.transactions, conflicts = h.conflicts + excluded.conflicts,
        unreconciled = h.unreconciled + excluded.unreconciled, revision = greatest(h.revision + 1, excluded.revision),
        first_time = least(h.first_time, excluded.first_time), last_time = greatest(h.last_time, excluded.last_time),
        stored_at = CASE WHEN excluded.transactions > 0 THEN now() ELSE h.stored_at END
    RETURNING hour, transactions
"""


@dataclass(frozen=True)
class TrafficDay:
    revision: int
    transactions: int
    """Approximate where midnight falls inside an hour."""
    last_time: datetime


def count_changes(connection: Connection, changes: pl.DataFrame) -> None:
    """Mark the digests and joins of each row's `time` as stale, and add whichever `COUNTS` the rows have."""
    time = pl.col("time")
    sums = {name: pl.col(name).sum() if name in changes.columns else pl.lit(0) for name in COUNTS}
    hours = changes.group_by(hour=time.dt.truncate("1h")).agg(**sums, first_time=time.min(), last_time=time.max())
    counted = connection.execute(text(COUNT), {"records": hours.write_json()})
    if emptied := [hour for hour, transactions in counted if transactions <= 0]:
        connection.execute(delete(traffic_hours).where(traffic_hours.c.hour.in_(emptied)))


def count_conflicts(connection: Connection) -> dict[datetime, int]:
    """Count by the hour the payments that have an earlier payment's id."""
    hours = traffic_hours.c
    return dict(connection.execute(select(hours.hour, hours.conflicts).where(hours.conflicts > 0)).all())


def traffic_days(connection: Connection, timezone: str) -> dict[date, TrafficDay]:
    """Give the days with traffic, in order."""
    # As arrays, since a command calls this several times, and a year has nearly 9,000 rows.
    counts, ends = ("revision", "transactions"), ("first_time", "last_time")
    times = [f"(extract(epoch FROM {end}) * 1e6)::bigint" for end in ends]
    arrays = ", ".join(f"coalesce(array_agg({each}), '{{}}')" for each in (*counts, *times))
    [columns] = driver(connection).execute(f"SELECT {arrays} FROM {traffic_hours}", binary=True)
    hours = pl.DataFrame(list(columns), dict.fromkeys((*counts, *ends), pl.Int64), orient="col")
    first, last = (pl.col(end).cast(ROW["time"]).dt.convert_time_zone(timezone) for end in ends)
    # Where the time zone is off the hour, an hour that holds midnight counts for both days.
    before_midnight = hours.filter(first.dt.date() != last.dt.date()).with_columns(last_time="first_time")
    days = pl.concat([hours, before_midnight]).group_by(day=last.dt.date())
    sums = days.agg(pl.col(counts).sum(), last.max()).sort("day")
    return {day: TrafficDay(*values) for day, *values in sums.iter_rows()}


def last_whole_day(days: dict[date, TrafficDay], today: date) -> date | None:
    """Find the last day that is over and whose traffic does not break off early. None if there is none."""
    past = [day for day in days if day < today]
    if len(past) < 2 or today in days:
        return past[-1] if past else None
    last, before = days[past[-1]], days[past[-2]]
    earlier = before.last_time + (past[-1] - past[-2]) - last.last_time
    usual_pause = timedelta(1) / before.transactions
    breaks_off = earlier > max(timedelta(minutes=15), 10 * usual_pause)
    return past[-2] if breaks_off else past[-1]
