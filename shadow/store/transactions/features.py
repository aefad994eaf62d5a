"""Features, kept as one compressed Arrow value per batch and UTC day, for drift and backtests."""

from collections.abc import Callable, Iterator, Sequence
from datetime import date, datetime, timedelta
from functools import partial

import polars as pl
from polars.selectors import starts_with
from sqlalchemy import Connection, Engine, delete, func, select

from shadow.domain.columns import FEATURE, UNREADABLE
from shadow.store.db.frames import driver, pack, read_blob, unpack
from shadow.store.db.locks import lock
from shadow.store.tables.traffic import feature_repairs, features
from shadow.store.transactions.traffic import count_changes

AGAIN = "again:"
KEY = ["id", "time"]
SMALL = 1000
MERGED_AT_ONCE = 2000


def write_features(connection: Connection, rows: pl.DataFrame) -> None:
    """Keep the rows' `id`, `time` and columns that start with `FEATURE` or `UNREADABLE`."""
    for day, part in _by_day(_features_of(rows)):
        driver(connection).execute(
            f"INSERT INTO {features} (utc_day, transactions, data) VALUES (%s, %s, %b)", (day, part.height, pack(part))
        )


def _features_of(rows: pl.DataFrame) -> pl.DataFrame:
    kept = rows.select(*KEY, starts_with(FEATURE, UNREADABLE))
    return kept if kept.width > len(KEY) else kept.clear()


def _by_day(rows: pl.DataFrame) -> Iterator[tuple[date, pl.DataFrame]]:
    return ((day, part) for (day,), part in rows.group_by(pl.col("time").dt.date().alias("day")))


def read_features(connection: Connection, utc_day: date) -> Iterator[tuple[int, pl.DataFrame]]:
    """Yield the day's stored values, each with its number. Use a snapshot, as small ones get merged."""
    for number in connection.scalars(select(features.c.id).filter_by(utc_day=utc_day).order_by("id")).all():
        yield number, unpack(read_blob(connection, f"SELECT data FROM {features} WHERE id = %s", number))


def merge_small_values(engine: Engine) -> None:
    """Merge what light traffic leaves: batches of a few rows, each with a header larger than its data."""
    small = features.c.transactions < SMALL
    with engine.begin() as connection:
        days = connection.scalars(
            select(features.c.utc_day).where(small).group_by(features.c.utc_day).having(func.count() > 1)
        ).all()
    for day in days:
        taken = MERGED_AT_ONCE
        while taken == MERGED_AT_ONCE:
            with engine.begin() as connection:
                lock(connection, "features")
                some = select(features.c.id).where(small).filter_by(utc_day=day).limit(MERGED_AT_ONCE)
                removal = delete(features).where(features.c.id.in_(some)).returning(features.c.data)
                parts = [unpack(data) for data in connection.scalars(removal)]
                for alike in _by_schema(parts):
                    write_features(connection, alike)
                taken = len(parts)


def _by_schema(parts: Sequence[pl.DataFrame]) -> list[pl.DataFrame]:
    """Join the parts as far as they are alike: a feature can be added, or change its type."""
    alike: dict[object, list[pl.DataFrame]] = {}
    for part in parts:
        alike.setdefault(tuple(part.schema.items()), []).append(part)
    return [pl.concat(group, rechunk=True) for group in alike.values()]


def remove_features(connection: Connection, rows: pl.DataFrame) -> None:
    """Take out the features of each `id` and `time`."""
    for day, unwanted in _by_day(rows):
        _keep(connection, day, partial(pl.DataFrame.join, other=unwanted, on=KEY, how="anti"))


def delete_features(connection: Connection, since: datetime, until: datetime) -> None:
    apply_repairs(connection)
    days = select(features.c.utc_day).distinct()
    last = (until - timedelta.resolution).date()
    for day in connection.scalars(days.where(features.c.utc_day.between(since.date(), last))).all():
        _keep(connection, day, lambda part: part.filter(~pl.col("time").is_between(since, until, "left")))


def _keep(connection: Connection, day: date, choose: Callable[[pl.DataFrame], pl.DataFrame]) -> None:
    for number, part in read_features(connection, day):
        if (kept := choose(part)).height < part.height:
            connection.execute(delete(features).filter_by(id=number))
            write_features(connection, kept)


def queue_repair(connection: Connection, rows: pl.DataFrame) -> None:
    """Let the rows' features fill gaps in the stored ones. It waits, as finding those means reading the whole day."""
    # A file that is loaded again gives the very values that are stored.
    statement = f"""
        INSERT INTO {feature_repairs} (utc_day, data) SELECT %(day)s, %(data)b WHERE NOT EXISTS (
            SELECT FROM {features} WHERE utc_day = %(day)s AND transactions = %(rows)s AND data = %(data)b
        )
    """
    for day, part in _by_day(_features_of(rows)):
        driver(connection).execute(statement, {"day": day, "rows": part.height, "data": pack(part)})


def queue_removal(connection: Connection, rows: pl.DataFrame) -> None:
    for day, part in _by_day(rows.select(KEY)):
        driver(connection).execute(f"INSERT INTO {feature_repairs} (utc_day, data) VALUES (%s, %b)", (day, pack(part)))


def apply_repairs(connection: Connection) -> int:
    """Do what is queued, and return how many transactions gained a feature."""
    lock(connection, "features")
    gained: list[pl.DataFrame] = []
    for day in connection.scalars(select(feature_repairs.c.utc_day).distinct()).all():
        taken = f"DELETE FROM {feature_repairs} WHERE utc_day = %s RETURNING id, data"
        queued = [unpack(data) for _, data in sorted(driver(connection).execute(taken, (day,), binary=True))]
        # Removals come last, so that a repair cannot bring a row back.
        for rows in sorted(_by_schema(queued), key=lambda rows: rows.columns == KEY):
            if rows.columns == KEY:
                remove_features(connection, rows)
            else:
                gained += _repair(connection, day, rows)
    if gained:
        # Rules and drift read features, so the days' digests are stale.
        count_changes(connection, pl.concat(gained))
    return sum(map(len, gained))


def _repair(connection: Connection, day: date, repeats: pl.DataFrame) -> list[pl.DataFrame]:
    """Fill the day's gaps, and give the `KEY` of the rows that gained."""
    if repeats.select(KEY).is_duplicated().any():
        repeats = repeats.sort(pl.sum_horizontal(starts_with(FEATURE).is_null())).unique(KEY, keep="first")
    gained, known = [], [repeats.select(KEY).clear()]
    for number, part in read_features(connection, day):
        pairs = part.join(repeats.rename(lambda name: name if name in KEY else AGAIN + name), on=KEY)
        known.append(pairs.select(KEY))
        if (completed := _completed(pairs)).height:
            connection.execute(delete(features).filter_by(id=number))
            # Apart, as a column on the other rows would read as a missing value, not as one that was never stored.
            write_features(connection, part.join(completed, on=KEY, how="anti"))
            write_features(connection, completed)
            gained.append(completed.select(KEY))
    unknown = repeats.join(pl.concat(known), on=KEY, how="anti")
    write_features(connection, unknown)
    return [*gained, unknown.select(KEY)]


def _completed(pairs: pl.DataFrame) -> pl.DataFrame:
    """Give those of the stored rows that gain from their columns under `AGAIN`, with the gaps filled."""
    gains, columns = [], {}
    for again in pairs.select(starts_with(AGAIN + FEATURE)):
        name = again.name.removeprefix(AGAIN)
        mark = UNREADABLE + name.removeprefix(FEATURE)
        stored = pairs.get_column(name, default=again.clear(pairs.height))
        if not stored.has_nulls():
            continue
        if stored.count():
            again = again.cast(stored.dtype, strict=False)
        gains.append(gain := pl.lit((stored.is_null() & again.is_not_null()) | (name not in pairs.columns)))
        columns[name] = pl.when(gain).then(again).otherwise(stored.cast(again.dtype))
        marks = [pl.col(each) if each in pairs.columns else pl.lit(False) for each in (AGAIN + mark, mark)]
        if mark in pairs.columns or AGAIN + mark in pairs.columns:
            columns[mark] = pl.when(gain).then(marks[0]).otherwise(marks[1])
    return pairs.with_columns(**columns).filter(pl.any_horizontal(False, *gains)).drop(starts_with(AGAIN))
