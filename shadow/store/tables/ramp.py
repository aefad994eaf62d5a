"""Where each arm of a ramp stood when the alerts last ran, for readers that cannot wait for an analysis."""

from sqlalchemy import Boolean, Column, Double, Table, Text, func
from sqlalchemy.dialects.postgresql import JSONB

from shadow.store.tables import Instant, metadata

ramp_status = Table(
    "ramp_status",
    metadata,
    Column("model", Text, primary_key=True),
    Column("judged_at", Instant, nullable=False, server_default=func.now()),
    Column("share", Double, nullable=False),
    # Both are null for the champion's arm.
    Column("advice", Text),
    Column("next_step_safe", Boolean),
    Column("figures", JSONB, nullable=False),
)
