"""What only the dashboard asks: whether anything has changed, which days have traffic, and what was issued."""

from dataclasses import dataclass
from datetime import date, datetime
from zoneinfo import ZoneInfo

from sqlalchemy import Connection, desc, select, text

from shadow.store.tables.drift import drift_days
from shadow.store.tables.incidents import incidents
from shadow.store.tables.labels import label_loads
from shadow.store.tables.operations import promotions
from shadow.store.tables.reviews import review_rows, review_samples
from shadow.store.tables.service import gaps, reports
from shadow.store.tables.traffic import thresholds, traffic_hours

# Whatever brings label events records a load in the same commit, so the events themselves need no counting.
STATE = f"""
    SELECT (SELECT sum(revision) FROM {traffic_hours} WHERE hour >= :today),
           (SELECT sum(revision) FROM {traffic_hours} WHERE hour < :today),
           (SELECT max(id) FROM {promotions}),
           (SELECT sum(extract(epoch FROM loaded_at)) FROM {label_loads}),
           (SELECT max(id) FROM {review_samples}), (SELECT count(answered_at) FROM {review_rows}),
           (SELECT max(id) FROM {thresholds}), (SELECT max(id) FROM {gaps}),
           (SELECT count(*) FROM {reports}),
           (SELECT sum(hashtext(concat(id, opened_on, resolved_on, title, message))) FROM {incidents}),
           (SELECT sum(hashtext(inputs)) FROM {drift_days})
"""
ISSUED = f"""
    SELECT kind, first_day, last_day, issued_at,
           (SELECT jsonb_object_agg(key, value -> 'verdict') FROM jsonb_each(content -> 'comparisons'))
    FROM (SELECT * FROM {reports} WHERE kind = :kind AND last_day < :before ORDER BY last_day DESC LIMIT :most) latest
"""


@dataclass(frozen=True)
class DataState:
    era: tuple[object, ...]
    """The last promotion, and whether there is traffic. Figures from before a change of these mislead."""
    rest: tuple[object, ...]


@dataclass(frozen=True)
class Listed:
    kind: str
    first: date
    last: date
    issued_at: datetime
    verdicts: dict[str, str]


def data_state(connection: Connection, today: datetime, with_today: bool) -> DataState:
    """Give a value that changes whenever a report would. Today's traffic counts only if asked, or if it is all."""
    running, past, promotion, *others = connection.execute(text(STATE), {"today": today}).one()
    todays = running if with_today or past is None else running is not None
    return DataState((promotion, bool(past or running)), (today, todays, past, *others))


def traffic_span(connection: Connection, zone: ZoneInfo) -> tuple[date, date] | None:
    hours = select(*traffic_hours.c["first_time", "last_time"]).limit(1)
    first, last = (
        connection.execute(ordered).first() for ordered in (hours.order_by("hour"), hours.order_by(desc("hour")))
    )
    return (first[0].astimezone(zone).date(), last[1].astimezone(zone).date()) if first and last else None


def list_reports(connection: Connection, kind: str, before: date | None, most: int) -> list[Listed]:
    """List the latest first."""
    rows = connection.execute(text(ISSUED), {"kind": kind, "before": before or date.max, "most": most})
    return [Listed(kind, first, last, issued_at, verdicts or {}) for _, first, last, issued_at, verdicts in rows]
