"""Reads what a report says besides its evidence: incidents, drift, promotions and the report before it."""

from collections import Counter
from datetime import date
from typing import Any

from sqlalchemy import Connection

from shadow.analysis.evidence import Evidence
from shadow.analysis.metrics.weeks import weeks
from shadow.analysis.period import Period
from shadow.analysis.report.content import Drifted, Event, History, Previous, Report, Revision
from shadow.domain.figure import Figure
from shadow.domain.window import Window
from shadow.store.models.roles import read_promotions
from shadow.store.monitoring.drift import read_drift
from shadow.store.monitoring.incidents import read_incidents
from shadow.store.monitoring.issued import Issued, issued_days, read_report

MOST_REVISIONS = 6
MOST_DRIFTED = 12
MOST_INCIDENTS = 50
DRIFT_DAYS = 7


def report_history(
    connection: Connection, known: Period, window: Window, report: Report, command: str | None
) -> History:
    assert report.first and report.last
    start, last = report.trend[0].day, report.last
    incidents = [
        Event(each.opened_on, each.title, each.message, each.model, ended, each.id, each.began)
        for each in read_incidents(connection, start, last)
        for ended in [each.resolved_on if each.resolved_on and each.resolved_on <= last else None]
    ]
    kept = sorted(incidents, key=lambda event: (event.ended_on is None, event.day))[-MOST_INCIDENTS:]
    promotions = [
        Event(each.first_day, f"{each.model} took the place of {each.previous}, by {each.made_by}", each.reason or "")
        for each in read_promotions(connection)
        if start <= each.first_day <= last
    ]
    days = read_drift(connection, max(report.first, date.fromordinal(last.toordinal() - DRIFT_DAYS + 1)), last)
    latest = {column.title: column for day in days for column in day.drifted}
    counts = Counter(column.title for day in days for column in day.drifted)
    earlier = _issued_before(connection, window, last)
    return History(
        command=_command(known.evidence, window, command),
        previous=_previous(earlier, known, report) if earlier else None,
        incidents=sorted(kept, key=lambda event: event.day),
        promotions=promotions,
        drift_days=sum(day.state in ("drifted", "stable") for day in days),
        drifted=[Drifted(count, latest[title]) for title, count in counts.most_common(MOST_DRIFTED)],
    )


def _command(evidence: Evidence, window: Window, command: str | None) -> str:
    """Without a date for the labels, the command would give other figures as soon as more of them came."""
    latest = evidence.labelled.select("reported_on").max().item()
    as_of = window.as_of or max(day for day in (evidence.maturity.latest, latest, window.last) if day)
    kind = "" if window.kind == "period" else f" {window.kind}"
    first = f" --from {window.first}" if window.verdict_from or window.whole_trial else ""
    first += " --whole-trial" * window.whole_trial
    return f"{command or f'shadow report{kind}'}{first} --to {window.last} --as-of {as_of}"


def _issued_before(connection: Connection, window: Window, last: date) -> Issued | None:
    kind = "daily" if window.kind == "daily" else "weekly"
    day = max((day for day in issued_days(connection, kind) if day < last), default=None)
    issued = read_report(connection, kind, day) if day else None
    if issued and window.as_of:
        # One that knew later labels than this report does would show them as taken back.
        knew = (issued.content.get("trust") or {}).get("labels_through")
        return issued if knew is None or date.fromisoformat(knew) <= window.as_of else None
    return issued


def _previous(issued: Issued, known: Period, report: Report) -> Previous:
    content, champion = issued.content, known.evidence.champion
    then = content.get("weeks", [])
    bounds = [(date.fromisoformat(week["first"]), date.fromisoformat(week["last"])) for week in then]
    now = {(week.first, week.last): week for week in report.weeks}
    if missing := [each for each in bounds if each not in now]:
        now |= {(week.first, week.last): week for week in weeks(known, missing, known.cells())}
    # At another threshold the figures would differ for a reason other than labels.
    before = content["models"].get(champion.name, {})
    same = (before.get("threshold"), before.get("rules")) == (champion.threshold, champion.policy.written_rules)
    changed = [
        Revision(
            *days,
            old["labels"]["fraud"],
            now[days].labels["fraud"],
            {name: Figure(**own) for name, own in _rates(old["models"].get(champion.name) if same else None).items()},
            _rates(now[days].models.get(champion.name) if same else None),
        )
        for days, old in zip(bounds, then, strict=True)
        if old["labels"]["fraud"] != now[days].labels["fraud"]
    ]
    largest = sorted(changed, key=lambda each: abs(each.frauds_now - each.frauds_then))[-MOST_REVISIONS:]
    return Previous(
        issued.kind,
        issued.last_day,
        sum(each.frauds_now - each.frauds_then for each in changed),
        {name: own["verdict"] for name, own in content["comparisons"].items()},
        sorted(largest, key=lambda each: each.first),
    )


def _rates(figures: Any) -> dict[str, Any]:
    return {name: figures[name] for name in ("precision", "recall")} if figures else {}
