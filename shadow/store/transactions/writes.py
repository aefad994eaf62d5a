"""Writes a batch of scored transactions."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import polars as pl
import psycopg
from sqlalchemy import Connection, func
from sqlalchemy.dialects.postgresql import insert

from shadow.domain.columns import score, segment
from shadow.domain.events import EventRule
from shadow.errors import UnavailableError
from shadow.store.db.frames import array_literal, quoted
from shadow.store.labels.log import append_history
from shadow.store.models.catalog import Layout, Version, count_scored
from shadow.store.models.timings import write_timings
from shadow.store.tables.traffic import failures
from shadow.store.transactions.events import Merged, find_earlier, insert_rows, merge_batch
from shadow.store.transactions.features import queue_repair, write_features
from shadow.store.transactions.repeats import are_repeats
from shadow.store.transactions.traffic import count_changes

MOST_ATTEMPTS = 100
TRIED_AS_REPEATS = 10


@dataclass(frozen=True)
class ScoredBatch:
    rows: pl.DataFrame
    """A transaction's single values, `fraud` for its own label, and the score, segment, feature and latency columns."""
    layouts: Sequence[Layout]
    """Those of the rows. They have the same models and segments in the same places, and differ in versions."""
    failures: Mapping[str, Mapping[str, int]]
    """Per model, how many rows failed for each reason."""
    seconds: Mapping[str, float]
    """The time that each model took here, if it ran here."""
    logged: Collection[str]
    """The models whose latency column came with the messages."""
    versioned: Collection[str]
    """The models whose version came with the messages."""


@dataclass(frozen=True)
class Written:
    new: int = 0
    updates: int = 0
    """Events of payments that were there already, other than repeats."""
    filled: int = 0
    conflicts: int = 0


def store_batch(connection: Connection, batch: ScoredBatch, rule: EventRule, *, expect_repeats: bool) -> Written:
    """Write the batch, whose days' partitions must exist. Safe to repeat. `expect_repeats` changes only the speed."""
    if batch.rows.is_empty():
        return Written()
    layout = batch.layouts[0]
    rows = batch.rows.with_columns(
        segments=array_literal([quoted(pl.col(segment(name))) for name in layout.segments]),
        scores=array_literal([pl.col(score(each.model)).cast(pl.String) for each in layout.versions]),
    )
    # Left for `reconcile`, an update that carries no score would count as a failure of the champion.
    unscored = rows.filter(pl.col(score(layout.production.model)).is_null()) if layout.production else rows.clear()
    merged = _write_rows(connection, rows, layout, rule, find_earlier(connection, unscored, rule.days), expect_repeats)
    new = merged.inserted
    write_features(connection, new)
    append_history(connection, new)
    # Last, as other workers wait on these rows until the commit.
    count_changes(connection, merged.changes)
    if new.height:
        _count_failures(connection, batch, new)
        for version, its_rows in _by_version(new, batch.layouts):
            name, scored = version.model, batch.rows[score(version.model)].count()
            seconds = batch.seconds.get(name, 0)
            write_timings(connection, its_rows, version.id, name, name in batch.logged, scored, seconds)
            if name in batch.versioned:
                count_scored(connection, version, its_rows.filter(pl.col(score(name)).is_not_null())["time"])
    return Written(merged.total("transactions"), merged.updates, merged.filled, merged.total("conflicts"))


def _write_rows(
    connection: Connection,
    rows: pl.DataFrame,
    layout: Layout,
    rule: EventRule,
    earlier: pl.DataFrame,
    expect_repeats: bool,
) -> Merged:
    """Try a bare COPY, which is all that new payments need, and merge if the index refuses it."""
    for _ in range(MOST_ATTEMPTS):
        # Either error means that another row has one of the ids, or that another worker is writing one now.
        with suppress(psycopg.errors.UniqueViolation, psycopg.errors.DeadlockDetected), connection.begin_nested():
            news = rows
            # A feed of updates is spared looking all its rows up twice.
            if expect_repeats and are_repeats(connection, rows.head(TRIED_AS_REPEATS), layout).any():
                is_repeat = are_repeats(connection, rows, layout)
                queue_repair(connection, rows.filter(is_repeat))
                news = rows.filter(~is_repeat)
            if news.height and (expect_repeats or earlier.height):
                return merge_batch(connection, news, earlier, rule)
            insert_rows(connection, news)
            return Merged(news, news.select("time", transactions=1, unreconciled=1, conflicts=0))
        expect_repeats = True
    raise UnavailableError("Other workers kept storing the same ids. Try again.")


def _by_version(rows: pl.DataFrame, layouts: Sequence[Layout]) -> Iterator[tuple[Version, pl.DataFrame]]:
    """Give each version with the rows that it scored, in one order for all workers, so that they cannot deadlock."""
    versions = {version.id: version for layout in layouts for version in layout.versions}
    for number, version in sorted(versions.items()):
        its_layouts = [layout.id for layout in layouts if any(each.id == number for each in layout.versions)]
        yield version, rows if len(its_layouts) == len(layouts) else rows.filter(pl.col("layout").is_in(its_layouts))


def _count_failures(connection: Connection, batch: ScoredBatch, new: pl.DataFrame) -> None:
    uncounted = {model: dict(reasons) for model, reasons in batch.failures.items()}
    for version, rows in _by_version(new, batch.layouts):
        left = rows[score(version.model)].null_count()
        for reason, count in sorted(uncounted.get(version.model, {}).items()):
            if counted := min(count, left):
                left -= counted
                uncounted[version.model][reason] -= counted
                row = insert(failures).values(
                    hour=func.date_trunc("hour", func.now()), version_id=version.id, reason=reason, transactions=counted
                )
                total = {"transactions": failures.c.transactions + counted}
                connection.execute(row.on_conflict_do_update(failures.primary_key, set_=total))
