"""Reads the stored features of a sample of payments, for `analysis.shared_traits`."""

from collections import Counter

import numpy as np
import polars as pl
from sqlalchemy import Connection

from shadow.config import Settings
from shadow.domain.columns import FEATURE, segment, stacked
from shadow.store.transactions.features import KEY, read_features

MOST_ROWS = 3000
# A day's features are read whole, however few of its rows are wanted.
MOST_DAYS = 7
# A feature that was not stored for a payment would read as a missing value, so it has to be there for nearly all.
LEAST_STORED = 0.95


def sample_features(
    connection: Connection, settings: Settings, *groups: pl.DataFrame, most_days: int = MOST_DAYS
) -> list[pl.DataFrame]:
    """Give a sample of each group of rows with its `id`, `time`, `card`, `amount`, segments and features.

    The rows are the evidence's, such as its top rows. Each sample is of the last `most_days` UTC days that its group
    has, and a day that groups share is read once. Where retention has deleted the features, the rest is still given.
    Use a snapshot.
    """
    left_out = _no_traits(settings)
    segments = [name for name in settings.transactions.stored_segments if name not in left_out]
    columns = [*KEY, "card", "amount", *map(segment, segments)]
    samples = [_sample(rows.select(pl.selectors.by_name(columns, require_all=False)), most_days) for rows in groups]
    keys = pl.concat(sample.select(KEY) for sample in samples).unique()
    unwanted = {FEATURE + name for name in (*left_out, *segments, settings.transactions.amount) if name}
    parts = []
    for (day,), wanted in keys.group_by(pl.col("time").dt.date().alias("day")):
        for _, stored in read_features(connection, day):
            names = [name for name in stored.columns if name.startswith(FEATURE) and name not in unwanted]
            if (part := stored.select(*KEY, *names).join(wanted, on=KEY, how="semi")).height:
                parts.append(part)
    return [_with_features(sample, parts) for sample in samples]


def _no_traits(settings: Settings) -> set[str | None]:
    """Name the fields that identify a payment or say what became of it: "declined" is no trait of a flag."""
    fields, declines = settings.transactions, settings.declines
    of_models = (name for model in settings.models.values() for name in (model.field, model.latency_field))
    of_declines = (declines.field, declines.propensity) if declines else ()
    return {fields.id, fields.time, fields.card, fields.label, *of_models, *of_declines}


def _sample(rows: pl.DataFrame, most_days: int) -> pl.DataFrame:
    day = pl.col("time").dt.date()
    rows = rows.drop_nulls(KEY).filter(day.rank("dense", descending=True) <= most_days).sort(KEY)
    return rows[np.random.default_rng(0).permutation(len(rows))[:MOST_ROWS]]


def _with_features(sample: pl.DataFrame, parts: list[pl.DataFrame]) -> pl.DataFrame:
    """Leave out the rows whose features are gone, unless that is most of them."""
    parts = [part.join(sample, on=KEY, how="semi") for part in parts]
    stored: Counter[str] = Counter()
    for part in parts:
        stored.update(dict.fromkeys(part.columns, part.height))
    if stored["id"] <= len(sample) / 2:
        return sample
    features = stacked(parts).select(sorted(name for name in stored if stored[name] >= LEAST_STORED * stored["id"]))
    return sample.join(features.unique(KEY, keep="last"), on=KEY, maintain_order="left")
