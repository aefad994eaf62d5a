"""Reads the disputes as the card schemes count them: whatever their reason, won or lost, matched or not."""

from datetime import date, timedelta

import polars as pl
from sqlalchemy import Connection

from shadow.analysis.schemes.ratios import Disputes
from shadow.config import Settings
from shadow.domain.columns import ROW
from shadow.domain.ramp import ARM
from shadow.store.db.frames import read_frame
from shadow.store.labels.coverage import read_periods
from shadow.store.labels.kinds import CHARGEBACK
from shadow.store.labels.reasons import NO_REASON
from shadow.store.tables.labels import label_events, label_kinds, matches
from shadow.store.tables.traffic import layouts
from shadow.store.transactions.rows import day_start

EVENTS = f"""
    SELECT e.transaction_id, e.kind = 'warning', k.fraud, nullif(e.reason, '{NO_REASON}'), e.reported_at,
           m.time, m.card, m.segments[array_position(l.segments, CAST(%(field)s AS text))],
           m.segments[array_position(l.segments, '{ARM}')]
    FROM {label_events} e LEFT JOIN {label_kinds} k USING (kind)
    LEFT JOIN {matches} m ON m.id = e.transaction_id LEFT JOIN {layouts} l ON l.id = m.layout
    WHERE (e.kind IN ('fraud', 'warning') OR starts_with(e.kind, '{CHARGEBACK}')) AND e.reported_at < %(known)s
"""
COLUMNS = {"id": pl.String, "warning": pl.Boolean, "fraud": pl.Boolean, "reason": pl.String}
COLUMNS_OF_PAYMENT = {"time": ROW["time"], "card": pl.Int64, "value": pl.String, ARM: pl.String}


def read_disputes(connection: Connection, settings: Settings, as_of: date | None = None) -> Disputes:
    """Give those reported by the end of `as_of`. A payment counts as disputed once, however many rounds follow."""
    known = day_start(as_of + timedelta(1), settings.timezone) if as_of else "infinity"
    schema = COLUMNS | {"reported_at": ROW["time"]} | COLUMNS_OF_PAYMENT
    events = read_frame(connection, EVENTS, schema, {"field": settings.schemes.field, "known": known})
    time, reported_at, warning = pl.col("time"), pl.col("reported_at"), pl.col("warning")
    # Of several payments with one id, an event belongs to the last that was made before it, as a label does.
    meant = pl.coalesce(pl.when(time <= reported_at).then(time).max().over("id", "reported_at"), time.min().over("id"))
    if events["id"].is_duplicated().any():
        events = events.filter(time.eq_missing(meant))

    def day(instant: pl.Expr) -> pl.Expr:
        return instant.dt.convert_time_zone(settings.timezone).dt.date()

    events = events.with_columns(
        warned_on=pl.when(warning).then(day(reported_at)),
        disputed_on=pl.when(~warning).then(day(reported_at)),
        fraud=pl.when(~warning).then("fraud"),
    )
    payments = events.group_by("id", day=day(time)).agg(
        pl.col("warned_on", "disputed_on", "reason").min(),
        pl.col("fraud").max(),
        pl.col("card", "value", ARM).first(),
        hour=time.first().dt.convert_time_zone(settings.timezone).dt.hour(),
    )
    periods = {source: period for source, period in read_periods(connection, settings).items() if period.start}
    # Sources that run side by side each hold a part of the disputes. One that has ended holds the earlier ones.
    choose = min if set(periods) & set(settings.labels.ended_sources) else max
    return Disputes(payments, choose((p.start for p in periods.values() if p.start), default=None), settings.schemes)
