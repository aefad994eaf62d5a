"""Finds the transactions that label events are about, at a cost that hardly grows with the history.

An id is unique only within a day, and no index spans the days. So the search goes back from the newest day and
stops once no older payment could take the label. What that skips can change no label, only the count of ids that
stand on several days, and is left to the sweep. Only an id with no payment costs one index look-up on every day, once.
"""

from collections.abc import Sequence
from datetime import date

from sqlalchemy import Connection, select, text

from shadow.store.tables.labels import (
    joined_days,
    label_aliases,
    label_counts,
    label_events,
    label_queue,
    matches,
    unswept_labels,
    waiting_labels,
)
from shadow.store.tables.traffic import transactions
from shadow.store.transactions.events import CONFLICT
from shadow.store.transactions.partitions import partition_days

FIRST_DAYS = 16
# With more ids than this it is quicker to read a day than to ask its index for each.
PROBED_IDS = 20_000

OWN_ID = f"split_part(id, '{CONFLICT}', 1)"
SCRATCH = """
    CREATE TEMPORARY TABLE sought (id text COLLATE "C", owner text COLLATE "C", reported timestamptz, cards bigint[])
        ON COMMIT DROP;
    CREATE TEMPORARY TABLE found (id text COLLATE "C") ON COMMIT DROP
"""
# Without GROUP BY, Postgres may find each minimum by walking the index of all reports, which is quadratic.
SEEK_QUEUED = f"""
    WITH queued AS (
        SELECT id, (SELECT min(reported_at) FROM {label_events} WHERE transaction_id = ids.id GROUP BY transaction_id)
               AS reported,
               ARRAY(SELECT unnest(cards) FROM {label_events} WHERE transaction_id = ids.id) AS cards
        FROM (SELECT DISTINCT transaction_id AS id FROM {label_queue}) ids
    )
    INSERT INTO sought
    SELECT id, id, reported, cards FROM queued
    UNION ALL SELECT a.alias, q.id, reported, cards FROM queued q JOIN {label_aliases} a ON a.transaction_id = q.id
"""
# Those that wait, and those whose label a payment on a changed day could take from another.
OPEN_IDS = f"""
    SELECT transaction_id FROM {waiting_labels}
    UNION ALL SELECT alias FROM {label_aliases} JOIN {waiting_labels} USING (transaction_id)
    UNION ALL SELECT transaction_id FROM {label_events} WHERE reported_at >= CAST(:first AS date) - 1
    UNION ALL SELECT id FROM {matches} WHERE utc_day >= :first
"""
MATCH = f"""
    WITH hits AS (SELECT t.* FROM {transactions} t WHERE t.utc_day = ANY(:days) AND {{chosen}}),
    rescored AS (
        UPDATE {matches} m SET ({", ".join(matches.c.keys())}) = ROW(h.*) FROM hits h
        WHERE :rescore AND m.utc_day = ANY(:days) AND (m.utc_day, m.id) = (h.utc_day, h.id)
          AND ROW(m.*) IS DISTINCT FROM ROW(h.*)
    ),
    new AS (INSERT INTO {matches} SELECT * FROM hits ON CONFLICT DO NOTHING RETURNING id),
    noted AS (INSERT INTO found SELECT id FROM new)
    DELETE FROM sought WHERE owner IN (
        SELECT s.owner FROM sought s JOIN hits h USING (id) WHERE h.time <= s.reported AND s.cards <@ ARRAY[h.card]
    )
"""
COUNT_FOUND = f"""
    UPDATE {label_counts} SET (matched, on_several_days) = (
        SELECT matched + count(*) FILTER (WHERE days = new),
               on_several_days + count(*) FILTER (WHERE days > 1 AND days - new <= 1)
        FROM (SELECT count(*) AS new, (SELECT count(*) FROM {matches} m WHERE m.id = f.id) AS days
              FROM found f GROUP BY f.id) ids
    )
"""
# The labels of a payment that was deleted, or merged into an earlier one, are looked for again.
FORGET = f"""
    WITH gone AS (
        DELETE FROM {matches} m WHERE utc_day = ANY(:days) AND (
            SELECT true FROM {transactions} t WHERE (t.utc_day, t.id) = (m.utc_day, m.id)
        ) IS NULL
        RETURNING id
    ), queued AS (
        INSERT INTO {label_queue} (transaction_id)
        SELECT id FROM (TABLE gone UNION SELECT {OWN_ID} FROM gone) ids
        WHERE EXISTS (SELECT FROM {label_events} WHERE transaction_id = ids.id)
    )
    SELECT count(*) FROM gone
"""
COUNT_ALL = f"""
    UPDATE {label_counts} SET (matched, on_several_days) = (
        SELECT count(*), count(*) FILTER (WHERE spread)
        FROM (SELECT min(utc_day) < max(utc_day) AS spread FROM {matches} GROUP BY {OWN_ID}) ids
    )
"""


def forget_deleted(connection: Connection, days: Sequence[date]) -> None:
    """Take out of `matches` the transactions that these days no longer have. Those that retention dropped stay."""
    days = sorted(set(days) & set(partition_days(connection)))
    if days and connection.scalar(text(FORGET), {"days": days}):
        connection.execute(text(COUNT_ALL))


def search(connection: Connection, changed: Sequence[date], thorough: bool) -> None:
    """Copy to `matches` the transactions of the queued ids, and of any id on the days that changed."""
    connection.execute(text(SCRATCH))
    days = connection.scalars(select(joined_days.c.utc_day).order_by(joined_days.c.utc_day.desc())).all()
    if changed:
        _match(connection, changed, f"t.id IN ({OPEN_IDS})", rescore=True)
    connection.execute(text(SEEK_QUEUED))
    # Few ids are left by the time it is far back, so each step can take in more days than the last.
    start, end = 0, FIRST_DAYS
    while start < len(days) and _match_ids(connection, days[start:end], "SELECT id FROM sought"):
        start, end = end, end * 2
    if thorough:
        _sweep(connection, days)
    else:
        connection.execute(text(f"INSERT INTO {unswept_labels} SELECT id FROM found ON CONFLICT DO NOTHING"))
    connection.execute(text(COUNT_FOUND))


def _sweep(connection: Connection, days: Sequence[date]) -> None:
    """Look wherever the search has not: for all ids on the days that changed, and on all days for the new ids."""
    unswept = connection.scalars(text(f"UPDATE {joined_days} SET swept = true WHERE NOT swept RETURNING utc_day")).all()
    _match_ids(connection, unswept, f"SELECT id FROM {matches}")
    ids = f"SELECT transaction_id FROM {unswept_labels} UNION SELECT id FROM found"
    _match_ids(connection, sorted(set(days) - set(unswept)), ids)
    connection.execute(text(f"DELETE FROM {unswept_labels}"))


def _match_ids(connection: Connection, days: Sequence[date], ids: str) -> bool:
    """Return whether there were any ids to look for."""
    count = connection.scalar(text(f"SELECT count(*) FROM ({ids} LIMIT {PROBED_IDS}) ids"))
    if days and count >= PROBED_IDS:
        # Rows written in this transaction have no statistics, so Postgres would ask each day's index for each id.
        connection.execute(text("SET LOCAL enable_nestloop = off"))
        _match(connection, days, f"t.id IN ({ids})")
        connection.execute(text("SET LOCAL enable_nestloop TO DEFAULT"))
    elif days and count:
        _match(connection, days, f"t.id = ANY(ARRAY({ids} ORDER BY 1))")
    return bool(count)


def _match(connection: Connection, days: Sequence[date], chosen: str, rescore: bool = False) -> None:
    connection.execute(text(MATCH.format(chosen=chosen)), {"days": list(days), "first": min(days), "rescore": rescore})
