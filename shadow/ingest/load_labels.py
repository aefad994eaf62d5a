"""Loads files of labels or a query's rows, all or none, and says what became of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

from sqlalchemy import Engine

from shadow.config import Settings
from shadow.config.labels import Labels
from shadow.domain.label import Maturity
from shadow.errors import InputError
from shadow.ingest.disputes.events import Disputes, describe, mismatch, unmatched_ids
from shadow.ingest.disputes.records import read_event_file
from shadow.ingest.disputes.tables import expected_columns, read_table
from shadow.ingest.labels import store_disputes
from shadow.ingest.review_sheets import is_review_sheet, load_review_sheet
from shadow.readers.files import open_table
from shadow.readers.values.rules import quoted
from shadow.scoring.source import file_hash
from shadow.store.labels.coverage import read_maturity
from shadow.store.labels.join import count_labels, join_labels, some_transaction_id, waiting_ids
from shadow.store.labels.log import Load, record_load
from shadow.store.labels.shared_ids import ambiguity_sentence

FILES, QUERY, KAFKA, REVIEW_SHEETS = "files", "query", "kafka", "review sheets"


@dataclass(frozen=True)
class Import:
    title: str
    source: str
    name: str
    disputes: Disputes
    processor: str | None = None


def read_label_file(path: Path, settings: Settings, whole: bool = True) -> Import:
    labels, name = settings.labels, file_hash(path)
    format_name, rows = read_event_file(path, settings, whole) or read_table(
        open_table(path, labels, expected_columns(labels), settings.timezone, section="labels"), settings
    )
    # A format's name begins with its processor's, as in "Stripe disputes".
    processor = format_name.split()[0].lower() if format_name and " and " not in format_name else None
    return Import(f"{path} ({format_name})" if format_name else str(path), FILES, name, Disputes(rows), processor)


def file_sources(labels: Labels) -> list[str]:
    """List the sources that a file can be loaded into."""
    return [*(source for source in labels.covers if source not in (FILES, QUERY, KAFKA)), FILES]


def _source(labels: Labels, subject: str, named: str | None, processor: str | None = None) -> str:
    """Where files cover parts of the traffic, none is taken to cover all of it unless the user says so."""
    sources = file_sources(labels)
    if named is None and processor in sources:
        return processor
    if named is None and (sources == [FILES] or FILES in labels.covers):
        return FILES
    if named in sources:
        return named
    cause = f"{quoted(named)} is no source of files in labels.covers" if named else "its source is not known"
    raise InputError(
        f"{subject}: {cause}. Name one of {', '.join(map(quoted, sources))}: with --source, in a POST with ?source=, "
        "or in the watched folder by a subfolder. Nothing was loaded."
    )


def load_label_files(
    engine: Engine,
    settings: Settings,
    paths: Mapping[Path, str | None],
    complete_from: date | None = None,
    complete_through: date | None = None,
    source: str | None = None,
    posted: bool = False,
) -> list[str]:
    """Load each file into the source beside it, if one is named. With no file, the dates are those of `source`.

    Labels that were `posted` to the server may be single ones, so only stated dates move the period.
    """
    for path in paths:
        if not path.is_file():
            cause = "is a folder or a pipe" if path.exists() else "does not exist"
            raise InputError(f"{path}: {cause}. Name a file that can be read.")
    sheets = [path for path in paths if is_review_sheet(path, settings.labels)]
    complete = (complete_from, complete_through)
    # Without dates a POST ages nothing, so it does no harm in any source, nor as one page of many.
    ages = not posted or any(complete)
    imports = []
    for path in paths:
        if path not in sheets:
            each = read_label_file(path, settings, ages)
            named = paths[path] or (None if ages else FILES)
            name = f"posted {complete_from} {complete_through} {each.processor}" if posted else each.name
            imports.append(replace(each, source=_source(settings.labels, str(path), named, each.processor), name=name))
    with engine.begin() as connection:
        reviewed = [load_review_sheet(connection, settings.labels, path) for path in sheets]
        for path in sheets:
            # With no dates, so that it says nothing of how far the chargebacks are complete.
            record_load(connection, Load(REVIEW_SHEETS, file_hash(path), None, None))
        new = [
            store_disputes(connection, settings, e.source, e.name, e.disputes, complete, not posted, e.processor)
            for e in imports
        ]
        if not paths:
            name = f"posted {complete_from} {complete_through}" if posted else "stated"
            record_load(connection, Load(_source(settings.labels, "The period", source), name, None, None, *complete))
    return reviewed + join_and_describe(engine, settings, imports, new)


def join_and_describe(engine: Engine, settings: Settings, imports: Sequence[Import], new: Sequence[int]) -> list[str]:
    join_labels(engine, settings)
    with engine.begin() as connection:
        waiting, stored_id = waiting_ids(connection), some_transaction_id(connection)
        maturity, notes = read_maturity(connection, settings)
        if ambiguous := count_labels(connection).ambiguous:
            notes.append(ambiguity_sentence(ambiguous))
    lines = []
    for each, count in zip(imports, new, strict=True):
        rows, unmatched = each.disputes.rows, unmatched_ids(each.disputes, waiting)
        lines.append(f"{each.title}: {rows.height:,} rows, {count:,} new events: {describe(each.disputes, waiting)}.")
        matched = int((rows["disposition"] == "label").sum()) - len(unmatched)
        lines += mismatch(matched, len(unmatched), next(iter(unmatched), None), stored_id)
    return lines + _completeness(maturity) + notes


def _completeness(maturity: Maturity) -> list[str]:
    if maturity.field is None:
        return [f"Labels are complete through {maturity.through}."] if maturity.through else []
    lines = [
        f"Labels are complete through {part.through} where {maturity.field} is {quoted(value)}."
        for value, part in maturity.parts.items()
        if part.through
    ]
    others = f"are complete through {maturity.through}" if maturity.through else "have no source, so they never age"
    return [*lines, f"Payments with any other {maturity.field} {others}."]
