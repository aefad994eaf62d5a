"""Caches the results of the dashboard's slow queries for as long as the stored data stays the same."""

import logging
import time
from collections import OrderedDict
from datetime import date, datetime
from threading import Event, Lock
from typing import Any, NamedTuple, TypeVar

from shadow.errors import ShadowError
from shadow.store.monitoring.dashboard import DataState, data_state
from shadow.store.transactions.rows import day_start
from shadow.web.database import Database
from shadow.web.queries import DEFAULT_QUERIES, Query

log = logging.getLogger(__name__)

MOST_OTHER_QUERIES = 8
POLL_SECONDS = 2
# While labels stream in, refreshing the results takes no more than a fifth of the time.
REST_PER_SECOND_OF_WORK = 4
T = TypeVar("T")


class _Entry(NamedTuple):
    data_state: DataState
    result: Any


class QueryCache:
    """Holds the results of the default queries, and of the latest few others."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._entries: OrderedDict[Query[Any], _Entry] = OrderedDict()
        self._running = Lock()

    def latest(self, query: Query[T]) -> tuple[T, bool]:
        """Give a result and whether it is up to date. A default query may get a stale one, to spare the wait."""
        if query in DEFAULT_QUERIES and (entry := self._entries.get(query)):
            state = self._data_state(query)
            if entry.data_state.era == state.era:
                return entry.result, entry.data_state == state
        return self.fresh(query), True

    def fresh(self, query: Query[T]) -> T:
        """Give an up-to-date result. Blocks while this query, or another before it, runs."""
        entry = self._entries.get(query)
        if entry is None or entry.data_state != self._data_state(query):
            # One at a time, which bounds the memory, and lets many requests share one run.
            with self._running:
                entry = self._refresh(query)
        result: T = entry.result
        return result

    def keep_warm(self, stop: Event) -> None:
        """Refresh the default queries until told to stop. An error that repeats is logged once."""
        logged = None
        while not stop.is_set():
            started, failure = time.monotonic(), None
            for query in DEFAULT_QUERIES:
                try:
                    if not stop.is_set():
                        self.fresh(query)
                except Exception as error:  # One failing query must not take the other pages down.
                    failure = failure or error
            if failure and str(failure) != logged:
                log.warning("%s", failure, exc_info=None if isinstance(failure, ShadowError) else failure)
            logged = failure and str(failure)
            stop.wait(max(POLL_SECONDS, REST_PER_SECOND_OF_WORK * (time.monotonic() - started)))

    def _refresh(self, query: Query[Any]) -> _Entry:
        # The state is read first, so that data which arrives during the run makes the result stale.
        state = self._data_state(query)
        if (entry := self._entries.get(query)) is None or entry.data_state != state:
            with self._database.engine() as engine:
                entry = self._entries[query] = _Entry(state, query.run(engine, self._database.settings))
            self._entries.move_to_end(query)
            for oldest in [other for other in self._entries if other not in DEFAULT_QUERIES][:-MOST_OTHER_QUERIES]:
                del self._entries[oldest]
        return entry

    def _data_state(self, query: Query[Any]) -> DataState:
        settings = self._database.settings
        today = datetime.now(settings.zone).date()
        with self._database.connection() as connection:
            return data_state(connection, day_start(today, settings.timezone), (query.last or date.min) >= today)
