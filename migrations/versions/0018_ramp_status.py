"""Where each arm of a ramp stood when it was last judged."""

from alembic import op

revision = "0018"
down_revision = "0017"

TABLE = """
CREATE TABLE shadow.ramp_status (
    model text PRIMARY KEY,
    judged_at timestamptz NOT NULL DEFAULT now(),
    share double precision NOT NULL,
    advice text,
    next_step_safe boolean,
    figures jsonb NOT NULL
)
"""


def upgrade() -> None:
    op.execute(TABLE)
