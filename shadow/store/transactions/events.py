"""Merges the events that share an id into their payments.

A payment's row is its earliest event, with the word of its latest. Once it has two events, all of them are in
`payment_events`, from which the word is worked out again each time. So repeats and the order of arrival cannot matter.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta

import polars as pl
from sqlalchemy import Connection, text

from shadow.domain.columns import ROW, conform
from shadow.domain.events import EventRule
from shadow.store.db.frames import copy_in, read_frame, records
from shadow.store.db.locks import lock
from shadow.store.labels.log import append_history
from shadow.store.models.catalog import Layout, read_layouts
from shadow.store.tables.traffic import conflict_ids, payment_events, transactions
from shadow.store.transactions.features import queue_removal
from shadow.store.transactions.partitions import partition_days, partition_name
from shadow.store.transactions.repair import FACTS, fill_in, listed_scores

# A day's second payment with an id is stored as "a (conflict 2)", so that an id and a day stay the key of every table.
CONFLICT = " (conflict "
_NUMBER = r" \(conflict (\d{1,9})\)$"
KEY = pl.Schema({"id": pl.String(), "utc_day": pl.Date()})
LOGGED, STORED, NEW = range(3)
EVENT = {name: ROW[name] for name in ("id", "time", "card", "amount", "decision")} | {"score": pl.Float64()}
_MARKS = dict.fromkeys(("conflict", "logged", "card_erased"), pl.Boolean())
_STORED = {name: ROW[name] for name in ("id", "time", "decision", "declined")} | FACTS | _MARKS
IDS = "json_array_elements_text(%(ids)s::json -> 0 -> 'id')"
_STORED_KEY = {"id": "stored_id", "utc_day": "utc_day"}
_MARK = """
    UPDATE {day} t SET decision = changed.decision, conflict = changed.conflict, logged = changed.logged,
        declined = CASE WHEN changed.declined IS NOT NULL THEN t.declined END
    FROM {changed} WHERE t.id = changed.id
"""


@dataclass(frozen=True)
class Merged:
    """What a merge has done. The caller counts `changes`."""

    inserted: pl.DataFrame
    """The batch's rows that were stored, under their stored ids."""
    changes: pl.DataFrame
    """For `count_changes`."""
    updates: int = 0
    filled: int = 0

    def total(self, count: str) -> int:
        return int(self.changes[count].sum())


def insert_rows(connection: Connection, rows: pl.DataFrame) -> None:
    """Raises UniqueViolation if a day has one of the ids already."""
    if rows.height:
        # In the index's order, which is quicker, and in which two workers with the same rows cannot deadlock.
        stored = rows.select(each.name for each in transactions.c if each.name in rows.columns).sort(list(KEY))
        days = rows["utc_day"].unique()
        copy_in(connection, partition_name(days[0]) if len(days) == 1 else transactions, stored)


def find_earlier(connection: Connection, rows: pl.DataFrame, days: int) -> pl.DataFrame:
    """Give the `KEY` of whatever has these rows' ids, up to so many days before them."""
    if not (days and rows.height):
        return pl.DataFrame(schema=KEY)
    query = f"""
        SELECT id, utc_day FROM {transactions}
        WHERE utc_day BETWEEN %(first)s - {days} AND %(last)s AND id = ANY(ARRAY(SELECT {IDS}))
    """
    span = {"first": rows["utc_day"].min(), "last": rows["utc_day"].max()}
    return read_frame(connection, query, KEY, span | as_ids(rows))


def merge_batch(connection: Connection, rows: pl.DataFrame, earlier: pl.DataFrame, rule: EventRule) -> Merged:
    """Store rows that may be repeats, updates or conflicts, of their own days' payments or of the `earlier` ones."""
    lock(connection, "events")
    return _merge(connection, pl.concat([rows.select(KEY.names()), earlier]).with_columns(_plain_id()), rule, rows)


def merge_stored(connection: Connection, keys: pl.DataFrame, rule: EventRule) -> Merged:
    """Merge the stored rows that have these ids on these days."""
    lock(connection, "events")
    no_rows = pl.DataFrame(schema={**_STORED, **KEY, "fraud": pl.Boolean}).drop(_MARKS)
    return _merge(connection, keys, rule, no_rows)


def _merge(connection: Connection, keys: pl.DataFrame, rule: EventRule, rows: pl.DataFrame) -> Merged:
    layouts, rows = read_layouts(connection), rows.with_row_index("row")
    days = partition_days(connection)
    events = _gather(connection, keys, rows, layouts, days, rule.days)
    is_alone = (pl.col("origin") == NEW) & pl.col("id").is_unique()
    plain = rows[events.filter(is_alone)["row"]]
    events = rule.number_payments(_with_owners(events.filter(~is_alone)))
    events = _with_heads(events)
    heads = _heads(events, rule)
    head_columns = heads.select("payment", "time", "final", "is_erased", "name").rename(
        lambda name: name if name == "payment" else f"head_{name}"
    )
    events = events.join(head_columns, on="payment", maintain_order="left")

    removed = events.filter((pl.col("origin") == STORED) & ~pl.col("is_head"))
    _by_day(connection, "DELETE FROM {day} t USING {changed} WHERE t.id = changed.id", removed.select(**_STORED_KEY))
    queue_removal(connection, removed.select("time", id="stored_id"))
    marks = {"decision": "word", "conflict": "is_conflict", "logged": "has_history"}
    new_heads = heads.filter(origin=NEW)
    inserted = rows[new_heads["row"]].with_columns(new_heads.select(id="name", **marks))
    inserted = pl.concat([plain, inserted], how="diagonal")
    insert_rows(connection, inserted)
    if (renamed := new_heads.filter(pl.col("name") != pl.col("id"))).height:
        copy_in(connection, conflict_ids, renamed.select("id", "utc_day", stored_id="name"))
    changed = heads.filter(
        pl.col("origin") == STORED,
        pl.col("stored_word").ne_missing(pl.col("word"))
        | (pl.col("conflict") != pl.col("is_conflict"))
        | (pl.col("logged") != pl.col("has_history")),
    )
    # A word takes the place of `declined`, where that is on record only for want of one.
    on_record = pl.when(pl.col("word").is_null() | (not rule.words_decide)).then("declined")
    _by_day(connection, _MARK, changed.select(**_STORED_KEY, **marks, declined=on_record))
    updates = _log(connection, events, heads)
    # An update that never is a row escapes `reconcile`, though a row of another day may belong with it. Not so one
    # on the last day there is, if it has its payment's day or if `find_earlier` has looked for it.
    is_looked_for = (pl.col("utc_day") == pl.col("head_time").dt.date()) | pl.col("score").is_null()
    is_placed = (is_looked_for & (pl.col("utc_day") >= max(days, default=date.min))) | (not rule.days)

    others = events.filter(pl.col("origin") == NEW, ~pl.col("is_head"))
    others = rows[others["row"]].with_columns(others.select("payment", pl.col("^head_.*$"), id="head_name"))
    is_repeat = pl.col("time") == pl.col("head_time")
    append_history(connection, others.filter(~(is_repeat & pl.col("head_final"))))
    filled = fill_in(connection, others.filter(is_repeat), heads, layouts)

    # A row that gets its first word may turn out to be the update of another day's payment.
    got_word = pl.col("stored_word").is_null() & pl.col("word").is_not_null()
    conflicts = pl.col("is_conflict").cast(pl.Int32)
    changes = [
        plain.select("time", transactions=1, unreconciled=1),
        new_heads.select("time", transactions=1, unreconciled=1, conflicts=conflicts),
        removed.select("time", transactions=-1, conflicts=-pl.col("conflict").cast(pl.Int32)),
        changed.select("time", unreconciled=got_word, conflicts=conflicts - pl.col("conflict")),
        filled.select("time"),
        updates.filter(~is_placed).select(time="head_time", unreconciled=1),
    ]
    return Merged(inserted.drop("row"), pl.concat(changes, how="diagonal_relaxed"), updates.height, filled.height)


def _gather(
    connection: Connection,
    keys: pl.DataFrame,
    rows: pl.DataFrame,
    layouts: Sequence[Layout],
    days: Sequence[date],
    reach: int,
) -> pl.DataFrame:
    """Put the ids' logged events, their stored rows and the new rows into one frame."""
    query = f"SELECT {', '.join(EVENT)} FROM {payment_events} WHERE id = ANY(ARRAY(SELECT {IDS}))"
    logged = read_frame(connection, query, EVENT, as_ids(keys))
    logged_days = logged.select("id", utc_day=pl.col("time").dt.date())
    # Each later event lets the payment reach so much further.
    ends = logged_days.group_by("id").agg(first=pl.min("utc_day"), last=pl.max("utc_day"))
    beyond = pl.date_ranges(pl.col("first") + timedelta(reach + 1), pl.col("last") + timedelta(reach))
    further = ends.filter(pl.col("first") < pl.col("last")).select("id", utc_day=beyond).explode("utc_day")
    keys = pl.concat([keys, logged_days, further]).filter(pl.col("utc_day").is_in(days)).unique()
    parts = [pl.DataFrame(schema=_STORED)]
    for (day,), part in keys.sort("id").group_by("utc_day"):
        # The range takes in the id's conflicts. OFFSET 0 holds the planner to the index, also without statistics.
        query = f"""
            SELECT {", ".join(_STORED)} FROM {IDS} sought, LATERAL (
                SELECT * FROM {partition_name(day)}
                WHERE id >= sought AND id < sought || ' )' AND (id = sought OR starts_with(id, sought || '{CONFLICT}'))
                OFFSET 0
            ) t
        """
        parts.append(read_frame(connection, query, _STORED, as_ids(part)))
    stored = pl.concat(parts).with_columns(pl.col(list(_MARKS)).fill_null(False))
    stored = stored.with_columns(
        stored_id="id", stored_word="decision", decision=pl.when(~pl.col("logged")).then("decision"), origin=STORED
    )
    new = rows.select("row", "id", "time", "decision", *FACTS, origin=NEW)
    scored = pl.concat([stored, new], how="diagonal").with_columns(id=_plain_id(), score=_champion_score(layouts))
    events = pl.concat([logged.with_columns(origin=LOGGED), scored], how="diagonal")
    # Of one event's copies, a logged or stored one counts, and then the fullest.
    gaps = pl.sum_horizontal(pl.col("card", "amount", "score").is_null()).cast(pl.Int64)
    rank = (pl.col("origin") * 4 + gaps) * (rows.height + 1) + pl.col("row").fill_null(0)
    return events.with_columns(utc_day=pl.col("time").dt.date(), rank=rank)


def _with_owners(events: pl.DataFrame) -> pl.DataFrame:
    """Keep a day's stored payments apart even where one has no card, as after an erasure."""
    is_stored, card = pl.col("origin") == STORED, pl.col("card")
    needs_stand_in = is_stored & card.is_null() & (is_stored.sum().over("id", "utc_day") > 1)
    if not events.select(needs_stand_in.any()).item():
        return events.with_columns(owner=card)
    events = events.with_columns(spare_card=pl.when(~is_stored.any().over("id", "card")).then(card))
    by_name = pl.col("stored_id").hash().reinterpret(signed=True)
    stand_in = pl.coalesce(pl.col("spare_card").max().over("id", "time"), by_name)
    return events.with_columns(owner=pl.when(needs_stand_in).then(stand_in).otherwise(card)).drop("spare_card")


def _with_heads(events: pl.DataFrame) -> pl.DataFrame:
    """Mark the event that is each payment's row: the earliest, passing over those that carry nothing but a word."""
    has_row, time = pl.col("origin") != LOGGED, pl.col("time")
    has_facts = pl.any_horizontal(pl.col("card", "amount", "score").is_not_null())
    may_lead = has_row & (time >= pl.when(has_row & has_facts).then(time).min().over("payment")).fill_null(True)
    return events.with_columns(is_head=may_lead & pl.struct("payment", may_lead).is_first_distinct())


def _heads(events: pl.DataFrame, rule: EventRule) -> pl.DataFrame:
    """Give the row that stands for each payment, with its `word` and the `name` that it is stored under."""
    is_stored, time, word = pl.col("origin") == STORED, pl.col("time"), pl.col("word_number")
    # Numbers, as the least and greatest text of each group take far longer to find.
    numbered = events.with_columns(word_number=pl.col("decision").rank("dense"))
    summaries = numbered.group_by("payment").agg(
        has_history=(pl.col("origin").min() == LOGGED) | (time.min() < time.max()) | (word.min() < word.max()),
        was_stored=is_stored.any(),
    )
    stored = events.filter(is_stored)
    names = stored.select("payment", "utc_day", name="stored_id").unique(["payment", "utc_day"], keep="first")
    heads = (
        events.filter("is_head")
        .join(summaries.fill_null(False), on="payment")
        .join(rule.standing_words(events), on="payment", how="left")
        .join(names, on=["payment", "utc_day"], how="left")
    )
    heads = heads.update(_free_names(heads.filter(pl.col("name").is_null()), stored), on="payment")
    shares_id = (pl.col("id") == pl.col("id").shift()) & (pl.col("utc_day").to_physical().diff() <= rule.days)
    return heads.sort("id", "time", "payment").with_columns(
        is_conflict=(pl.col("conflict") | shares_id).fill_null(False),
        is_erased=(pl.col("card_erased") & pl.col("card").is_null()).fill_null(False),
    )


def _free_names(payments: pl.DataFrame, stored: pl.DataFrame) -> pl.DataFrame:
    """Give each `payment` a `name` that its day does not have yet: its id, or else its id with the next number."""
    number = pl.col("stored_id").str.extract(_NUMBER).cast(pl.Int64).fill_null(1)
    taken = stored.join(payments, on=list(KEY), how="semi").group_by(*KEY).agg(taken=number.max())
    payments = payments.join(taken, on=list(KEY), how="left").sort("time", "payment")
    number = pl.col("taken").fill_null(0) + pl.int_range(1, pl.len() + 1).over(*KEY)
    suffixed = pl.format("{}" + CONFLICT + "{})", "id", number)
    return payments.select("payment", name=pl.when(number == 1).then("id").otherwise(suffixed))


def _log(connection: Connection, events: pl.DataFrame, heads: pl.DataFrame) -> pl.DataFrame:
    """Log the events that are not logged yet, and give those of the batch that were news of a known payment."""
    events = events.join(heads.select("payment", "has_history", "was_stored"), on="payment", maintain_order="left")
    is_news = pl.struct("payment", "time").is_first_distinct() | (
        pl.struct("payment", "time", "decision").is_first_distinct() & pl.col("decision").is_not_null()
    )
    news = events.filter(is_news & (pl.col("origin") != LOGGED))
    unlogged = news.filter("has_history").with_columns(card=pl.when(~pl.col("head_is_erased")).then("card"))
    if unlogged.height:
        copy_in(connection, payment_events, conform(unlogged, EVENT))
    return news.filter(pl.col("origin") == NEW, pl.col("was_stored") | ~pl.col("is_head"))


def _by_day(connection: Connection, statement: str, rows: pl.DataFrame) -> None:
    for (day,), part in rows.group_by("utc_day"):
        complete = statement.format(day=partition_name(day), changed=f"{records(transactions)} changed")
        connection.execute(text(complete), {"records": part.write_json()})


def _plain_id() -> pl.Expr:
    return pl.col("id").str.replace(f"(?s){pl.escape_regex(CONFLICT)}.*", "")


def as_ids(rows: pl.DataFrame) -> dict[str, str]:
    return {"ids": rows.select(pl.col("id").unique(maintain_order=True).implode()).write_json()}


def _champion_score(layouts: Sequence[Layout]) -> pl.Expr:
    places = {
        layout.id: [version.id for version in layout.versions].index(layout.production.id)
        for layout in layouts
        if layout.production
    }
    place = pl.col("layout").replace_strict(places, default=0, return_dtype=pl.Int64)
    return listed_scores(pl.col("scores")).list.get(place, null_on_oob=True)
