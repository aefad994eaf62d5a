"""The record of each promotion, which is never changed."""

from alembic import op

revision = "0015"
down_revision = "0014"

TABLES = """
CREATE TABLE shadow.promotion_records (
    promotion integer NOT NULL,
    format text NOT NULL,
    body text NOT NULL,
    PRIMARY KEY (promotion, format)
);

CREATE FUNCTION shadow.refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION 'The record of a promotion is never changed.';
END
$$;
CREATE TRIGGER never_changed BEFORE UPDATE OR DELETE ON shadow.promotion_records
FOR EACH ROW EXECUTE FUNCTION shadow.refuse_change();
"""


def upgrade() -> None:
    op.execute(TABLES)
