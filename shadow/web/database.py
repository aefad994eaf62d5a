"""The server's connection to Postgres, which may not be there yet, and the readiness that it shows."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date, datetime

from sqlalchemy import Connection, Engine

from shadow.config import Settings
from shadow.errors import ShadowError, UnavailableError
from shadow.store.database import database_errors
from shadow.store.monitoring.dashboard import traffic_span
from shadow.store.monitoring.runs import ALIVE_FOR, silences

FINE = ("ok", "not in use")


@dataclass
class Database:
    settings: Settings
    opened: Engine | None = None
    """None until Postgres answers. The server takes requests before that."""

    @contextmanager
    def engine(self) -> Iterator[Engine]:
        if self.opened is None:
            raise UnavailableError("Postgres is unavailable, or not migrated. The server's log says which.")
        with database_errors():
            yield self.opened

    @contextmanager
    def connection(self) -> Iterator[Connection]:
        with self.engine() as engine, engine.begin() as connection:
            yield connection

    def latest_day(self) -> date:
        """Give the last day that a form may ask about: today, unless a wrong clock has stored traffic after it."""
        return max([datetime.now(self.settings.zone).date(), *(self.traffic() or ())])

    def traffic(self) -> tuple[date, date] | None:
        """Give the first and the last day with stored traffic."""
        with self.connection() as connection:
            return traffic_span(connection, self.settings.zone)


def readiness(database: Database) -> dict[str, str]:
    """Kafka is judged by the consumer's heartbeat, which it writes only while Kafka answers it."""
    try:
        with database.connection() as connection:
            silence = silences(connection).get("consumer")
    except ShadowError:
        return {"postgres": "out of reach", "kafka": "unknown"}
    if silence is None and "kafka" not in database.settings.model_fields_set:
        return {"postgres": "ok", "kafka": "not in use"}
    heard = silence is not None and silence < ALIVE_FOR
    return {"postgres": "ok", "kafka": "ok" if heard else "out of reach, or no consumer is running"}
