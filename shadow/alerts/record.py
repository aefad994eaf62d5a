"""Lays what the rules find now over the stored incidents, so that each opens once and keeps its number."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from typing import get_args

from sqlalchemy import Connection, func, select

from shadow.alerts.wording import numbered
from shadow.analysis.ramp.guards import GuardName
from shadow.masking import mask
from shadow.store.db.locks import lock
from shadow.store.monitoring.incidents import RULE_FIELDS, Incident, delete_incident, read_incidents, save_incident

LOCK = "incidents"
# These see only the present. The other rules find their whole history again at each run.
PRESENT_ONLY = (
    "no_traffic",
    "labels_quiet",
    "unmatched_labels",
    "visa_ratio",
    "mastercard_ratio",
    "rejects",
    "field_missing",
    "unknown_outcome",
    "job_failing",
    *get_args(GuardName),
)
# An open incident speaks again at this many times its size, but not twice within this time.
MUCH_WORSE, PAUSE = 2, timedelta(hours=1)


@dataclass(frozen=True)
class Findings:
    rules: Collection[str]
    """The rules that were asked. Other rules' incidents are left as they are."""
    incidents: Sequence[Incident]
    day: date
    """On which an incident that is no longer found is resolved."""


def merge(stored: Sequence[Incident], findings: Findings, now: datetime | None = None) -> list[Incident]:
    """Give the incidents as they now stand. One that late data has undone is left out, unless somebody knows of it.

    With `now`, those that have got much worse are marked.
    """
    unmatched, merged = list(stored), []
    openings = {(each.rule, each.model, each.opened_on) for each in stored}

    def precedence(finding: Incident) -> tuple[bool, bool, date]:
        return (finding.rule, finding.model, finding.opened_on) in openings, not finding.resolved_on, finding.opened_on

    for finding in sorted(findings.incidents, key=precedence, reverse=True):
        finding = replace(finding, title=mask(finding.title), message=mask(finding.message))
        candidates = [each for each in unmatched if _same(each, finding)]
        if known := max(candidates, key=lambda each: _likeness(each, finding), default=None):
            unmatched.remove(known)
            if finding.rule in PRESENT_ONLY:
                finding = replace(finding, opened_on=known.opened_on)
            known = _resized(known, finding, now)
            finding = numbered(replace(known, **{name: getattr(finding, name) for name in RULE_FIELDS}))
        elif finding.figures.get("worsens"):
            finding = replace(finding, worsened_at=now)
        merged.append(finding)
    for each in unmatched:
        if each.rule not in findings.rules:
            merged.append(each)
        elif each.rule in PRESENT_ONLY or each.announced or each.acknowledged_by:
            merged.append(replace(each, resolved_on=each.resolved_on or max(findings.day, each.opened_on)))
    return sorted(merged, key=lambda each: (each.opened_on, each.rule, each.model or "", not each.resolved_on))


def record(connection: Connection, findings: Findings) -> None:
    lock(connection, LOCK)
    stored = {each.id: each for each in read_incidents(connection)}
    # The database's clock, which also dates the mutes.
    for incident in merge(list(stored.values()), findings, connection.scalar(select(func.now()))):
        if incident.id is None:
            incident = numbered(replace(incident, id=save_incident(connection, incident)))
        if incident != stored.pop(incident.id, None):
            save_incident(connection, incident)
    for undone in stored.values():
        delete_incident(connection, undone)


def as_it_was(stored: Sequence[Incident], day: date) -> list[Incident]:
    opened = [each for each in stored if each.opened_on <= day]
    return [replace(each, resolved_on=None) if each.resolved_on and each.resolved_on > day else each for each in opened]


def _resized(known: Incident, finding: Incident, now: datetime | None) -> Incident:
    if not known.size or not finding.size:
        return replace(known, size=known.size or finding.size)
    if not now or finding.resolved_on or (known.worsened_at and now - known.worsened_at < PAUSE):
        return known
    return replace(known, size=finding.size, worsened_at=now) if finding.size >= MUCH_WORSE * known.size else known


def _same(known: Incident, finding: Incident) -> bool:
    if (known.rule, known.model) != (finding.rule, finding.model):
        return False
    if finding.rule in PRESENT_ONLY:
        return not known.resolved_on
    # A day can hold several incidents of an hourly rule.
    if "since" in known.figures and (known.resolved_on or finding.resolved_on):
        return bool(known.figures["since"] == finding.figures["since"])
    known_end, finding_end = known.resolved_on or date.max, finding.resolved_on or date.max
    return known.opened_on <= finding_end and finding.opened_on <= known_end


def _likeness(known: Incident, finding: Incident) -> tuple[bool, bool]:
    return known.opened_on == finding.opened_on, not known.resolved_on
