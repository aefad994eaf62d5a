"""Reads a table of disputes, in whichever format its columns show."""

from collections import Counter
from dataclasses import replace
from itertools import islice

import polars as pl

from shadow.config import Settings
from shadow.config.labels import Labels
from shadow.errors import InputError
from shadow.ingest import set_aside
from shadow.ingest.disputes import adyen, gateways, paypal, stripe
from shadow.ingest.disputes.events import faults, understand
from shadow.ingest.disputes.plain import label_like, plain_format, unasked_bookings, unread_column, unread_label
from shadow.ingest.disputes.rows import Format, by_role
from shadow.readers.chunk import Kind
from shadow.readers.files import Table
from shadow.readers.values.dates import ZONES
from shadow.readers.values.rules import quoted
from shadow.readers.values.times import localised

EXPORTS = (stripe.DISPUTES, adyen.REPORT, paypal.CASES)
# Their columns have everyday names, so a table that has the one in `labels.reported_at` is the user's own.
GATEWAYS = (gateways.SHOPIFY, gateways.BRAINTREE, gateways.CHECKOUT)
_ZONED = {"reported_at": "reported_zone", "paid_at": "paid_zone"}


def expected_columns(labels: Labels) -> list[str]:
    return [labels.id, labels.reported_at, *(name for export in EXPORTS + GATEWAYS for name in export.marks)]


def read_table(table: Table, settings: Settings) -> tuple[str, pl.DataFrame]:
    """Give the format's name and the rows understood.

    One bad row refuses them all: a chargeback left out would make its payment look legitimate.
    """
    format = _format(table, settings)
    zoned = bool(format.columns.get("reported_zone"))
    chunks = table.in_zone("UTC" if zoned else format.timezone or settings.timezone).read(format.wanted)
    parts = [understand(by_role(pl.DataFrame(), {}).clear(), format, settings.labels)]
    for chunk in chunks:
        rows = by_role(chunk.frame, format.columns)
        rows = understand(_placed(rows, settings.timezone) if zoned else rows, format, settings.labels)
        # A footer's cells are not those of the header.
        footers = set(rows["row_type"].is_in(paypal.FRAMING_ROWS).arg_true())
        causes = (
            faults(rows, format)
            | unasked_bookings(rows, format, settings.labels)
            | set_aside.causes(chunk, format.essential, {})
        )
        if bad := causes.keys() - footers:
            raise InputError(f"{chunk.place(min(bad), table.path)}: {causes[min(bad)]} Nothing was loaded.")
        parts.append(rows)
    return format.name, pl.concat(parts)


def _format(table: Table, settings: Settings) -> Format:
    """The format, with only the columns that this table has or has to have."""
    labels = settings.labels
    exports = EXPORTS if table.find(labels.reported_at) else EXPORTS + GATEWAYS
    if export := next((each for each in exports if all(map(table.find, each.marks))), None):
        # An id that the format knows needs no choosing, and keeps the others as fallbacks.
        chosen_id = [] if table.find(labels.id) in map(table.find, export.wanted) else [labels.id]
        ids = [] if any(map(table.find, [*export.columns["id"], *chosen_id])) else export.columns["id"][:1]
        return _present(table, replace(export, columns={**export.columns, "chosen_id": chosen_id}), *ids)
    if not (table.find(labels.id) or table.find(labels.reported_at)):
        raise InputError(
            f"{table.path}: no column is named {quoted(labels.id)} or {quoted(labels.reported_at)}, and it is no "
            "export of a processor that is known. Name its columns in labels.id and labels.reported_at."
        )
    if labels.label and table.find(labels.label):
        return _present(table, plain_format(settings))
    for column in filter(None, map(table.find, label_like(labels))):
        if not all(chunk.frame[column].all() for chunk in table.read({column: "label"})):
            raise InputError(f"{table.path}: the column {unread_label(column)}")
    format = _present(table, plain_format(settings), labels.reason, labels.status, labels.type)
    _ask_about_unread(table, format, labels)
    return replace(format, needs_reason=bool(format.columns["reason"] or format.columns["code"]))


def _ask_about_unread(table: Table, format: Format, labels: Labels) -> None:
    """Go by the first chunk. Of a role's columns, the later ones count only in rows where the first is blank."""
    read = {table.find(names[0]) for names in format.columns.values() if names}
    repeats = Counter(table.columns)
    unread: dict[str, Kind] = {name: "text" for name, count in repeats.items() if count == 1 and name not in read}
    for chunk in islice(table.read(unread), 1) if unread else ():
        for column in chunk.frame:
            if question := unread_column(column, format, labels):
                raise InputError(f"{table.path}: {question} Nothing was loaded.")


def _present(table: Table, format: Format, *required: str | None) -> Format:
    kept = {*format.required, *required}
    columns = {
        role: [table.find(n) or n for n in names if n in kept or table.find(n)]
        for role, names in format.columns.items()
    }
    return replace(format, columns=columns)


def _placed(rows: pl.DataFrame, timezone: str) -> pl.DataFrame:
    """Move clock times, read as UTC, to the zone beside them. One with no certain meaning is the settings' zone."""
    for time, zone in _ZONED.items():
        named = pl.coalesce(zone, "reported_zone").str.to_lowercase()
        stated = pl.col(time) - pl.duration(hours=named.replace_strict(ZONES, default=None, return_dtype=pl.Int64))
        local = localised(rows[time].dt.replace_time_zone(None), timezone)
        rows = rows.with_columns(stated.fill_null(local))
    return rows
