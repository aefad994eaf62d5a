"""Incidents, mutes and the outbox."""

from sqlalchemy import BigInteger, Boolean, Column, Date, Double, Identity, Integer, Table, Text, false, func
from sqlalchemy.dialects.postgresql import JSONB

from shadow.store.tables import Instant, metadata

incidents = Table(
    "incidents",
    metadata,
    Column("id", Integer, Identity(), primary_key=True),
    Column("rule", Text, nullable=False),
    Column("model", Text),
    Column("opened_on", Date, nullable=False),
    Column("resolved_on", Date),
    Column("cause", Text),
    Column("segment", JSONB(none_as_null=True)),
    Column("title", Text, nullable=False),
    Column("message", Text, nullable=False),
    Column("figures", JSONB, nullable=False),
    Column("live", Boolean, nullable=False, server_default=false()),
    Column("acknowledged_by", Text),
    Column("acknowledged_at", Instant),
    Column("announcements", Integer, nullable=False, server_default="0"),
    Column("announced", Text),
    Column("size", Double),
    Column("worsened_at", Instant),
)

# The latest row for a rule and model is in force. A null model stands for all.
mutes = Table(
    "mutes",
    metadata,
    Column("id", Integer, Identity(), primary_key=True),
    Column("rule", Text, nullable=False),
    Column("model", Text),
    Column("until", Instant, nullable=False),
    Column("made_by", Text, nullable=False),
    Column("made_at", Instant, nullable=False, server_default=func.now()),
)

messages = Table(
    "messages",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    Column("key", Text, nullable=False, unique=True),
    Column("event", Text, nullable=False),
    Column("title", Text, nullable=False),
    Column("body", Text, nullable=False),
    Column("data", JSONB, nullable=False),
    Column("page", Text),
    Column("created_at", Instant, nullable=False, server_default=func.now()),
    Column("routed", Boolean, nullable=False, server_default=false()),
)

# `due_at` is null once the message was sent or given up.
deliveries = Table(
    "deliveries",
    metadata,
    Column("message_id", BigInteger, primary_key=True),
    Column("channel", Text, primary_key=True),
    Column("attempts", Integer, nullable=False, server_default="0"),
    Column("due_at", Instant, server_default=func.now()),
    Column("sent_at", Instant),
    Column("error", Text),
)
