"""Warns before a card scheme's monthly ratio reaches its limit."""

from collections.abc import Iterator
from datetime import date

from sqlalchemy import Connection

from shadow.alerts.record import MUCH_WORSE
from shadow.analysis.evidence import Evidence
from shadow.analysis.schemes.ratios import scheme_ratios
from shadow.config import Settings
from shadow.reports.chapters.schemes import warning
from shadow.store.labels.disputes import read_disputes
from shadow.store.monitoring.incidents import Incident, read_incidents

NEXT = (
    "Next: check these figures against your acquirer's. `shadow report` has each month and what a challenger would "
    "change, and `shadow thresholds` what a stricter threshold would stop."
)


def scheme_limits(connection: Connection, settings: Settings, evidence: Evidence, day: date) -> Iterator[Incident]:
    """Open when this month or the next is forecast close to a limit, and close once both are clearly under it."""
    ratios = scheme_ratios(evidence, read_disputes(connection, settings, day), day)
    if ratios is None:
        return
    still_open = {each.rule for each in read_incidents(connection, only_open=True) if each.opened_on <= day}
    for scheme, programme in ratios.programmes.items():
        rule, months = f"{scheme}_ratio", (programme.this_month, programme.next_month)
        standings = {month.standing for month in months}
        # A forecast that wavers about the warning level, or a feed that stops, must not end the incident.
        if standings & {"over", "close"} or (rule in still_open and standings != {"under"}):
            is_over = "over" in standings
            title = f"{programme.name} is heading {'over' if is_over else 'towards'} its limit"
            figures = {"this_month": months[0].ratio.value, "next_month": months[1].ratio.value}
            message = "\n".join([warning(programme), *ratios.notes, NEXT])
            yield Incident(rule, None, day, title, message, figures=figures, size=MUCH_WORSE if is_over else 1)
