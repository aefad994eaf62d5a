"""Finds the rows that are stored already just as they are, which a file that is loaded again mostly holds."""

from collections.abc import Sequence

import polars as pl
from sqlalchemy import Connection

from shadow.domain.columns import score, segment
from shadow.store.db.frames import driver
from shadow.store.models.catalog import Layout
from shadow.store.transactions.events import IDS, as_ids
from shadow.store.transactions.partitions import partition_name

# Each row as one text, and all of them as one value, which is read several times faster than so many rows.
# A logged row's word need not be that of its own event.
_STORED = f"""
    SELECT array_agg(concat(
        (date_part('epoch', time - %(midnight)s::timestamptz) * 1e6)::bigint, ' ',
        card, ' ', layout, ' ', final::int, ' ',
        array_positions(ARRAY[amount, propensity] || scores, NULL), array_positions(currency || segments, NULL),
        octet_length(decision), ' ', decision, id
    ))
    FROM {{day}} WHERE id = ANY(ARRAY(SELECT {IDS})) AND logged IS NOT TRUE
"""


def are_repeats(connection: Connection, rows: pl.DataFrame, layout: Layout) -> pl.Series:
    """Mark the rows that bring no other time, word or card, and could fill no gap but in their features."""
    stored = [pl.Series(dtype=pl.String)]
    for (day,), ids in rows["utc_day", "id"].group_by("utc_day"):
        parameters = as_ids(ids) | {"midnight": f"{day} 00:00Z"}
        [(texts,)] = driver(connection).execute(_STORED.format(day=partition_name(day)), parameters, binary=True)
        stored.append(f"{day} " + pl.Series(values=texts, dtype=pl.String))
    space = pl.lit(" ")
    as_text = pl.concat_str(
        *("utc_day", space, pl.col("time").dt.epoch("us") % 86_400_000_000, space),
        *("card", space, "layout", space, pl.col("final").cast(pl.Int8), space),
        _null_places(["amount", "propensity", *(score(each.model) for each in layout.versions)]),
        _null_places(["currency", *map(segment, layout.segments)]),
        *(pl.col("decision").str.len_bytes(), space, "decision", "id"),
        ignore_nulls=True,
    )
    return rows.select(as_text.is_in(pl.concat(stored).implode())).to_series()


def _null_places(columns: Sequence[str]) -> pl.Expr:
    """Spell the places of the null ones as Postgres spells an array."""
    places = (pl.when(pl.col(name).is_null()).then(pl.lit(str(place))) for place, name in enumerate(columns, 1))
    return pl.concat_str(pl.lit("{"), pl.concat_str(places, separator=",", ignore_nulls=True), pl.lit("}"))
