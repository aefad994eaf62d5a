"""Advisory locks. All are transaction locks, as a session lock would outlive the pool's checkout."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import Connection, Engine, TextClause, func, select, text


def lock(connection: Connection, name: str, *, wait: bool = True) -> bool:
    """Take a lock that ends with the transaction, or with its process. Return whether it was had."""
    key = _key(name)
    if wait:
        connection.execute(select(func.pg_advisory_xact_lock(key)))
        return True
    return bool(connection.scalar(select(func.pg_try_advisory_xact_lock(key))))


@contextmanager
def locked(engine: Engine, name: str, *, wait: bool = True) -> Iterator[bool]:
    """Hold a lock on a connection of its own, round work that takes several transactions."""
    with engine.begin() as connection:
        connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
        yield lock(connection, name, wait=wait)


def share(connection: Connection, name: str) -> None:
    """Keep `lock` waiting until the transaction ends, without holding up others who share."""
    connection.execute(select(func.pg_advisory_xact_lock_shared(_key(name))))


def is_held(name: str) -> TextClause:
    """Give the SQL that says whether anyone has the lock. Trying to take it would turn its next taker away."""
    return text(f"""EXISTS (
        SELECT FROM pg_locks WHERE locktype = 'advisory' AND (classid, objid, objsubid) = (0, {_key(name)}, 1)
        AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
    )""")


def _key(name: str) -> int:
    return zlib.crc32(f"shadow {name}".encode())
