"""Timings, arrivals, promotions, deployments and how far retention has come."""

from sqlalchemy import BigInteger, Boolean, Column, Date, Double, Identity, Integer, SmallInteger, Table, Text, func
from sqlalchemy.dialects.postgresql import JSON, JSONB

from shadow.store.tables import Instant, metadata

latencies = Table(
    "latencies",
    metadata,
    Column("hour", Instant, primary_key=True),
    Column("version_id", Integer, primary_key=True),
    Column("logged", Boolean, primary_key=True),
    Column("bucket", SmallInteger, primary_key=True),
    Column("calls", BigInteger, nullable=False),
)

batch_times = Table(
    "batch_times",
    metadata,
    Column("hour", Instant, primary_key=True),
    Column("version_id", Integer, primary_key=True),
    Column("transactions", BigInteger, nullable=False),
    Column("seconds", Double, nullable=False),
)

arrivals = Table(
    "arrivals",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    Column("arrived_at", Instant, nullable=False, server_default=func.now()),
    Column("passed_over", BigInteger, nullable=False),
    Column("present", JSON, nullable=False),
    Column("missing", JSON, nullable=False),
    Column("decisions", JSON, nullable=False),
)

# The events passed over in each batch of a file. A file can be loaded again, so a batch is known by its ids and times.
file_batches = Table(
    "file_batches",
    metadata,
    Column("fingerprint", Text, primary_key=True),
    Column("passed_over", BigInteger, nullable=False),
)

promotions = Table(
    "promotions",
    metadata,
    Column("id", Integer, Identity(), primary_key=True),
    Column("action", Text, nullable=False),
    Column("model", Text, nullable=False),
    Column("version", Text),
    Column("threshold", Double),
    Column("previous", Text, nullable=False),
    Column("champion_in_settings", Text, nullable=False),
    Column("first_day", Date, nullable=False),
    Column("made_by", Text, nullable=False),
    Column("made_at", Instant, nullable=False, server_default=func.now()),
    Column("reason", Text),
    Column("evidence", JSONB),
    # The model's policy in the settings file, which `threshold` overrules. Null once that has been edited.
    Column("overruled", JSONB(none_as_null=True)),
)

# Each promotion's record, by the promotion's id, as it was written. A trigger refuses any change.
promotion_records = Table(
    "promotion_records",
    metadata,
    Column("promotion", Integer, primary_key=True),
    Column("format", Text, primary_key=True),
    Column("body", Text, nullable=False),
)

# Which model production declined by, from when. A null threshold stands for the one in the settings.
deployments = Table(
    "deployments",
    metadata,
    Column("since", Instant, primary_key=True),
    Column("model", Text, nullable=False),
    Column("threshold", Double),
    Column("made_by", Text, nullable=False),
    Column("made_at", Instant, nullable=False, server_default=func.now()),
)

# At most one row. Days before `closed_before` take no more transactions; those before `pruned_before` have
# only their digests left.
seal = Table(
    "seal",
    metadata,
    Column("timezone", Text, primary_key=True),
    Column("closed_before", Date, nullable=False),
    Column("pruned_before", Date),
)
