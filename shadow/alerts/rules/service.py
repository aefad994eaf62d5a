"""Rules about the running service, which go by the clock and are cheap enough for every minute."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from itertools import groupby

import numpy as np
import polars as pl
from sqlalchemy import Connection

from shadow.alerts.rules.fields import missing_fields, unknown_outcomes
from shadow.alerts.wording import lasting, plain
from shadow.config import Settings
from shadow.store.monitoring.arrivals import read_arrivals
from shadow.store.monitoring.health import labels_loaded, read_hours, recent_rejects
from shadow.store.monitoring.incidents import Incident
from shadow.store.monitoring.runs import ALIVE_FOR, silences
from shadow.store.transactions.positions import Gap, read_gaps

DAY = timedelta(1)
# Traffic stored this soon after it happened is a stream. Files loaded this soon, on this many days, are a feed too.
STREAM_DELAY, FILE_DELAY, FILE_DAYS = timedelta(minutes=10), timedelta(3), 3
FEWEST_MISSED = 15
REJECT_WINDOW, FEWEST_REJECTS, REJECT_SHARE = timedelta(hours=1), 10, 0.01
GAP_STAYS_OPEN = timedelta(3)
_GAP_WORDS = {
    "kafka_gap": (
        "Kafka messages were lost before they were stored",
        "load that period from another source with `shadow ingest` or `shadow labels`; what is already stored is "
        "skipped",
    ),
    "database_restored": (
        "The database is older than what had been stored in it",
        "repeat the loads, reviews, promotions and erasures made since then. If nothing was restored, look for "
        "another installation with the same kafka.group_id",
    ),
}


def service_incidents(
    connection: Connection, settings: Settings, now: datetime, job_faults: Mapping[str, str]
) -> Iterator[Incident]:
    hours = read_hours(connection)
    yield from _no_traffic(connection, settings, hours, now)
    yield from _rejects(connection, hours, now)
    arrivals = read_arrivals(connection)
    # A one-off file is listed and pages nobody.
    live = "consumer" in silences(connection) or len(_load_days(hours)) >= FILE_DAYS
    yield from missing_fields(arrivals, now, live)
    yield from unknown_outcomes(settings, arrivals, now, live)
    gaps = read_gaps(connection)
    yield from _gaps("kafka_gap", [gap for gap in gaps if not gap.is_restore], settings, now)
    yield from _gaps("database_restored", [gap for gap in gaps if gap.is_restore], settings, now)
    if job_faults:
        names = ", ".join(sorted(job_faults))
        lines = [f"{job} {plain(fault)}" for job, fault in sorted(job_faults.items())]
        lines.append("Next: see `shadow status` and the scheduler's log. `shadow run JOB` tries one again now.")
        title = f"Jobs are failing or overdue: {names}"
        yield Incident("job_failing", None, now.date(), title, "\n".join(lines), names, size=len(job_faults))


def _no_traffic(connection: Connection, settings: Settings, hours: pl.DataFrame, now: datetime) -> Iterator[Incident]:
    consumer = silences(connection).get("consumer")
    delay = pl.col("stored_at") - pl.col("last_time")
    allowed = timedelta(minutes=settings.alerts.no_traffic_minutes)
    if consumer is not None and hours.filter(delay.abs() < STREAM_DELAY).height:
        step = "check the producer, and `shadow rejects` for messages that were set aside"
        if settings.transactions.where:
            step += ". `shadow check` shows whether any still meet transactions.where"
        if consumer >= ALIVE_FOR:
            step = (
                f"the consumer has given no sign of life for {lasting(consumer)}. Check it, and that it reaches Kafka"
            )
    elif len(loads := _load_days(hours)) >= FILE_DAYS:
        allowed = max(allowed, loads.tail(10).to_frame("day").select(pl.col("day").diff().max()).item() + DAY)
        step = "check whatever runs `shadow ingest`"
    else:
        return
    stored, last = hours.select(pl.col("stored_at", "last_time").max()).row(0)
    silence = now - stored
    if silence > allowed and (missed := _usual(hours, min(last, stored), silence)) >= FEWEST_MISSED:
        since = stored.astimezone(settings.zone)
        message = (
            f"Nothing has been stored for {lasting(silence)}, when at least {missed:,.0f} transactions were due. "
            f"No model is being watched meanwhile.\nNext: {step}."
        )
        title = f"No traffic since {since:%Y-%m-%d %H:%M %Z}"
        yield Incident("no_traffic", None, since.date(), title, message, figures={"seconds": silence.total_seconds()})


def _load_days(hours: pl.DataFrame) -> pl.Series:
    prompt = hours.filter(pl.col("stored_at") - pl.col("last_time") < FILE_DELAY)
    return prompt["stored_at"].dt.date().unique().sort()


def _usual(hours: pl.DataFrame, start: datetime, span: timedelta) -> float:
    """Count the transactions of the same span a week before or, for want of that, a day or the span before."""
    times = hours.select(pl.col("first_time", "last_time").dt.epoch("ms")).to_numpy().ravel() / 1000
    totals = hours["transactions"].cum_sum().to_numpy()
    counts = np.column_stack([totals - hours["transactions"].to_numpy(), totals]).ravel()
    lag = next((lag for lag in (7 * DAY, DAY) if (start - lag).timestamp() >= times[0]), span)
    ends = [(start - lag).timestamp(), (start - lag + span).timestamp()]
    return float(np.diff(np.interp(ends, times, counts, left=0))[0])


def _rejects(connection: Connection, hours: pl.DataFrame, now: datetime) -> Iterator[Incident]:
    since, lines, streams, live = now - REJECT_WINDOW, [], {}, len(_load_days(hours)) >= FILE_DAYS
    share = 0.0
    for found in recent_rejects(connection, since):
        if found.count < FEWEST_REJECTS:
            continue
        if found.stream == "labels":
            stored = labels_loaded(connection, since)
        else:
            stored = int(hours.filter(pl.col("stored_at").dt.epoch("s") >= since.timestamp())["transactions"].sum())
        if found.count >= REJECT_SHARE * (found.count + stored):
            streams[found.stream], live = found.count, live or found.from_kafka
            share = max(share, found.count / (found.count + stored))
            lines.append(
                f"{found.count:,} {found.stream} of {plain(found.source)} were set aside in the last hour, beside "
                f"about {stored:,} stored. The most common cause: {plain(found.cause)}"
            )
    if streams:
        lines.append(
            "Next: `shadow rejects` shows them. If the producer has changed its fields, mend it or the settings, "
            "then run `shadow rejects --replay`."
        )
        what = " and ".join(streams)
        title = f"Many {what} are being set aside"
        yield Incident(
            "rejects", None, now.date(), title, "\n".join(lines), what, figures=streams, live=live, size=share
        )


def _gaps(rule: str, found: Sequence[Gap], settings: Settings, now: datetime) -> Iterator[Incident]:
    title, step = _GAP_WORDS[rule]
    by_day = groupby(found, lambda gap: gap.noticed_at.astimezone(settings.zone).date())
    days = [(day, list(gaps)) for day, gaps in by_day]
    for (day, gaps), (following, _) in zip(days, [*days[1:], (now.date() + DAY, [])], strict=False):
        lines = [plain(gap.sentence) for gap in gaps[:5]] + [f"And {len(gaps) - 5:,} more."] * (len(gaps) > 5)
        lines.append(f"Next: {step}. This incident closes by itself, whether or not that was done.")
        end = min(day + GAP_STAYS_OPEN, following)
        figures = {"since": day.isoformat()}
        resolved = end if end <= now.date() else None
        yield Incident(rule, None, day, title, "\n".join(lines), resolved_on=resolved, figures=figures)
