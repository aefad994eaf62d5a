"""Rules about holes in the traffic and the labels. They go by the traffic's own days, not by the clock."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date, datetime, timedelta
from itertools import pairwise
from statistics import median

import polars as pl
from sqlalchemy import Connection

from shadow.alerts.wording import plain
from shadow.config import Settings
from shadow.domain.figure import counted, proportion
from shadow.reports.wording import span
from shadow.store.labels.coverage import read_periods
from shadow.store.monitoring.health import count_reports, read_load_times, read_matching
from shadow.store.monitoring.incidents import Incident
from shadow.store.transactions.rows import day_bounds, day_start

DAY, WEEK, MONTH = timedelta(1), timedelta(7), timedelta(28)
FEWEST_MISSED = 15
FEWEST_UNMATCHED, TOLERATED_UNMATCHED = 10, 0.2
# In an install's first weeks nearly every chargeback is for an earlier payment.
FIRST_DAYS, LEAST_DAYS_UNTIL_ALL_MATCH = 21, 60


def empty_days(traffic: Mapping[date, int]) -> Iterator[Incident]:
    """List the holes, but not the weekdays on which there is never any traffic."""
    for before, after in pairwise(traffic):
        empty = [before + n * DAY for n in range(1, min((after - before).days, 8))]
        if any(_usual(traffic, day) >= FEWEST_MISSED for day in empty):
            title = f"No data for {span(before + DAY, after - DAY)}"
            message = (
                "No transaction is stored for that time. It is left out of every reference, and nothing is known of it."
                "\nNext: if there was traffic, load it with `shadow ingest`."
            )
            yield Incident("empty_days", None, before + DAY, title, message, resolved_on=after, live=False)


def labels_quiet(connection: Connection, settings: Settings, last: date, now: datetime) -> Iterator[Incident]:
    lines, ends, live = [], {}, False
    for source, period in read_periods(connection, settings).items():
        if period.end is None or source in settings.labels.ended_sources:
            continue
        loads = read_load_times(connection, source)
        # A file that comes every week or month is not late until the next one is.
        rhythm = max((later - earlier for earlier, later in pairwise(loads[-6:])), default=timedelta())
        allowed, behind = timedelta(settings.alerts.labels_quiet_days) + min(rhythm, 31 * DAY), last - period.end
        if behind <= allowed:
            continue
        month = day_bounds(period.end - MONTH + DAY, period.end, settings.timezone)
        due = count_reports(connection, source, month["since"], month["until"]) * (behind / MONTH)
        if due >= FEWEST_MISSED:
            ends[source], live = period.end + allowed + DAY, live or now - loads[-1] > allowed
            lines.append(
                f'Chargebacks from "{plain(period.held_by or source)}" end on {period.end}, '
                f"{counted(behind.days, 'day')} before the traffic does. About {due:,.0f} were due since."
            )
    if lines:
        lines.append(
            "Payments stop ageing where the labels end, so the figures are stale, not clean.\n"
            "Next: check the feed. If the source is no longer in use, name it in labels.ended_sources."
        )
        yield Incident("labels_quiet", None, min(ends.values()), "A label feed is quiet", "\n".join(lines), live=live)


def unmatched_labels(connection: Connection, settings: Settings, days: Sequence[date]) -> Iterator[Incident]:
    """Chargebacks for payments from before the install grow fewer with time, so only more than that is a fault."""
    last = days[-1]
    installed = max((after for before, after in pairwise(days) if after - before > WEEK), default=days[0])
    bounds = day_bounds(last - WEEK - MONTH + DAY, last, settings.timezone)
    start = day_start(installed + DAY, settings.timezone)
    counts = read_matching(connection, bounds["since"], bounds["until"], start, settings.timezone)
    earlier, earlier_unmatched, _ = counts.filter(pl.col("day") <= last - WEEK).drop("day").sum().row(0)
    horizon = max(settings.labels.maturity_days, LEAST_DAYS_UNTIL_ALL_MATCH)
    by_age = min(max((horizon - (last - installed).days) / (horizon - FIRST_DAYS), 0), 1)
    for window in (WEEK, 2 * DAY):
        labels, unmatched, dated = counts.filter(pl.col("day") > last - window).drop("day").sum().row(0)
        if unmatched < FEWEST_UNMATCHED:
            continue
        expected = by_age * (1 - dated / labels)
        if earlier:
            expected = min(expected, proportion(earlier_unmatched / earlier, earlier).high or 0)
        if (proportion(unmatched / labels, labels).low or 0) > expected + TOLERATED_UNMATCHED:
            message = (
                f"{unmatched:,} of the {labels:,} labels reported from {last - window + DAY} to {last} match no stored "
                f"transaction. Payments from before {installed} would explain {expected:.0%} at most. A fraud whose "
                "label is lost looks legitimate.\n"
                "Next: compare the ids in labels.id with those in transactions.id, and check for missing traffic."
            )
            figures = {"labels": labels, "unmatched": unmatched}
            title = "Many labels match no transaction"
            yield Incident("unmatched_labels", None, last, title, message, figures=figures, size=unmatched / labels)
            return


def _usual(traffic: Mapping[date, int], day: date) -> float:
    first = next(iter(traffic))
    earlier = [day - n * WEEK for n in range(1, 5) if day - n * WEEK >= first] or [day - DAY]
    return median(traffic.get(each, 0) for each in earlier)
