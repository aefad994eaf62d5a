"""Works out from the recorded loads how far the labels are complete."""

from dataclasses import replace
from datetime import date, datetime, timedelta
from itertools import groupby
from typing import Any

import polars as pl
from sqlalchemy import Connection, Row, func, select

from shadow.analysis.labels.coverage import CoveredPeriod, combine, combine_by_part, common_period, first_covered_day
from shadow.config import Settings
from shadow.domain.columns import ROW
from shadow.domain.label import Maturity
from shadow.store.db.frames import read_frame
from shadow.store.labels.kinds import ask_about, unknown_reasons
from shadow.store.tables.labels import label_events, label_kinds, label_loads, matches, waiting_labels
from shadow.store.tables.traffic import traffic_hours

# Only the first months of a source say anything about how it began.
FIRST_DELAYS = f"""
    SELECT m.time, min(e.reported_at) FROM {label_events} e JOIN {matches} m ON m.id = e.transaction_id
    JOIN {label_kinds} k USING (kind)
    WHERE e.source = %(source)s AND k.fraud AND k.channel = 'chargeback' AND m.time < %(before)s GROUP BY m.id, m.time
"""
FIRST_MONTHS = timedelta(120)
UNMATCHED = f"""
    SELECT min(e.paid_at), min(e.reported_at),
        coalesce(min(e.paid_at) < (SELECT coalesce(min(first_time), 'infinity') FROM {traffic_hours}), false)
    FROM {waiting_labels} JOIN {label_events} e USING (transaction_id) JOIN {label_kinds} k USING (kind)
    WHERE k.fraud GROUP BY transaction_id
"""


def read_periods(connection: Connection, settings: Settings) -> dict[str, CoveredPeriod]:
    """Give the period of reports for which each chargeback source is complete."""

    def day(time: datetime | None, shift: int = 0) -> date | None:
        return time.astimezone(settings.zone).date() + timedelta(shift) if time else None

    def period(load: Row[Any]) -> CoveredPeriod:
        start, end = load.complete_from, load.complete_through
        return CoveredPeriod(
            start or day(load.first_reported), end or day(load.last_reported, -1), bool(start), bool(end)
        )

    dates = label_loads.c["first_reported", "complete_from", "complete_through"]
    dated = select(label_loads).where(func.num_nonnulls(*dates) > 0)
    loads = connection.execute(dated.order_by(label_loads.c.source))
    return {
        source: common_period([(load.processor, period(load)) for load in group], settings.labels.ended_sources)
        for source, group in groupby(loads, lambda load: load.source)
    }


def read_maturity(connection: Connection, settings: Settings, as_of: date | None = None) -> tuple[Maturity, list[str]]:
    """Give the maturity, with sentences on whatever holds it back or makes silence doubtful."""
    ends = connection.execute(select(func.min(traffic_hours.c.first_time), func.max(traffic_hours.c.last_time)))
    traffic = [time.astimezone(settings.zone).date() for time in ends.one() if time]
    periods, zone = read_periods(connection, settings), settings.timezone
    covered = {
        source: first_covered_day(period, traffic[0], traffic[1], _delays(connection, zone, source, period.start))
        for source, period in periods.items()
        if traffic and period.start
    }
    maturity, notes = combine_by_part(periods, covered, settings.labels)
    if unknown := unknown_reasons(connection, settings.labels):
        notes.append(ask_about(unknown))
    return _as_of(maturity, as_of or date.max), notes


def read_common_maturity(connection: Connection, settings: Settings) -> Maturity:
    """Give how far all running sources reach, whatever part of the traffic each covers."""
    labels = settings.labels
    return combine(read_periods(connection, settings), {}, labels.ended_sources, labels.maturity_days)[0]


def read_unmatched_frauds(connection: Connection, timezone: str) -> tuple[pl.DataFrame, pl.Series]:
    """Give the frauds that match no stored payment: `Evidence.earlier_frauds`, and the others' days of report.

    Of the earlier ones, payments from before the export began are left out, as they show only their slow reports.
    """
    times = read_frame(connection, UNMATCHED, {"day": ROW["time"], "reported_on": ROW["time"], "earlier": pl.Boolean})
    days = times.with_columns(pl.col("day", "reported_on").dt.convert_time_zone(timezone).dt.date())
    earlier = days.filter("earlier").drop("earlier").sort("day", "reported_on")
    return earlier.filter(pl.col("day") >= pl.col("reported_on").min()), days.filter(~pl.col("earlier"))["reported_on"]


def _as_of(maturity: Maturity, day: date) -> Maturity:
    parts = {value: _as_of(part, day) for value, part in maturity.parts.items()}
    return replace(maturity, through=maturity.through and min(maturity.through, day), parts=parts)


def _delays(connection: Connection, timezone: str, source: str, start: date) -> pl.DataFrame:
    schema = {"paid": ROW["time"], "reported": ROW["time"]}
    times = read_frame(connection, FIRST_DELAYS, schema, {"source": source, "before": start + FIRST_MONTHS})
    days = times.select(pl.all().dt.convert_time_zone(timezone).dt.date())
    return days.select("paid", delay=(pl.col("reported") - pl.col("paid")).dt.total_days().clip(0))
