"""The writes, which pages and the API share."""

import re
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from shadow import limits
from shadow.alerts.wording import plain
from shadow.domain.review_sheet import REFERENCE
from shadow.errors import InputError
from shadow.ingest.load_labels import load_label_files
from shadow.ingest.review_sheets import is_review_sheet
from shadow.store.monitoring import incidents
from shadow.store.monitoring.incidents import Incident
from shadow.web.database import Database


def acknowledge(database: Database, number: int, by: str) -> Incident:
    with database.connection() as connection:
        return incidents.acknowledge(connection, number, author(by))


def mute(database: Database, number: int, by: str, hours: float) -> Incident:
    """0 hours ends the mute."""
    if not 0 <= hours <= limits.MUTE_HOURS:
        raise InputError(f"A mute lasts up to {limits.MUTE_HOURS:,} hours. To be rid of a rule, name it in alerts.off.")
    until = datetime.now(UTC) + timedelta(hours=hours) if hours else datetime.fromtimestamp(0, UTC)
    with database.connection() as connection:
        return incidents.mute(connection, number, until, author(by))


def load_labels(
    database: Database, body: bytes, complete_from: date | None, complete_through: date | None, source: str | None
) -> list[str]:
    """Load the body as `shadow labels` loads a file. Only the two dates can say that chargebacks are complete."""
    if (complete_from is None) != (complete_through is None):
        raise InputError("Give both complete_from and complete_through, or neither.")
    if complete_from and complete_through and complete_from > complete_through:
        raise InputError("complete_from is after complete_through.")
    body = _as_json_lines(body)
    if not body.strip() and not complete_from:
        raise InputError("The body is empty. Send labels, or the dates for which those already loaded are complete.")
    with _as_file(body, "The body") as (path, renamed), database.engine() as engine:
        paths = {path: source} if body.strip() else {}
        dates = complete_from, complete_through
        return list(map(renamed, load_label_files(engine, database.settings, paths, *dates, source, posted=True)))


def load_sheet(database: Database, content: bytes, name: str) -> list[str]:
    """Load the analysts' answers as `shadow labels` does, but refuse any other file of labels."""
    with _as_file(content, plain(name, 80)) as (path, renamed), database.engine() as engine:
        if not is_review_sheet(path, database.settings.labels):
            raise InputError(
                f"{path} is no review sheet: it is not a table with a {REFERENCE} column. Nothing was loaded."
            )
        return list(map(renamed, load_label_files(engine, database.settings, {path: None}, posted=True)))


@contextmanager
def _as_file(content: bytes, name: str) -> Iterator[tuple[Path, Callable[[str], str]]]:
    """Give a path with the content, and what puts `name` in its place in a message, as is done for errors."""
    with TemporaryDirectory() as folder:
        (path := Path(folder, "body")).write_bytes(content)
        try:
            yield path, lambda message: message.replace(str(path), name)
        except InputError as error:
            raise InputError(str(error).replace(str(path), name)) from None


def _as_json_lines(body: bytes) -> bytes:
    """Write a JSON array or object as JSON Lines, with each value as it was spelled. Anything else stays as it is."""
    text = body.removeprefix(BOM_UTF8).lstrip()
    try:
        entries = msgspec.json.decode(text, type=list[msgspec.Raw]) if text.startswith(b"[") else [text]
        return b"".join(msgspec.json.format(bytes(entry), indent=-1) + b"\n" for entry in entries)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        if re.match(rb"\[\s*\{", text):
            raise InputError(f"The body is no JSON array: {error}. JSON has no NaN, comments or last commas.") from None
        return body


def author(name: str) -> str:
    if not name.strip():
        raise InputError("Say who you are, for the record.")
    return plain(name.strip(), 80)
