"""Brings the incidents up to date. Nothing here sends anything."""

from collections.abc import Mapping
from datetime import date, datetime
from typing import get_args

from sqlalchemy import Engine

from shadow.alerts.record import Findings, as_it_was, merge, record
from shadow.alerts.rules.service import service_incidents
from shadow.alerts.traffic import Survey, survey_traffic
from shadow.config import Settings
from shadow.config.alerts import Rule
from shadow.services.ramp import follow_ramp
from shadow.services.stored import fresh_evidence
from shadow.store.db.locks import locked
from shadow.store.monitoring.incidents import Incident, read_incidents

SERVICE_RULES = frozenset(
    {"no_traffic", "rejects", "field_missing", "unknown_outcome", "kafka_gap", "database_restored", "job_failing"}
)
TRAFFIC_RULES = frozenset(get_args(Rule)) - SERVICE_RULES


def update_incidents(
    engine: Engine, settings: Settings, as_of: date | None = None, job_faults: Mapping[str, str] | None = None
) -> Survey:
    """Ask every rule, store what they find and give all incidents, oldest first.

    With `as_of` it gives them as they stood at the end of that day, and what is stored stays as of today.
    Without `job_faults`, from `scheduler.faults`, the incident about jobs is left as it is.
    """
    now = datetime.now(settings.zone)
    check_service(engine, settings, now, job_faults)
    last = min(as_of or date.max, now.date())
    # Held throughout, or a slow run could store older findings over a quicker one's.
    with (
        locked(engine, "alerts"),
        fresh_evidence(engine, settings, last, as_of) as evidence,
        engine.begin() as connection,
    ):
        survey = survey_traffic(connection, settings, evidence, now, as_of)
        findings = Findings(TRAFFIC_RULES, _wanted(settings, survey.incidents), last)
        if as_of is None:
            record(connection, findings)
            follow_ramp(connection, settings, evidence, now.date())
        stored = read_incidents(connection)
    notes = survey.notes + [f"Turned off: {', '.join(settings.alerts.off)}."] * bool(settings.alerts.off)
    return Survey(merge(as_it_was(stored, as_of), findings) if as_of else stored, notes)


def check_service(engine: Engine, settings: Settings, now: datetime, job_faults: Mapping[str, str] | None) -> None:
    """Ask only the rules about the running service."""
    rules = SERVICE_RULES - {"job_failing"} if job_faults is None else SERVICE_RULES
    with engine.begin() as connection:
        found = list(service_incidents(connection, settings, now, job_faults or {}))
        record(connection, Findings(rules, _wanted(settings, found), now.date()))


def _wanted(settings: Settings, found: list[Incident]) -> list[Incident]:
    return [each for each in found if each.rule not in settings.alerts.off]
