"""Asks every rule that reads the traffic."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta

from sqlalchemy import Connection

from shadow.alerts.rules import feeds, hourly, limits, rates
from shadow.alerts.rules.excess import excess_flags
from shadow.alerts.rules.ramp import ramp_guards
from shadow.alerts.rules.schemes import scheme_limits
from shadow.analysis.evidence import Evidence
from shadow.analysis.metrics.scorecard import Scorecard
from shadow.analysis.monitoring.creep.counts import Counts, count
from shadow.analysis.monitoring.creep.cusum import FEWEST_REFERENCE_DAYS
from shadow.analysis.monitoring.creep.excess import excesses
from shadow.analysis.monitoring.creep.pools import all_flags
from shadow.analysis.monitoring.creep.reviews import Sheet
from shadow.analysis.monitoring.hours import hours
from shadow.analysis.period import Period
from shadow.config import Settings
from shadow.domain.model import Model
from shadow.services.extra_flags import shared_by_extra
from shadow.store.labels.reviews import read_incident_sheets
from shadow.store.models.changes import Changes, read_changes
from shadow.store.monitoring.health import last_failure, read_daily_latencies
from shadow.store.monitoring.incidents import Incident, read_incidents
from shadow.store.transactions.traffic import last_whole_day, traffic_days

# Traffic that ends longer ago than this is history.
CURRENT = timedelta(3)


@dataclass(frozen=True)
class Survey:
    incidents: list[Incident]
    notes: list[str]
    """What is watched and what is not, so that no incident is never mistaken for no fault."""


def survey_traffic(
    connection: Connection, settings: Settings, evidence: Evidence, now: datetime, as_of: date | None = None
) -> Survey:
    """Go through the evidence. Hourly rules see all of it, and daily ones its whole days."""
    period = Period.of(evidence)
    if not period.digests:
        return Survey([], ["No data: there is no traffic up to that day, so nothing is watched."])
    days = {digest.day: digest.transactions for digest in period.digests}
    changes, last = read_changes(connection, settings, evidence), max(days)
    incidents = [
        *feeds.empty_days(days),
        *feeds.labels_quiet(connection, settings, last, now),
        *feeds.unmatched_labels(connection, settings, list(days)),
        *ramp_guards(period, settings),
    ]
    for model in evidence.models:
        name, counts = model.name, hours(period, model)
        incidents += hourly.flag_break(name, counts, changes[name])
        incidents += hourly.model_failing(name, counts, settings.models[name].sample, last_failure(connection, name))

    whole_day = last_whole_day(traffic_days(connection, settings.timezone), now.date()) or date.min
    notes = [f"The traffic runs from {min(days)} to {last}."]
    if (whole := period.between(date.min, whole_day)).digests:
        incidents += scheme_limits(connection, settings, evidence, whole.span[1])
        counted, cells = count(whole, settings.transactions.segments), whole.cells()
        sheets = read_incident_sheets(connection, as_of, settings.timezone)
        for model in evidence.models:
            scorecard = Scorecard(whole, model, cells)
            incidents += _daily(connection, settings, whole, scorecard, counted, changes[model.name], sheets)
            notes.append(_note(scorecard, counted, changes[model.name].restarts))
    else:
        notes.append("No day is whole yet, so the daily rules have nothing to go on.")
    current = now.date() - last <= CURRENT
    return Survey([each if current else replace(each, live=False) for each in incidents], notes)


def _daily(
    connection: Connection,
    settings: Settings,
    period: Period,
    scorecard: Scorecard,
    counts: Counts,
    changes: Changes,
    sheets: Sequence[Sheet],
) -> Iterator[Incident]:
    name, alerts = scorecard.model.name, settings.alerts
    excess = []
    if "excess_flags" not in alerts.off:
        excess = list(_excess_flags(connection, settings, period, scorecard.model, counts, changes, sheets))
    yield from excess
    yield from rates.rate_falls(scorecard, changes, excess)
    if alerts.max_fpr:
        yield from limits.fpr_limit(scorecard, counts, alerts.max_fpr)
    if scorecard.model.champion and settings.review.daily_capacity:
        yield from limits.review_capacity(counts, name, settings.review.daily_capacity)
    if alerts.latency_budget_ms:
        buckets = read_daily_latencies(connection, period.digests[-1].day, settings.timezone)
        yield from limits.latency_budget(buckets, name, alerts.latency_budget_ms)


def _excess_flags(
    connection: Connection,
    settings: Settings,
    period: Period,
    model: Model,
    counts: Counts,
    changes: Changes,
    sheets: Sequence[Sheet],
) -> Iterator[Incident]:
    """Features are slow to read, so what the flags share is sought only for an open rise whose flags have changed."""
    stored = [each for each in read_incidents(connection) if (each.rule, each.model) == ("excess_flags", model.name)]
    earlier = {each.opened_on: each.figures for each in stored if "shared" in each.figures}
    for excess in excesses(period, model, counts, changes.restarts, sheets):
        figures = earlier.get(excess.opened, {})
        shared = figures.get("shared", [])
        if not excess.resolved and figures.get("seen") != excess.inside.seen:
            shared = [
                {"rule": each.trait.rule, "of_extra": each.share, "of_usual": each.trait.share_of_others}
                for each in shared_by_extra(connection.engine, settings, all_flags(period, model, excess))
            ]
        yield excess_flags(model.name, excess, shared, changes)


def _note(scorecard: Scorecard, counts: Counts, restarts: Collection[date]) -> str:
    name, since = scorecard.model.name, max([counts.first, *restarts])
    days = int((counts.scored(name)[counts.row(since) :, 0] > 0).sum())
    if days > FEWEST_REFERENCE_DAYS:
        return rates.drift_note(scorecard, counts.day(counts.days - 1))
    return (
        f"{name} is not watched for excess flags yet: that begins after {FEWEST_REFERENCE_DAYS} days of scores, "
        f"and since {since} it has {days}."
    )
