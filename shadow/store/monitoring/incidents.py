"""Incidents, and what people have done about them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from typing import Any

from sqlalchemy import Connection, func, insert, or_, select, update

from shadow.errors import InputError
from shadow.store.tables.incidents import incidents, mutes


@dataclass(frozen=True)
class Incident:
    rule: str
    model: str | None
    """None for a rule about the service."""
    opened_on: date
    title: str
    """One line: what is wrong, and where."""
    message: str
    """The numbers, how sure they are and the next step, as plain text."""
    cause: str | None = None
    segment: Mapping[str, str] | None = None
    resolved_on: date | None = None
    figures: Mapping[str, Any] = field(default_factory=dict)
    """The message's numbers, for programs."""
    live: bool = True
    """False for what was found in loaded history, which the channels never hear of."""
    id: int | None = None
    """None until it is stored."""
    acknowledged_by: str | None = None
    acknowledged_at: datetime | None = None
    muted_until: datetime | None = None
    """None unless it is muted now."""
    muted_by: str | None = None
    muted_at: datetime | None = None
    announcements: int = 0
    announced: str | None = None
    """The `state` that the channels were last told."""
    size: float | None = None
    """How bad it is, on a scale on which twice as much is much worse. As stored: when it opened or last worsened."""
    worsened_at: datetime | None = None
    """Mutes from before this do not hold for it."""

    @property
    def worsening(self) -> str:
        return f"worse at {self.worsened_at.astimezone(UTC):%F %T}" if self.worsened_at else ""

    @property
    def began(self) -> date:
        """The onset, for a rule that estimates one."""
        return date.fromisoformat(str(self.figures.get("began") or self.figures.get("since") or self.opened_on)[:10])

    @property
    def state(self) -> str:
        """What the channels hear of again when it changes."""
        parts = "open", self.cause, self.figures.get("settled_by") and "settled", self.worsening
        return "resolved" if self.resolved_on else " ".join(filter(None, parts))


RULE_FIELDS = ("rule", "model", "opened_on", "title", "message", "cause", "segment", "resolved_on", "figures", "live")


def read_incidents(
    connection: Connection, first: date | None = None, last: date | None = None, *, only_open: bool = False
) -> list[Incident]:
    """List the incidents that were open at some time from `first` to `last`, oldest first."""
    applies = (mutes.c.rule == incidents.c.rule) & or_(mutes.c.model.is_(None), mutes.c.model == incidents.c.model)
    applies &= or_(incidents.c.worsened_at.is_(None), mutes.c.made_at > incidents.c.worsened_at)
    mute = select(mutes).where(applies).order_by(mutes.c.id.desc()).limit(1).lateral()
    muted = mute.c.until.label("muted_until"), mute.c.made_by.label("muted_by"), mute.c.made_at.label("muted_at")
    query = select(incidents, *muted).outerjoin(mute, mute.c.until > func.now())
    if first:
        query = query.where(or_(incidents.c.resolved_on.is_(None), incidents.c.resolved_on >= first))
    if last:
        query = query.where(incidents.c.opened_on <= last)
    if only_open:
        query = query.where(incidents.c.resolved_on.is_(None))
    return [Incident(**row) for row in connection.execute(query.order_by("opened_on", incidents.c.id)).mappings()]


def read_incident(connection: Connection, number: int) -> Incident:
    for incident in read_incidents(connection):
        if incident.id == number:
            return incident
    raise InputError(f"There is no incident {number}. `shadow alerts` lists them with their numbers.")


def save_incident(connection: Connection, incident: Incident) -> int:
    """Write what the rule found, and leave alone what people and channels have been doing."""
    values = {name: getattr(incident, name) for name in (*RULE_FIELDS, "size", "worsened_at")}
    if incident.id is None:
        return int(connection.scalars(insert(incidents).values(values).returning(incidents.c.id)).one())
    connection.execute(update(incidents).filter_by(id=incident.id).values(values))
    return incident.id


def delete_incident(connection: Connection, incident: Incident) -> None:
    connection.execute(incidents.delete().filter_by(id=incident.id))


def mark_announced(connection: Connection, incident: Incident) -> None:
    row = update(incidents).filter_by(id=incident.id)
    connection.execute(row.values(announced=incident.state, announcements=incident.announcements + 1))


def acknowledge(connection: Connection, number: int, by: str) -> Incident:
    """Record who is looking into it. The first to say so stays on record."""
    read_incident(connection, number)
    row = update(incidents).filter_by(id=number, acknowledged_at=None)
    connection.execute(row.values(acknowledged_by=by, acknowledged_at=func.now()))
    return read_incident(connection, number)


def mute(connection: Connection, number: int, until: datetime, by: str) -> Incident:
    """Send nothing new on this incident's rule and model until then. A time that has passed ends the mute."""
    incident = read_incident(connection, number)
    mute_rule(connection, incident.rule, incident.model, until, by)
    return read_incident(connection, number)


def mute_rule(connection: Connection, rule: str, model: str | None, until: datetime, by: str) -> None:
    connection.execute(insert(mutes).values(rule=rule, model=model, until=until, made_by=by))
