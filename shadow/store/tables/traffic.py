"""Transactions, their scores and features, and the digests made from them."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Date,
    Double,
    Identity,
    Index,
    Integer,
    LargeBinary,
    SmallInteger,
    Table,
    Text,
    UniqueConstraint,
    func,
    text,
    true,
)
from sqlalchemy.dialects.postgresql import ARRAY, JSONB

from shadow.store.tables import Instant, metadata

model_versions = Table(
    "model_versions",
    metadata,
    Column("id", Integer, Identity(), primary_key=True),
    Column("model", Text, nullable=False),
    Column("version", Text, nullable=False),
    Column("importance", JSONB),
    Column("higher_is_riskier", Boolean, nullable=False, server_default=true()),
    Column("trained_through", Date),
    UniqueConstraint("model", "version"),
)

thresholds = Table(
    "thresholds",
    metadata,
    Column("id", Integer, Identity(), primary_key=True),
    Column("version_id", Integer, nullable=False),
    Column("threshold", Double),
    Column("role", Text, nullable=False),
    Column("since", Instant, nullable=False, server_default=func.now()),
    Column("rules", JSONB(none_as_null=True)),
)

# Says which model version and which segment each place of a transaction's arrays holds.
layouts = Table(
    "layouts",
    metadata,
    Column("id", Integer, Identity(), primary_key=True),
    Column("versions", ARRAY(Integer), nullable=False),
    Column("segments", ARRAY(Text), nullable=False),
    # The champion's entry in `thresholds` when the transactions were stored, or 0.
    Column("production", Integer, nullable=False, server_default=text("0")),
    UniqueConstraint("versions", "segments", "production"),
)

# These three tell the views what the settings make of the facts. With `production` 0, a range serves any layout.
outcome_words = Table(
    "outcome_words", metadata, Column("word", Text, primary_key=True), Column("outcome", Text, nullable=False)
)
labelled_outcomes = Table("labelled_outcomes", metadata, Column("outcome", Text, primary_key=True))
flagged_scores = Table(
    "flagged_scores",
    metadata,
    Column("version_id", Integer, primary_key=True),
    Column("production", Integer, primary_key=True),
    Column("lowest", Double, nullable=False),
    Column("highest", Double, nullable=False),
    # In place of the range: the key of the rules, and their actions with commas between.
    Column("rules", Text),
    Column("actions", Text),
)

# The number of the rule that fired, 0 for none, or null for a transaction that lacked a field. Each quarter of an
# hour has its usual result, and its hour's count in `traffic_hours` at the time. Only other results are kept as hits.
rule_periods = Table(
    "rule_periods",
    metadata,
    Column("rules", Text, primary_key=True),
    Column("start", Instant, primary_key=True),
    Column("rule", SmallInteger),
    Column("transactions", BigInteger),
)
rule_hits = Table(
    "rule_hits",
    metadata,
    Column("rules", Text, primary_key=True),
    Column("start", Instant, primary_key=True),
    Column("id", Text(collation="C"), primary_key=True),
    Column("rule", SmallInteger),
)


def transaction_columns() -> list[Column[Any]]:
    """List the columns widest first, so that a row needs no padding."""
    return [
        Column("time", Instant, nullable=False),
        Column("amount", Double),
        Column("card", BigInteger),
        Column("propensity", Double),
        Column("utc_day", Date, primary_key=True),
        Column("layout", Integer, nullable=False),
        Column("declined", Boolean),
        Column("final", Boolean, nullable=False),
        Column("id", Text(collation="C"), primary_key=True),
        Column("currency", Text),
        Column("segments", ARRAY(Text), nullable=False),
        Column("scores", ARRAY(Double), nullable=False),
        Column("decision", Text),
        # Null counts as false in these three. An earlier payment has the same id:
        Column("conflict", Boolean),
        # Its events are in `payment_events`, and `decision` is the word of the latest:
        Column("logged", Boolean),
        # If it has no card, loading it again must not give it one:
        Column("card_erased", Boolean),
    ]


transactions = Table("transactions", metadata, *transaction_columns(), postgresql_partition_by="RANGE (utc_day)")

# Every event of each payment that has more than one. `id` is as it came, and `score` is the champion's.
payment_events = Table(
    "payment_events",
    metadata,
    Column("time", Instant, nullable=False),
    Column("amount", Double),
    Column("card", BigInteger),
    Column("score", Double),
    Column("id", Text(collation="C"), nullable=False),
    Column("decision", Text),
    Index("payment_events_by_id", "id"),
    Index("payment_events_by_time", "time"),
)

# The payments that were stored under another id than their own, as their day had that already. Some may be gone since.
conflict_ids = Table(
    "conflict_ids",
    metadata,
    Column("id", Text(collation="C"), nullable=False),
    Column("utc_day", Date, nullable=False),
    Column("stored_id", Text(collation="C"), nullable=False),
)

features = Table(
    "features",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    Column("utc_day", Date, nullable=False),
    Column("transactions", Integer, nullable=False),
    Column("data", LargeBinary, nullable=False),
    Index("features_by_day", "utc_day"),
)

# Features of repeated payments that wait to fill gaps in `features`. With only `id` and `time`, rows to take out.
feature_repairs = Table(
    "feature_repairs",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    Column("utc_day", Date, nullable=False),
    Column("data", LargeBinary, nullable=False),
)

# `revision` rises with every write to the hour, in the same commit, which is how later steps know what is stale.
traffic_hours = Table(
    "traffic_hours",
    metadata,
    Column("hour", Instant, primary_key=True),
    Column("transactions", BigInteger, nullable=False),
    Column("revision", BigInteger, nullable=False),
    Column("first_time", Instant, nullable=False),
    Column("last_time", Instant, nullable=False),
    Column("stored_at", Instant, nullable=False, server_default=func.now()),
    Column("conflicts", BigInteger, nullable=False, server_default=text("0")),
    # How many of its transactions have not been looked for on other days yet.
    Column("unreconciled", BigInteger, nullable=False, server_default=text("0")),
)

failures = Table(
    "failures",
    metadata,
    Column("hour", Instant, primary_key=True),
    Column("version_id", Integer, primary_key=True),
    Column("reason", Text, primary_key=True),
    Column("transactions", BigInteger, nullable=False),
)

# How many transactions each version scored, where the versions come with the messages.
version_hours = Table(
    "version_hours",
    metadata,
    Column("hour", Instant, primary_key=True),
    Column("version_id", Integer, primary_key=True),
    Column("transactions", BigInteger, nullable=False),
)

digests = Table(
    "digests",
    metadata,
    Column("day", Date, primary_key=True),
    Column("timezone", Text, nullable=False),
    Column("format", Integer, nullable=False),
    Column("revision", BigInteger, nullable=False),
    Column("transactions", BigInteger, nullable=False),
    Column("floors", JSONB, nullable=False),
    Column("versions", ARRAY(Integer), nullable=False),
    Column("rest_columns", ARRAY(Text), nullable=False),
    Column("totals", LargeBinary, nullable=False),
    Column("head", LargeBinary, nullable=False),
    Column("details", JSONB, nullable=False, server_default=text("'{}'::jsonb")),
)

digest_columns = Table(
    "digest_columns",
    metadata,
    Column("day", Date, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("data", LargeBinary, nullable=False),
)
