"""Tells the channels what has changed, through the outbox. A message is sent at least once."""

from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from uuid import uuid4

from sqlalchemy import Connection, Engine

from shadow.alerts.channels import RESOLVED, is_pager, open_channel, send
from shadow.alerts.listing import as_data
from shadow.alerts.record import LOCK
from shadow.config import Settings
from shadow.config.alerts import Alerts
from shadow.config.secrets import Secret
from shadow.domain.figure import counted
from shadow.errors import InputError, ShadowError
from shadow.store.db.locks import lock, locked
from shadow.store.monitoring.incidents import Incident, mark_announced, read_incidents
from shadow.store.monitoring.outbox import (
    Delivery,
    Message,
    announce,
    record_attempt,
    route_messages,
    waiting_deliveries,
)

FIRST_RETRY, LONGEST_RETRY = timedelta(seconds=30), timedelta(minutes=30)
GIVE_UP_AFTER = timedelta(days=3)
TOLERATED_ATTEMPTS = 3
WORSE = "Much worse: "


@dataclass(frozen=True)
class Delivered:
    summary: str
    stuck: bool
    """A channel keeps failing."""


def deliver(engine: Engine, settings: Settings) -> Delivered:
    """Queue the news, and send what is due."""
    with locked(engine, "outbox"):
        with engine.begin() as connection:
            if settings.alerts.channels:
                _announce_incidents(connection, settings)
            route_messages(connection, lambda message: _channels(settings.alerts, message))
            waiting = waiting_deliveries(connection)
        sent = _send_due(engine, settings.alerts, waiting)
        with engine.begin() as connection:
            left = waiting_deliveries(connection)
    faults = " ".join(dict.fromkeys(each.error for each in left if each.error))
    summary = f"Sent {counted(sent, 'message')}." + (f" {len(left):,} will be tried again. {faults}" if left else "")
    stuck = any(each.attempts >= TOLERATED_ATTEMPTS for each in left)
    return Delivered(summary if settings.alerts.channels else "No channel is set, so nothing was sent.", stuck)


def send_test(name: str, url: Secret) -> None:
    """Send a message at once, past the outbox. On a pager it opens an alert and resolves it."""
    key, channel = f"shadow-test-{uuid4()}", open_channel(name, url)
    body = f'This tries the channel "{name}". Nothing is wrong.'
    message = Message(key, "test", "Test message from shadow", body, {}, key, datetime.now(UTC))
    send(channel, message)
    if is_pager(channel):
        send(channel, replace(message, event=RESOLVED))


def _announce_incidents(connection: Connection, settings: Settings) -> None:
    lock(connection, LOCK)
    for incident in read_incidents(connection):
        key, data = f"incident {incident.id}", as_data(incident)
        if event := _news(incident):
            prefix, body = _prefix(incident, event), incident.message
            if incident.resolved_on:
                body = _closing_words(incident)
            body = f"{body}\nIncident {incident.id}, rule {incident.rule}."
            numbered = f"{key} message {incident.announcements + 1}"
            page = _page(settings, incident)
            announce(connection, settings, numbered, prefix + incident.title, body, event=event, data=data, page=page)
            mark_announced(connection, incident)
        elif incident.acknowledged_by and incident.announced and not (incident.resolved_on or incident.muted_until):
            title, body = f"Acknowledged: {incident.title}", f"{incident.acknowledged_by} is looking into {key}."
            announce(connection, settings, f"{key} acknowledged", title, body, event="incident.acknowledged", data=data)


def _news(incident: Incident) -> str | None:
    if incident.announced == incident.state:
        return None
    if incident.resolved_on:
        # Also under a mute, or the pager's alert would stay open.
        return RESOLVED if incident.announced else None
    if incident.muted_until or not incident.live:
        return None
    return "incident.opened" if incident.announced in (None, "resolved") else "incident.changed"


def _closing_words(incident: Incident) -> str:
    """Give the final counts too, where the rule has them for the whole incident."""
    dates = f"It was open from {incident.opened_on} to {incident.resolved_on}."
    return f"{dates}\n{incident.message.splitlines()[0]}" if "seen" in incident.figures else dates


def _prefix(incident: Incident, event: str) -> str:
    if event == RESOLVED:
        return "Replaced by a worse one: " if incident.figures.get("end") == "worsened" else "Resolved: "
    if incident.worsening not in (incident.announced or ""):
        return WORSE
    return "Update: " if event == "incident.changed" else ""


def _page(settings: Settings, incident: Incident) -> str | None:
    """A challenger wakes nobody, unless its arm loses approvals. Any end is sent, as roles may have changed."""
    if incident.resolved_on or incident.model in (None, settings.champion) or incident.rule == "ramp_approvals":
        return f"{settings.kafka.group_id}-{incident.rule}-{incident.id}"
    return None


def _channels(alerts: Alerts, message: Message) -> list[str]:
    names = []
    for name, url in alerts.channels.items():
        # One that cannot be opened is addressed all the same, so that the fault is recorded and nothing is lost.
        with suppress(InputError):
            if message.page is None and is_pager(open_channel(name, url)):
                continue
        names.append(name)
    return names


def _send_due(engine: Engine, alerts: Alerts, waiting: list[Delivery]) -> int:
    sent, down = 0, set()
    held: set[tuple[str, object]] = set()
    for each in waiting:
        # An incident's end must not overtake its beginning.
        line = (each.channel, each.message.data.get("incident", each.message.key))
        now = datetime.now(UTC)
        if each.channel in down or line in held or (each.attempts and each.due_at > now):
            held.add(line)
            continue
        error, retry = _attempt(alerts, each), None
        if error is None:
            sent += 1
        elif each.channel in alerts.channels and now - each.message.created_at < GIVE_UP_AFTER:
            retry = min(FIRST_RETRY * 2 ** min(each.attempts, 10), LONGEST_RETRY)
            down.add(each.channel)
        with engine.begin() as connection:
            record_attempt(connection, each, error, retry)
    return sent


def _attempt(alerts: Alerts, delivery: Delivery) -> str | None:
    name, message = delivery.channel, delivery.message
    if name not in alerts.channels:
        return f'The channel "{name}" is no longer in the settings.'
    try:
        channel = open_channel(name, alerts.channels[name])
        if (
            is_pager(channel)
            and message.page
            and message.event == "incident.changed"
            and message.title.startswith(WORSE)
        ):
            # A pager stays silent on an alert that is open, so that one is ended first.
            send(channel, replace(message, event=RESOLVED))
        if message.page or not is_pager(channel):
            send(channel, message)
    except ShadowError as error:
        return f'The channel "{name}" failed: {str(error).rstrip(".")}.'
    return None
