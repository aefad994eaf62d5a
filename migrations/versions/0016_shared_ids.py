"""Labels for payments that share an id, and counts of versions and of a file's other events."""

from alembic import op

revision = "0016"
down_revision = "0015"

TABLES = """
ALTER TABLE shadow.label_events ADD cards bigint[];

CREATE TABLE shadow.conflict_ids (
    id text COLLATE "C" NOT NULL,
    utc_day date NOT NULL,
    stored_id text COLLATE "C" NOT NULL
);

CREATE TABLE shadow.label_targets (
    key uuid,
    id text COLLATE "C",
    utc_day date,
    ambiguous boolean NOT NULL,
    PRIMARY KEY (key, id, utc_day)
);

CREATE TABLE shadow.version_hours (
    hour timestamptz,
    version_id integer,
    transactions bigint NOT NULL,
    PRIMARY KEY (hour, version_id)
);

CREATE TABLE shadow.file_batches (fingerprint text PRIMARY KEY, passed_over bigint NOT NULL);
"""

# An event with targets goes to those. An ambiguous one clears nothing, and keeps each payment that it may be about
# pending, as a dispute does that is not understood.
LABELS = """
CREATE OR REPLACE FUNCTION shadow.labels_at(known_before timestamptz, paid_since timestamptz, paid_until timestamptz)
RETURNS TABLE (id text, utc_day date, fraud boolean, channel text, reported_at timestamptz)
LANGUAGE sql STABLE AS $$
    WITH assigned AS (
        SELECT m.id, m.utc_day, e.transaction_id, e.dispute_id, e.reported_at, e.kind, false AS ambiguous
        FROM shadow.matches m
        JOIN shadow.label_events e ON e.transaction_id = m.id
        WHERE m.time >= paid_since AND m.time < paid_until
          AND NOT EXISTS (SELECT FROM shadow.label_targets t WHERE t.key = e.key)
          AND NOT EXISTS (
              SELECT FROM shadow.matches other
              WHERE other.id = m.id
                AND (other.time > m.time AND other.time <= e.reported_at
                     OR other.time < m.time AND m.time > e.reported_at)
          )
        UNION ALL
        SELECT m.id, m.utc_day, e.transaction_id, e.dispute_id, e.reported_at, e.kind, t.ambiguous
        FROM shadow.label_targets t JOIN shadow.matches m USING (id, utc_day) JOIN shadow.label_events e USING (key)
        WHERE m.time >= paid_since AND m.time < paid_until
    ), logged AS MATERIALIZED (
        SELECT e.id, e.utc_day, e.dispute_id, e.reported_at, e.ambiguous, CASE
            WHEN e.kind = 'chargeback:no reason' THEN coalesce((
                SELECT named.kind FROM shadow.label_events named
                WHERE (named.transaction_id, named.dispute_id) = (e.transaction_id, e.dispute_id)
                  AND starts_with(named.kind, 'chargeback:') AND named.kind <> e.kind
                  AND named.reported_at < known_before
                ORDER BY named.reported_at DESC, named.kind LIMIT 1
            ), e.kind)
            WHEN starts_with(e.kind, 'review_') AND EXISTS (
                SELECT FROM shadow.label_events later
                WHERE later.transaction_id = e.transaction_id AND later.kind = 'review_unsure'
                  AND later.reported_at > e.reported_at AND later.reported_at < known_before
            ) THEN NULL
            ELSE e.kind
        END AS kind
        FROM assigned e WHERE e.reported_at < known_before OR e.kind = 'history'
    ), events AS (
        SELECT id, utc_day, dispute_id, reported_at, CASE WHEN NOT ambiguous THEN fraud END AS fraud, channel,
               rank * 1e12 + extract(epoch FROM reported_at) AS weight,
               NOT fraud AND (dispute_id IS NULL OR bool_or(fraud) OVER dispute) AS clears
        FROM logged JOIN shadow.label_kinds USING (kind) WHERE NOT ambiguous OR fraud IS NOT FALSE
        WINDOW dispute AS (PARTITION BY id, utc_day, dispute_id)
    ), judged AS (
        SELECT *, fraud IS NOT FALSE AND weight > coalesce(CASE
            WHEN dispute_id IS NULL THEN max(weight) FILTER (WHERE clears) OVER payment
            ELSE greatest(max(weight) FILTER (WHERE NOT fraud) OVER dispute,
                          max(weight) FILTER (WHERE clears AND dispute_id IS NULL) OVER payment)
        END, 0) AS stands
        FROM events
        WINDOW payment AS (PARTITION BY id, utc_day), dispute AS (PARTITION BY id, utc_day, dispute_id)
    )
    SELECT DISTINCT ON (id, utc_day) id, utc_day, fraud, channel, reported_at
    FROM judged WHERE stands OR clears
    ORDER BY id, utc_day, stands DESC, fraud NULLS LAST, reported_at, channel
$$;
"""


def upgrade() -> None:
    op.execute(TABLES)
    op.execute(LABELS)
