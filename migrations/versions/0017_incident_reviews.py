"""Review samples that are drawn for an incident, and how bad each incident was when it last spoke."""

from alembic import op

revision = "0017"
down_revision = "0016"


def upgrade() -> None:
    op.execute("ALTER TABLE shadow.review_samples ADD incident jsonb")
    op.execute("ALTER TABLE shadow.incidents ADD size double precision, ADD worsened_at timestamptz")
