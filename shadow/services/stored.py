"""The stored traffic as a source for an evaluation: chooses the days, brings them up to date and reads them."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from datetime import date, datetime
from functools import cache

from sqlalchemy import Connection, Engine

from shadow.analysis.evidence import Evidence
from shadow.analysis.period import Period
from shadow.analysis.ramp.result import RampResult, ramp_result
from shadow.analysis.report.content import Report
from shadow.analysis.schemes.ratios import Disputes
from shadow.config import Settings
from shadow.domain.window import Window
from shadow.services.evaluate import Evaluation
from shadow.services.history import report_history
from shadow.store.database import snapshot
from shadow.store.evidence import read_evidence
from shadow.store.labels.disputes import read_disputes
from shadow.store.labels.join import join_labels
from shadow.store.models.roles import with_roles
from shadow.store.transactions.digests import refresh_digests
from shadow.store.transactions.traffic import last_whole_day, traffic_days


@contextmanager
def evaluate_stored(
    engine: Engine,
    settings: Settings,
    window: Window,
    days_back: int | None = None,
    what_if: Mapping[str, float] = {},
    command: str | None = None,
) -> Iterator[Evaluation]:
    """Evaluate the window with the roles of its last day. See `Window.filled` for `days_back`.

    `what_if` gives models other thresholds. `command` makes the same report, if that is not `shadow report`.
    """
    with engine.begin() as connection:
        settings = with_roles(connection, settings, window.fixed_last)
        window = fill_window(connection, settings, window, days_back)

    def finish(report: Report, known: Period) -> Report:
        with engine.begin() as connection:
            history = report_history(connection, known, window, report, command)
        alerts = {"fpr": settings.alerts.max_fpr, "latency_ms": settings.alerts.latency_budget_ms}
        limits = {name: limit for name, limit in alerts.items() if limit is not None} | dict(report.limits)
        return replace(report, history=history, limits=limits, ramp=ramp_in(report, known))

    def ramp_in(report: Report, known: Period) -> RampResult | None:
        if not (settings.ramp and known.evidence.arms):
            return None
        ramp = ramp_result(known, settings.ramp, settings.costs, disputes().payments)
        # After a promotion, the late labels of the ramp before it are no news for long.
        since = report.trend[0].day if ramp.champion == report.champion else report.first
        return ramp if ramp.comparisons and ramp.last and since and ramp.last >= since else None

    @cache
    def disputes() -> Disputes:
        with engine.begin() as connection:
            return read_disputes(connection, settings, window.as_of)

    with fresh_evidence(engine, settings, window.last, window.as_of) as evidence:
        models = [each.what_if(what_if[each.name]) if each.name in what_if else each for each in evidence.models]
        evidence = replace(evidence, models=models)
        yield Evaluation(evidence, window, settings.review, settings.costs, finish, settings.transactions, disputes)


def stored_report(engine: Engine, settings: Settings, window: Window, curves: bool = True) -> Report:
    with evaluate_stored(engine, settings, window) as evaluation:
        return evaluation.report(curves)


def fill_window(connection: Connection, settings: Settings, window: Window, days_back: int | None = None) -> Window:
    today, days = datetime.now(settings.zone).date(), traffic_days(connection, settings.timezone)
    if window.as_of and window.as_of > today:
        # That day's labels are not known yet, and no report may claim to have them.
        window = replace(window, as_of=None)
    return window.filled(
        min(days, default=date.max), last_whole_day(days, today) or min(days, default=today), days_back
    )


@contextmanager
def fresh_evidence(
    engine: Engine, settings: Settings, last: date | None, as_of: date | None = None
) -> Iterator[Evidence]:
    """Bring the join and the digests up to date, and give the evidence of all days up to `last`."""
    join_labels(engine, settings)
    refresh_digests(engine, settings, last)
    with snapshot(engine) as connection:
        yield read_evidence(connection, settings, last, as_of)
