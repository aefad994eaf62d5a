"""The random samples that were drawn for analysts."""

from sqlalchemy import Boolean, Column, Date, ForeignKey, Identity, Integer, LargeBinary, Table, Text, func
from sqlalchemy.dialects.postgresql import JSONB

from shadow.store.tables import Instant, metadata

review_samples = Table(
    "review_samples",
    metadata,
    Column("id", Integer, Identity(), primary_key=True),
    Column("first_day", Date, nullable=False),
    Column("last_day", Date, nullable=False),
    Column("drawn_at", Instant, nullable=False, server_default=func.now()),
    # Every transaction that could have been drawn, with its chance: an Arrow stream.
    Column("candidates", LargeBinary, nullable=False),
    # If it was drawn for an incident: its `number`, `model` and `pools`. Its candidates are then only the drawn rows.
    Column("incident", JSONB(none_as_null=True)),
)

review_rows = Table(
    "review_rows",
    metadata,
    Column("sample_id", Integer, ForeignKey(review_samples.c.id), primary_key=True),
    Column("place", Integer, primary_key=True),
    Column("transaction_id", Text(collation="C"), nullable=False),
    Column("fraud", Boolean),
    # When its analyst's answer was first loaded. With a time and no `fraud`, that answer is "unsure".
    Column("answered_at", Instant),
)
