"""Disputes in the user's own table or topic, which is no processor's format. The settings name its columns."""

import re
from collections import Counter
from collections.abc import Iterable

import polars as pl
from pydantic.alias_generators import to_camel, to_snake

from shadow.config import Settings
from shadow.config.labels import Labels
from shadow.ingest.disputes.rows import Format
from shadow.ingest.disputes.statuses import is_blank, is_booking, status_of
from shadow.readers.files.source import folded
from shadow.readers.values.rules import quoted
from shadow.store.labels.reasons import folded_word, is_fraud, reason_name

_LABEL_LIKE = ("label", "is_fraud", "isfraud", "fraud", "class", "target")
# Left unread, a reason or a status would make "goods not received" and a withdrawn claim count as fraud.
_USUAL = {
    "reason": ("reason_code", "chargeback_reason_code", "dispute_reason", "chargeback_reason", "reason"),
    "code": ("network_reason_code", "reason_category", "dispute_category", "chargeback_category", "category"),
    "type": ("dispute_type", "chargeback_type", "case_type", "record_type", "kind", "type"),
    "network": ("network", "card_network", "scheme", "card_scheme", "card_brand"),
    "status": ("dispute_status", "chargeback_status", "status"),
    "dispute_id": ("dispute_id", "chargeback_id", "case_id"),
    "paid_at": ("paid_at", "payment_date", "transaction_date", "transaction_time"),
}
# A column of any other name that may hold one of these is asked about.
_ROLE_NAMES = {
    "reason": re.compile(
        r"^(?!.*\b(decline|refund|refusal)).*\breason|\b(dispute|chargeback|cb) (code|cause|category)$"
    ),
    "type": re.compile(r"(^|\b(dispute|chargeback|cb|case|claim|event|entry) )(type|kind|stage|phase)$"),
    "status": re.compile(r"\b(dispute|chargeback|cb|case|claim) (status|state|outcome|result)$"),
}
# A sum of 13.10 is no Visa code.
_MEASURES = re.compile(r"amount|fee|price|total|value|gross|net\b|score|sum\b")
_SAMPLED_ROWS, _COMMONEST_VALUES = 10_000, 50


def plain_format(settings: Settings) -> Format:
    labels, card = settings.labels, settings.transactions.card
    columns = {"id": [labels.id], "reported_at": [labels.reported_at], "label": [labels.label] if labels.label else []}
    named = (labels.id, labels.reported_at, labels.label, *(_setting(labels, role) for role in _USUAL))
    taken = {folded(name) for name in named if name}
    for role, usual in _USUAL.items():
        if (name := _setting(labels, role)) is None:
            spellings = dict.fromkeys(spelled for each in usual for spelled in (each, to_camel(each)))
            columns[role] = [each for each in _beside(labels, spellings) if folded(each) not in taken]
        else:
            columns[role] = [name] if name else []
    card = card and (card if labels.card is None else labels.card)
    columns["card"] = [card] if card and folded(card) not in taken else []
    return Format("", columns, needs_reason=bool(labels.reason), required=(labels.id, labels.reported_at))


def _setting(labels: Labels, role: str) -> str | None:
    """A second column of reasons is looked for only where the user has not named the first."""
    if role == "code":
        return None if labels.reason is None else ""
    name: str | None = getattr(labels, role)
    return name


def unread_column(column: pl.Series, format: Format, labels: Labels) -> str | None:
    """Ask about a column that is not read, if its name or most of its values show that not every row is a fraud."""
    counts = Counter(filter(None, column.head(_SAMPLED_ROWS).to_list()))
    values = {value: count for value, count in counts.most_common(_COMMONEST_VALUES) if not is_blank(value)}
    name = folded_word(to_snake(column.name).replace(".", " "))
    roles = {value: _role_of(value) for value in values if not _MEASURES.search(name)}
    known = sum(values[value] for value, role in roles.items() if role is not None)
    telling = set(roles.values()) if known > counts.total() / 2 else set()
    if telling and any(map(is_booking, values)) and any(folded_word(value) == "chargeback" for value in values):
        telling.add("type")
    for role, pattern in _ROLE_NAMES.items():
        is_read = format.columns[role] or (role == "reason" and format.columns["code"])
        by_name = bool(values) and pattern.search(name) and not is_read
        # A table can have both a type and a stage, and either may say "inquiry".
        by_values = role in telling and (role == "type" or not is_read)
        if getattr(labels, role) is None and (by_name or by_values):
            return (
                f"the column {quoted(column.name)} looks like each dispute's {role}, and left unread it could make "
                f"frauds of rows that are none. Under [labels], set {role} = {quoted(column.name)} to read it, or "
                f'{role} = "" to read no {role}.'
            )
    return None


def _role_of(value: str) -> str | None:
    """Give the role in which this value would keep a row from being a fraud: "" if in none, None if it is unknown."""
    status, fraud = status_of(value), is_fraud(reason_name(None, value), Labels())
    if status in ("inquiry", "warning", "note"):
        return "type"
    if status in ("won", "withdrawn"):
        return "status"
    if fraud is False:
        return "reason"
    return "" if status or fraud or is_booking(value) else None


def unasked_bookings(rows: pl.DataFrame, format: Format, labels: Labels) -> dict[int, str]:
    """Give a cause for each row such as a sale: "type" may be the record's, or that of a fraudulent payment."""
    if labels.type or format.columns.get("label") or not format.columns.get("type"):
        return {}
    name = quoted(format.columns["type"][0]) if len(format.columns["type"]) == 1 else "the name of its field"
    cause = (
        f'is no type of dispute. Set labels.type to {name} to pass over such rows, or to "" if every row is a dispute. '
        "Where no column has reasons, every chargeback counts as a fraud."
    )
    return {row: f"{quoted(rows['type'][row])} {cause}" for row in (rows["disposition"] == "no dispute").arg_true()}


def label_like(labels: Labels) -> list[str]:
    return _beside(labels, _LABEL_LIKE)


def _beside(labels: Labels, names: Iterable[str]) -> list[str]:
    """In a nested message, such as Debezium's, they stand in the same object as the time of the report."""
    parent, dot, _ = labels.reported_at.rpartition(".")
    return [parent + dot + name for name in names]


def unread_label(name: str) -> str:
    return (
        f'"{name}" says that some rows are not fraud, but every row would be read as one. '
        f'Set label = "{name}" under [labels].'
    )
