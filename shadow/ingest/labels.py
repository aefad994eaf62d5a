"""Writes disputes to the label log, from files and from messages."""

import logging
from collections.abc import Sequence
from datetime import date

import polars as pl
from sqlalchemy import Connection

from shadow import limits
from shadow.config import Settings
from shadow.errors import InputError
from shadow.ingest import set_aside
from shadow.ingest.card_ids import CardIdGuard
from shadow.ingest.disputes.events import Disputes, describe, faults, understand
from shadow.ingest.disputes.plain import label_like, plain_format, unasked_bookings, unread_label
from shadow.ingest.disputes.records import MAY_BE_AN_EVENT, read_rows, recognise
from shadow.ingest.disputes.rows import Record, by_role
from shadow.ingest.kafka.decoding import message_decoder, parse_all
from shadow.masking import mask
from shadow.readers.cards import hash_cards
from shadow.readers.chunk import Kind
from shadow.store.labels.log import Load, append_aliases, append_events, record_load
from shadow.store.transactions.keys import card_key
from shadow.store.transactions.rejects import Reject, store_rejects

log = logging.getLogger(__name__)


def store_disputes(
    connection: Connection,
    settings: Settings,
    source: str,
    name: str,
    disputes: Disputes,
    complete: tuple[date | None, date | None] = (None, None),
    whole: bool = True,
    processor: str | None = None,
) -> int:
    """Return how many events were new. Safe to repeat. Only a `whole` export's own dates imply a period."""
    ids = disputes.rows["transaction_id"]
    for row, cause in CardIdGuard("labels").label_causes(connection, disputes.rows).items():
        raise InputError(f"The label for {mask(ids[row])}: {cause} Nothing was loaded.")
    reported = disputes.reported if whole else (None, None)
    return _append(connection, settings, Load(source, name, *reported, *complete, processor), disputes)


def _append(connection: Connection, settings: Settings, load: Load, disputes: Disputes) -> int:
    record_load(connection, load)
    append_aliases(connection, disputes.aliases)
    return append_events(connection, load.source, _with_hashed_cards(connection, settings, disputes.events))


def _with_hashed_cards(connection: Connection, settings: Settings, events: pl.DataFrame) -> pl.DataFrame:
    """A process without the key still loads the labels, as few of them need their card."""
    cards, events = events["card"], events.drop("card")
    try:
        if cards.count():
            # Apart, as the key's lock would keep consumers from starting until the labels are committed.
            with connection.engine.begin() as keeping:
                key = card_key(keeping, settings)
            return events.with_columns(cards=pl.concat_list(hash_cards(cards, key)))
    except InputError as error:
        log.warning("The labels are loaded without their cards. %s", error)
    return events


class LabelMessages:
    """Reads the labels topic, on which processors' events and the user's own messages may be mixed."""

    def __init__(self, settings: Settings) -> None:
        self.id_guard = CardIdGuard("labels")
        self._settings, self._format = settings, plain_format(settings)
        unread_names = () if settings.labels.label else label_like(settings.labels)
        self._unread = [name for name in unread_names if name not in self._format.wanted]
        unread: dict[str, Kind] = dict.fromkeys(self._unread, "label")
        self._decoder = message_decoder(settings, self._format.wanted | unread, "labels")

    def store(
        self, connection: Connection, source: str, messages: Sequence[bytes | None], locate: set_aside.Locate
    ) -> list[Reject]:
        disputes, rejects = self.read(messages, locate, connection)
        store_rejects(connection, rejects)
        _append(connection, self._settings, Load(source, "", *disputes.reported), disputes)
        log.info("Read %d label messages: %s, %d set aside.", len(messages), describe(disputes), len(rejects))
        return rejects

    def read(
        self,
        messages: Sequence[bytes | None],
        locate: set_aside.Locate,
        connection: Connection | None = None,
    ) -> tuple[Disputes, list[Reject]]:
        """With a `connection`, ids that look like cards are also judged by those that are stored."""
        events = self._events(messages)
        others = [place for place in range(len(messages)) if place not in events]
        places = [place for place, rows in events.items() for _ in rows]
        event_rows, event_causes = read_rows([row for rows in events.values() for row in rows], self._settings)
        plain, plain_causes = self._plain([messages[place] for place in others])
        if connection:
            event_causes |= self.id_guard.label_causes(connection, event_rows)
            plain_causes |= self.id_guard.label_causes(connection, plain)
        causes = {places[row]: cause for row, cause in event_causes.items()}
        causes |= {others[row]: cause for row, cause in plain_causes.items()}
        rejects = [Reject.of("labels", locate(place), causes[place]) for place in sorted(causes)]
        return Disputes(
            pl.concat([set_aside.usable(event_rows, event_causes), set_aside.usable(plain, plain_causes)])
        ), rejects

    def _events(self, messages: Sequence[bytes | None]) -> dict[int, list[Record]]:
        """The rows of each message that is a processor's event, by its place."""
        likely = {
            place: message
            for place, message in enumerate(messages)
            if message and len(message) <= limits.MESSAGE_BYTES and MAY_BE_AN_EVENT.search(message)
        }
        parsed = parse_all(self._settings, list(likely.values()), self._decoder.schemas) if likely else []
        records = zip(likely, parsed, strict=True)
        return {place: event[1] for place, record in records if (event := recognise(record, self._settings.labels.id))}

    def _plain(self, messages: Sequence[bytes | None]) -> tuple[pl.DataFrame, dict[int, str]]:
        labels, format, chunk = self._settings.labels, self._format, self._decoder.decode(messages)
        rows = understand(by_role(chunk.frame, format.columns), format, labels)
        blank = dict.fromkeys((rows["disposition"] == "blank").arg_true(), f"{labels.label} is blank.")
        unread = {f"The field {unread_label(name)}": ~pl.col(name) for name in self._unread}
        causes = blank | faults(rows, format) | unasked_bookings(rows, format, labels)
        return rows, causes | set_aside.causes(chunk, format.essential, unread)
