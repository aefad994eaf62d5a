"""The common columns, or roles, into which every processor's disputes are translated."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from shadow.readers.chunk import Kind
from shadow.readers.values.times import INSTANT

ROLES: Mapping[str, Kind] = {
    "chosen_id": "id",  # the user's choice of `labels.id`, which sets the processor's ids aside
    "id": "id",
    "alias": "id",  # another id under which the payment may be stored
    "dispute_id": "id",
    "card": "id",  # tells payments with the same id apart
    "reported_at": "time",
    "changed_at": "time",  # when the dispute took its status, if that is known apart
    "sent_at": "time",  # when a webhook was sent, which may be long after its dispute began
    "paid_at": "time",
    "reported_zone": "text",
    "paid_zone": "text",
    "label": "label",
    "network": "text",
    "reason": "text",
    "code": "text",  # the network's code, where `reason` is the processor's own word
    "status": "text",
    "progress": "text",  # wording too varied to list, which counts only where it is a known status
    "type": "text",  # a chargeback, an inquiry, or in a settlement report a sale or a fee
    "stage": "text",
    "row_type": "text",
}
# The `row_type` of a processor's event about no real payment.
TEST_MODE = "test mode"
_DTYPES = {"id": pl.String(), "text": pl.String(), "time": INSTANT, "label": pl.Boolean()}
Record = dict[str, Any]


@dataclass(frozen=True)
class Format:
    """A table of disputes. Of a role's columns, the first that has a value in the row counts."""

    name: str
    columns: Mapping[str, Sequence[str]]
    marks: Sequence[str] = ()
    """The columns by which it is known."""
    timezone: str | None = None
    """The zone of its times, if the format fixes one."""
    needs_reason: bool = True
    """Otherwise a row with no reason reports a fraud."""
    required: Sequence[str] = ()

    @property
    def wanted(self) -> dict[str, Kind]:
        return {name: ROLES[role] for role, names in self.columns.items() for name in names}

    @property
    def essential(self) -> set[str]:
        """A label holds without its card, so one that cannot be read is neither a fault nor quoted."""
        return {name for role, names in self.columns.items() if role != "card" for name in names}


def by_role(frame: pl.DataFrame, columns: Mapping[str, Sequence[str]]) -> pl.DataFrame:
    """Give a column for each role, null where the source has none."""
    roles = {
        role: pl.coalesce(*columns.get(role, ()), pl.lit(None, _DTYPES[kind])).cast(_DTYPES[kind])
        for role, kind in ROLES.items()
    }
    return frame.with_columns(**roles).select(list(ROLES))


def at(record: object, path: str) -> Any:
    """Follow a dotted path into a processor's JSON, whatever shape it turns out to have."""
    for key in path.split("."):
        record = record.get(key) if isinstance(record, dict) else None
    return record


def objects(value: object) -> list[Record]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []
