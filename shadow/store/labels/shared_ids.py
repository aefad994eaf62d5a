"""Settles which payment a label is about, where several have its id.

A label that names the card of some of them is about those. Of what is left, it goes to the day of the last payment made
before the report, or else of the first. If that day has several, the label is ambiguous.
"""

from sqlalchemy import Connection, text

from shadow.store.labels.log import ERASED_CARD, HISTORY, REVIEWS
from shadow.store.labels.search import COUNT_ALL, OWN_ID
from shadow.store.tables.labels import label_counts, label_events, label_kinds, label_targets, matches, waiting_labels
from shadow.store.tables.traffic import conflict_ids, transactions

ANY_ARE_SHARED = f"SELECT on_several_days > 0 OR EXISTS (SELECT FROM {conflict_ids}) FROM {label_counts}"
# OFFSET 0 holds the planner to the index, also without statistics.
MATCH_CONFLICTS = f"""
    INSERT INTO {matches} SELECT t.* FROM {conflict_ids} c, LATERAL (
        SELECT * FROM {transactions} WHERE utc_day = c.utc_day AND id = c.stored_id OFFSET 0
    ) t
    WHERE EXISTS (SELECT FROM {label_events} WHERE transaction_id = c.id)
      AND NOT EXISTS (SELECT FROM {matches} WHERE utc_day = c.utc_day AND id = c.stored_id)
    ON CONFLICT DO NOTHING
"""
# A payment's own label and the answer to a sampled review name the stored id, and so leave no doubt.
FIND_TARGETS = f"""
    WITH payments AS (
        SELECT {OWN_ID} AS own_id, id, utc_day, time, coalesce(card, {ERASED_CARD}) AS card,
               count(*) OVER (PARTITION BY {OWN_ID}) AS sharing
        FROM {matches}
    ), pairs AS (
        SELECT key, id, utc_day, time, reported_at, CASE WHEN card = ANY(coalesce(
            cards, max(cards) FILTER (WHERE dispute_id IS NOT NULL) OVER (PARTITION BY own_id, dispute_id)
        )) THEN card END AS named
        FROM payments JOIN {label_events} ON transaction_id = own_id
        WHERE (sharing > 1 OR id <> own_id) AND source NOT IN ('{HISTORY}', '{REVIEWS}')
    ), judged AS (
        SELECT *, count(named) OVER (PARTITION BY key) AS fitting,
               count(*) OVER (PARTITION BY key, named, utc_day) > 1 AS ambiguous,
               first_value(utc_day) OVER (
                   PARTITION BY key, named ORDER BY time > reported_at, abs(extract(epoch FROM time - reported_at))
               ) AS chosen_day
        FROM pairs
    )
    INSERT INTO {label_targets}
    SELECT key, id, utc_day, ambiguous FROM judged WHERE utc_day = chosen_day AND (named IS NOT NULL OR fitting = 0)
"""
STOP_WAITING = f"DELETE FROM {waiting_labels} WHERE transaction_id IN (SELECT {OWN_ID} FROM {label_targets})"
COUNT_AMBIGUOUS = f"""
    SELECT count(DISTINCT transaction_id)
    FROM {label_targets} JOIN {label_events} USING (key) JOIN {label_kinds} USING (kind)
    WHERE ambiguous AND fraud IS NOT FALSE
"""


def settle_shared_ids(connection: Connection) -> None:
    """Work out `label_targets` anew, once `matches` has the payments that are stored under the labels' own ids."""
    connection.execute(label_targets.delete())
    if connection.scalar(text(ANY_ARE_SHARED)):
        if connection.execute(text(MATCH_CONFLICTS)).rowcount:
            connection.execute(text(COUNT_ALL))
        connection.execute(text(FIND_TARGETS))
        connection.execute(text(STOP_WAITING))


def ambiguity_sentence(ids: int) -> str:
    return (
        f"Ambiguous labels: {ids:,}. Several payments of one day have such a label's id, and they stay pending. "
        "Load the label again with its card, in the column that labels.card names."
    )
