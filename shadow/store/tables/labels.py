"""The label log, and what the join derives from it."""

from sqlalchemy import BigInteger, Boolean, Column, Date, Identity, Index, Integer, Table, Text, Uuid, func
from sqlalchemy.dialects.postgresql import ARRAY

from shadow.store.tables import Instant, metadata
from shadow.store.tables.traffic import transaction_columns

label_events = Table(
    "label_events",
    metadata,
    Column("key", Uuid, primary_key=True),
    Column("transaction_id", Text(collation="C"), nullable=False),
    Column("kind", Text, nullable=False),
    Column("reported_at", Instant, nullable=False),
    Column("source", Text, nullable=False),
    Column("dispute_id", Text(collation="C")),
    Column("reason", Text),
    Column("paid_at", Instant),
    Column("loaded_at", Instant, nullable=False, server_default=func.now()),
    # The hashes of the cards that it named. Two rows that differ in nothing else are one event.
    Column("cards", ARRAY(BigInteger)),
    Index("label_events_by_transaction", "transaction_id"),
    Index("label_events_by_report", "reported_at"),
    Index("label_events_by_dispute", "dispute_id", postgresql_where="dispute_id IS NOT NULL"),
)

# Other ids that a processor gave for the same payment. The join moves the events to whichever it finds.
label_aliases = Table(
    "label_aliases",
    metadata,
    Column("transaction_id", Text(collation="C"), primary_key=True),
    Column("alias", Text(collation="C"), primary_key=True),
)

# Each reason that some chargeback has given.
label_reasons = Table("label_reasons", metadata, Column("reason", Text, primary_key=True))

# What each kind of event means under the present settings. `fraud` is null for a dispute that is not understood.
label_kinds = Table(
    "label_kinds",
    metadata,
    Column("kind", Text, primary_key=True),
    Column("fraud", Boolean),
    Column("channel", Text, nullable=False),
    Column("rank", Integer, nullable=False),
)

label_loads = Table(
    "label_loads",
    metadata,
    Column("source", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("first_reported", Instant),
    Column("last_reported", Instant),
    Column("complete_from", Date),
    Column("complete_through", Date),
    # Whose export it was, if its format tells.
    Column("processor", Text),
    Column("loaded_at", Instant, nullable=False, server_default=func.now()),
)

# Ids with events that the join has not looked for yet.
label_queue = Table(
    "label_queue",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    Column("transaction_id", Text(collation="C"), nullable=False),
)

# Ids that the join has looked for and not found.
waiting_labels = Table("waiting_labels", metadata, Column("transaction_id", Text(collation="C"), primary_key=True))

# A copy of each transaction that has an event, so that reports never scan the transactions.
matches = Table(
    "matches", metadata, *transaction_columns(), Index("matches_by_id", "id"), Index("matches_by_time", "time")
)

# Where several payments have an event's id: those of `matches` that it is about, or may be if it is ambiguous.
label_targets = Table(
    "label_targets",
    metadata,
    Column("key", Uuid, primary_key=True),
    Column("id", Text(collation="C"), primary_key=True),
    Column("utc_day", Date, primary_key=True),
    Column("ambiguous", Boolean, nullable=False),
)

joined_days = Table(
    "joined_days",
    metadata,
    Column("utc_day", Date, primary_key=True),
    Column("revision", BigInteger, nullable=False),
    Column("swept", Boolean, nullable=False),
)

# Ids that were found without looking at every day.
unswept_labels = Table("unswept_labels", metadata, Column("transaction_id", Text(collation="C"), primary_key=True))

# One row: the ids in `matches`, counted as they come.
label_counts = Table(
    "label_counts",
    metadata,
    Column("matched", BigInteger, nullable=False),
    Column("on_several_days", BigInteger, nullable=False),
)

# The payments that are legitimate by silence, as of the last join: a row for each value of the segment that splits
# the sources, and one with an empty value for all other payments. The times are null where none are.
settled_period = Table(
    "settled_period",
    metadata,
    Column("since", Instant),
    Column("until", Instant),
    Column("field", Text),
    Column("value", Text, primary_key=True, server_default=""),
)
