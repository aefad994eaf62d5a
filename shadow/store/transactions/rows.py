"""Reads stored transactions back as frames with the columns of `analysis.columns`."""

from collections.abc import Iterable, Mapping
from datetime import UTC, date, datetime, time, timedelta
from typing import Any
from zoneinfo import ZoneInfo

import polars as pl
from sqlalchemy import Connection

from shadow.domain.columns import ROW, VERSION, score, segment, with_day
from shadow.domain.ramp import RAMP, from_stored
from shadow.store.db.frames import read_frame
from shadow.store.models.catalog import Layout, Version, read_layouts
from shadow.store.tables.traffic import transactions

RECORD = ("policy", "decided_by", "production")
LAYOUT = {"layout": pl.Int32}
STORED = {name: kind for name, kind in ROW.items() if name not in ("day", "hour", *RECORD)}


def day_start(day: date, timezone: str) -> datetime:
    return datetime.combine(day, time(), ZoneInfo(timezone)).astimezone(UTC)


def day_bounds(first: date, last: date, timezone: str) -> dict[str, datetime]:
    return {"since": day_start(first, timezone), "until": day_start(last + timedelta(1), timezone)}


def read_day(connection: Connection, day: date, timezone: str) -> pl.DataFrame:
    """Give the day's rows, with their `layout`."""
    bounds = day_bounds(day, day, timezone)
    days = {"first": bounds["since"].date(), "last": (bounds["until"] - timedelta.resolution).date()}
    source = f"{transactions} t WHERE utc_day BETWEEN %(first)s AND %(last)s AND time >= %(since)s AND time < %(until)s"
    return read_rows(connection, source, bounds | days, timezone, LAYOUT)


def read_rows(
    connection: Connection, source: str, parameters: Mapping[str, Any], timezone: str, extra: Mapping[str, Any] = {}
) -> pl.DataFrame:
    """Read `source`, the SQL after FROM, in which `t` has the transactions' columns.

    Each model also gets a `VERSION` column. `extra` names further columns of the source, with their types.
    """
    layouts = read_layouts(connection)
    scores = {f"scores[{n + 1}]": pl.Float64 for n in range(max((len(e.versions) for e in layouts), default=0))}
    values = {f"segments[{n + 1}]": pl.String for n in range(max((len(e.segments) for e in layouts), default=0))}
    columns = {**STORED, **LAYOUT, **scores, **values}
    listed = ", ".join([*(f"t.{name}" for name in columns), *(name for name in extra if name not in columns)])
    rows = read_frame(connection, f"SELECT {listed} FROM {source}", {**columns, **extra}, parameters)
    present = set(rows["layout"].unique())
    layouts = [layout for layout in layouts if layout.id in present]
    record = production_columns(
        (
            pl.col("layout") == layout.id,
            champion,
            pl.col(f"scores[{[v.id for v in layout.versions].index(champion.id) + 1}]"),
        )
        for layout in layouts
        if (champion := layout.production)
    )
    return with_day(rows, timezone).with_columns(**record).select(*ROW, *extra, *_named(layouts))


def production_columns(cases: Iterable[tuple[pl.Expr, Version, pl.Expr]]) -> dict[str, pl.Expr]:
    """Give the `RECORD` columns. A case has some rows, their champion and its score. The first match counts.

    What a champion did by rules is left for `rule_hits.interpret_rules` to fill in.
    """
    choices: dict[str, list[pl.Expr]] = {name: [] for name in RECORD}
    for rows, champion, scores in cases:
        action = pl.lit(None) if champion.policy.rules else champion.policy.action(scores)
        values = pl.lit(champion.entry), pl.lit(champion.id), action
        for name, value in zip(RECORD, values, strict=True):
            choices[name].append(pl.when(rows).then(value))
    return {name: pl.coalesce(*options, None).cast(ROW[name]) for name, options in choices.items()}


def _named(layouts: list[Layout]) -> list[pl.Expr]:
    """Give each place of the arrays its name. Where a row has two versions of a model, the later one counts."""
    places: dict[str, dict[int, pl.Expr]] = {}
    for layout in layouts:
        for place, version in enumerate(layout.versions, 1):
            places.setdefault(score(version.model), {})[layout.id] = pl.col(f"scores[{place}]")
            places.setdefault(VERSION + version.model, {})[layout.id] = pl.lit(version.id, pl.Int32)
        for place, name in enumerate(layout.segments, 1):
            value = pl.col(f"segments[{place}]")
            column, value = (name, from_stored(name, value)) if name.startswith(RAMP) else (segment(name), value)
            places.setdefault(column, {})[layout.id] = value
    return [
        pl.coalesce(pl.when(pl.col("layout") == number).then(value) for number, value in by_layout.items()).alias(name)
        for name, by_layout in places.items()
    ]
