"""Join label events to their transactions."""

from shadow.ingest.disputes.events import mismatch
from shadow.scheduler.context import Context
from shadow.store.labels.join import count_labels, join_labels, some_transaction_id, waiting_ids
from shadow.store.labels.kinds import ask_about, unknown_reasons

SCHEDULE = "5 * * * *"


def run(context: Context) -> str:
    join_labels(context.engine, context.settings)
    with context.engine.begin() as connection:
        counts, unknown = count_labels(connection), unknown_reasons(connection, context.settings.labels)
        ids = next(iter(waiting_ids(connection, 1)), None), some_transaction_id(connection)
    lines = [f"Transactions with a dispute or another label: {counts.matched:,} matched, {counts.waiting:,} waiting."]
    lines += mismatch(counts.matched, counts.waiting, *ids)
    return "\n".join(lines + [ask_about(unknown)] * bool(unknown))
