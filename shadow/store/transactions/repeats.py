"""Finds the rows that are stored already just as they are, which a file that is loaded again mostly holds."""

from collections.abc import Sequence

import polars as pl
from sqlalchemy import Connection

from shadow.domain.columns import ROW, score, segment
from shadow.store.db.frames import read_frame
from shadow.store.models.catalog import Layout
from shadow.store.transactions.events import IDS, as_ids
from shadow.store.transactions.partitions import partition_name

_COMPARED = {"id": ROW["id"], "microseconds": pl.Int64(), "card": ROW["card"], "decision": ROW["decision"]}
_COMPARED |= {"layout": pl.Int32(), "final": ROW["final"], "missing_numbers": pl.String(), "missing_texts": pl.String()}
# A logged row's word need not be that of its own event.
_STORED = f"""
    SELECT id, (date_part('epoch', time - %(midnight)s) * 1e6)::bigint, card, decision, layout, final,
           array_positions(ARRAY[amount, propensity] || scores, NULL), array_positions(currency || segments, NULL)
    FROM {{day}} WHERE id = ANY(ARRAY(SELECT {IDS})) AND logged IS NOT TRUE
"""


def are_repeats(connection: Connection, rows: pl.DataFrame, layout: Layout) -> pl.Series:
    """Mark the rows that bring no other word or card, and could fill no gap but in their features."""
    compared = rows.with_row_index("row").select(
        "row",
        "utc_day",
        "id",
        "card",
        "decision",
        "final",
        pl.col("layout").cast(pl.Int32),
        microseconds=pl.col("time").dt.epoch("us") % 86_400_000_000,
        missing_numbers=_null_places(["amount", "propensity", *(score(each.model) for each in layout.versions)]),
        missing_texts=_null_places(["currency", *map(segment, layout.segments)]),
    )
    marks = pl.repeat(False, rows.height, eager=True)
    for (day,), part in compared.group_by("utc_day"):
        parameters = as_ids(part) | {"midnight": f"{day} 00:00Z"}
        stored = read_frame(connection, _STORED.format(day=partition_name(day)), _COMPARED, parameters)
        marks.scatter(part.join(stored, on=list(_COMPARED), how="semi", nulls_equal=True)["row"], True)
    return marks


def _null_places(columns: Sequence[str]) -> pl.Expr:
    """Spell the places of the null ones as Postgres spells an array."""
    places = (pl.when(pl.col(name).is_null()).then(pl.lit(str(place))) for place, name in enumerate(columns, 1))
    return pl.concat_str(pl.lit("{"), pl.concat_str(places, separator=",", ignore_nulls=True), pl.lit("}"))
