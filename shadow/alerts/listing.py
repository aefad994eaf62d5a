"""Incidents as text and as data."""

import json
import textwrap
from collections.abc import Sequence
from datetime import UTC
from typing import Any

from shadow.store.monitoring.incidents import Incident

WIDTH = 110


def as_listed(incident: Incident) -> dict[str, Any]:
    return {
        "rule": incident.rule,
        "model": incident.model,
        "opened_on": incident.opened_on.isoformat(),
        "resolved_on": incident.resolved_on and incident.resolved_on.isoformat(),
        "cause": incident.cause,
        "segment": incident.segment,
        "message": f"{incident.title}\n{incident.message}",
    }


def as_data(incident: Incident) -> dict[str, Any]:
    """Give what a webhook gets."""
    return {"incident": incident.id, **as_listed(incident), "figures": incident.figures}


def render_incidents(incidents: Sequence[Incident], notes: Sequence[str], format: str) -> str:
    if format == "json":
        return json.dumps([as_listed(each) for each in incidents], indent=2, allow_nan=False) + "\n"
    still_open = sum(not each.resolved_on for each in incidents)
    lines = [f"Incidents: {still_open:,} open, {len(incidents) - still_open:,} resolved."]
    for each in sorted(incidents, key=lambda each: not each.resolved_on):
        lines += ["", _heading(each), *_indented(each.title)]
        if not each.resolved_on:
            lines += _indented(each.message)
    if notes:
        lines += ["", "What is watched", *_indented("\n".join(notes))]
    return "\n".join(lines) + "\n"


def _heading(incident: Incident) -> str:
    number = f"#{incident.id} " if incident.id else ""
    state = f"{incident.opened_on} to {incident.resolved_on}, resolved"
    parts = [f"{number}{incident.rule}", state if incident.resolved_on else f"open since {incident.opened_on}"]
    if incident.acknowledged_by:
        parts.append(f"acknowledged by {incident.acknowledged_by}")
    if incident.muted_until and not incident.resolved_on:
        parts.append(f"muted until {incident.muted_until.astimezone(UTC):%Y-%m-%d %H:%M} UTC by {incident.muted_by}")
    return ", ".join(parts)


def _indented(text: str) -> list[str]:
    return [
        textwrap.fill(line, WIDTH, initial_indent="  ", subsequent_indent="    ", break_on_hyphens=False)
        for line in text.splitlines()
    ]
