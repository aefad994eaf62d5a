"""The sources of labels that a job has to fetch: a watched folder, and a query on another database."""

import re
import time
from pathlib import Path

from sqlalchemy import Engine

from shadow.config import Settings
from shadow.config.labels import Labels
from shadow.errors import UnavailableError
from shadow.ingest.disputes.events import Disputes
from shadow.ingest.disputes.tables import read_table
from shadow.ingest.labels import store_disputes
from shadow.ingest.load_labels import QUERY, REVIEW_SHEETS, Import, file_sources, join_and_describe, load_label_files
from shadow.readers.files import table_of
from shadow.scoring.source import file_hash
from shadow.store.labels.log import load_names
from shadow.store.labels.query import run_query

# Hidden files, Spark's markers, Office's locks, unfinished downloads, notes and Windows' own files.
_NOT_DATA = re.compile(r"^[._~]|\.(tmp|part|partial|filepart|crdownload|md|md5|sha256)$|^(thumbs\.db|desktop\.ini)$")


def folder_files(labels: Labels) -> tuple[list[Path], list[Path]]:
    """Give the files that are at rest, and those that may still be growing."""
    assert labels.folder
    if not labels.folder.is_dir():
        raise UnavailableError(f"{labels.folder} is not a folder. Create or mount it, or correct labels.folder.")
    resting: list[Path] = []
    growing: list[Path] = []
    for path in sorted(labels.folder.rglob("*")):
        if path.is_file() and not any(_NOT_DATA.search(part.lower()) for part in path.relative_to(labels.folder).parts):
            # A file server's clock may be ahead of ours.
            is_quiet = abs(time.time() - path.stat().st_mtime) >= labels.quiet_seconds
            (resting if is_quiet else growing).append(path)
    return resting, growing


def load_folder(engine: Engine, settings: Settings) -> list[str]:
    """Load the files whose content is new, all or none: a later file must not vouch for the days of a refused one."""
    resting, growing = folder_files(settings.labels)
    assert settings.labels.folder
    sources = file_sources(settings.labels)
    with engine.begin() as connection:
        loaded = {source: load_names(connection, source) for source in (*sources, REVIEW_SHEETS)}
    new: dict[Path, str | None] = {}
    for path in resting:
        subfolder, content = path.relative_to(settings.labels.folder).parts[0], file_hash(path)
        source = subfolder if subfolder in sources else None
        if not any(content in loaded[each] for each in ([source, REVIEW_SHEETS] if source else loaded)):
            new[path] = source
    lines = load_label_files(engine, settings, new) if new else [f"{settings.labels.folder} has no new files."]
    return lines + [f"{path} changed a moment ago, and is left for the next run." for path in growing]


def read_query(settings: Settings, most_rows: int | None = None) -> Import:
    labels = settings.labels
    assert labels.query and labels.query_url
    columns, rows = run_query(labels.query_url.get_secret_value(), labels.query, settings.folder, most_rows)
    format_name, understood = read_table(
        table_of("labels.query", columns, rows, labels, settings.timezone, "labels"), settings
    )
    return Import(f"labels.query ({format_name})" if format_name else "labels.query", QUERY, "", Disputes(understood))


def load_query(engine: Engine, settings: Settings) -> list[str]:
    result = read_query(settings)
    with engine.begin() as connection:
        new = store_disputes(connection, settings, result.source, result.name, result.disputes)
    return join_and_describe(engine, settings, [result], [new])
