"""Erases one card's data."""

from datetime import date

import polars as pl
from sqlalchemy import Connection, Engine, delete, select, text, update

from shadow.config import Settings
from shadow.domain.columns import ROW
from shadow.store.db.frames import read_frame
from shadow.store.db.locks import lock
from shadow.store.labels.log import ERASED_CARD
from shadow.store.tables.labels import label_events, matches
from shadow.store.tables.service import rejects
from shadow.store.tables.traffic import digests, payment_events, transactions
from shadow.store.transactions.digests import read_digests, read_pruned_day, refresh_digests, write_digest
from shadow.store.transactions.features import apply_repairs, remove_features
from shadow.store.transactions.traffic import count_changes
from shadow.store.transactions.watermark import read_watermark

ERASE_FROM_LABELS = f"""
    UPDATE {label_events} SET cards = array_replace(cards, :card, {ERASED_CARD}) WHERE :card = ANY(cards)
"""


def erase_card(engine: Engine, settings: Settings, card: int) -> int:
    """Take the card and the features off its transactions, delete its rejects, and return how many it had.

    The transactions' scores and labels stay in the figures, with nothing that ties them to the card or each other.
    """
    refresh_digests(engine, settings)  # while the rules can still read the card's features
    with engine.begin() as connection:
        for name in ("join", "digests", "events"):
            lock(connection, name)
        apply_repairs(connection)
        statement = (
            f"UPDATE {transactions} SET card = NULL, card_erased = true WHERE card = %(card)s RETURNING id, time"
        )
        payments = read_frame(connection, statement, {"id": ROW["id"], "time": ROW["time"]}, {"card": card})
        times = payments["time"].to_list()
        # Without their card, updates would pass for other payments by their amount or score.
        updates = update(payment_events).filter_by(card=card).where(payment_events.c.time.not_in(times))
        connection.execute(updates.values(amount=None, score=None))
        for table in (matches, payment_events):
            connection.execute(update(table).filter_by(card=card).values(card=None))
        connection.execute(text(ERASE_FROM_LABELS), {"card": card})
        remove_features(connection, payments)
        count_changes(connection, payments)
        connection.execute(delete(rejects).filter_by(card=card))
        pruned = _erase_from_pruned_days(connection, settings, card)
    refresh_digests(engine, settings)
    return payments.height + pruned


def _erase_from_pruned_days(connection: Connection, settings: Settings, card: int) -> int:
    """These digests cannot be made again from the transactions, so they are rewritten."""
    before = read_watermark(connection, settings.timezone).pruned_before or date.min
    count = 0
    for day, revision in connection.execute(select(*digests.c["day", "revision"]).where(digests.c.day < before)):
        for stored in read_digests(connection, day, day, settings.timezone):
            if of_card := int((stored.rows(["card"])["card"] == card).sum()):
                rows = read_pruned_day(connection, day, settings.timezone)
                write_digest(connection, settings, day, rows.with_columns(pl.col("card").replace(card, None)), revision)
                count += of_card
    return count
