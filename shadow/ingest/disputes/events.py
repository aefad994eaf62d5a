"""Turns rows of disputes into events for the log, and says what became of them."""

from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import polars as pl

from shadow import limits
from shadow.config.labels import Labels
from shadow.ingest.card_ids import screen_label_sample
from shadow.ingest.disputes.meaning import Meaning, Words, meaning
from shadow.ingest.disputes.rows import Format
from shadow.readers.cards import without_cards
from shadow.readers.values.rules import quoted

_MEANING = dict.fromkeys(Meaning._fields, pl.String)
# At one and the same time a win overrules a chargeback, but a second chargeback follows the win that it answers.
_JUST_AFTER = timedelta(microseconds=1)

_FREE_TEXT = (
    f"There are more than {limits.REASONS:,} unknown reasons, so they are free text. "
    'Name a column of reason codes in labels.reason, or set it to "" if every row is a fraud.'
)
# Payments older than the stored traffic wait too, so a share well below all is normal.
HARDLY_ANY = 0.05


@dataclass(frozen=True)
class Disputes:
    """Rows that were read and understood as far as they can be."""

    rows: pl.DataFrame

    @property
    def events(self) -> pl.DataFrame:
        kind, change = pl.col("kind"), pl.col("change")
        changed = pl.max_horizontal("reported_at", pl.coalesce("changed_at", "sent_at"))
        rows = self.rows.with_columns(reason="name")
        parts = [
            rows.filter(kind.is_not_null() & change.ne_missing("again").or_(changed > pl.col("reported_at"))),
            rows.filter(change == "again").with_columns(reported_at=changed + _JUST_AFTER),
            rows.filter(change != "again").with_columns(kind=change, reported_at=changed),
        ]
        return pl.concat(parts)["transaction_id", "kind", "reported_at", "dispute_id", "reason", "paid_at", "card"]

    @property
    def aliases(self) -> pl.DataFrame:
        logged = self.rows.filter(pl.coalesce("kind", "change").is_not_null())
        return logged.select("transaction_id", "alias").filter(pl.col("alias") != pl.col("transaction_id")).unique()

    @property
    def reported(self) -> tuple[datetime | None, datetime | None]:
        """The first and last report that show the source to be running.

        Warnings come by another route than chargebacks, and a date in the future is a slip: neither ages a payment.
        """
        time = pl.coalesce("sent_at", "reported_at")
        counts = pl.coalesce("kind", "change") != "warning"
        times = self.rows.filter(counts, time <= datetime.now(UTC) + timedelta(1))
        first, last = times.select(first=time.min(), last=time.max()).row(0)
        return first, last


def understand(rows: pl.DataFrame, format: Format, labels: Labels) -> pl.DataFrame:
    """Add each row's `Meaning` and the `transaction_id` to log it under, keeping the order."""
    # Beside a label, a reason decides nothing and is often an analyst's note, and a type is often the payment's.
    rows = rows.with_columns(pl.when(pl.col("label").is_null()).then(pl.col("reason", "code", "type")).name.keep())
    rows = rows.with_columns(without_cards(rows[name]) for name in Words._fields)
    distinct = rows.select(Words._fields).unique()
    has_label = bool(format.columns.get("label"))
    meanings = [meaning(Words(*words), labels, format.needs_reason, has_label) for words in distinct.iter_rows()]
    known = distinct.hstack(pl.DataFrame(meanings, _MEANING, orient="row"))
    rows = rows.join(known, on=Words._fields, how="left", nulls_equal=True, maintain_order="left")
    # A warning's own reference is no dispute: it has to fall with whichever dispute is withdrawn.
    dispute = pl.when(pl.col("kind").ne_missing("warning")).then("dispute_id")
    # With no id for the dispute, its reason keeps a win from clearing the payment's other disputes.
    closed = pl.when(pl.col("change") != "again").then("name")
    follows_another = pl.col("change").is_not_null() | pl.col("alias").is_not_null()
    return rows.with_columns(
        transaction_id=pl.coalesce("chosen_id", "id", pl.when(follows_another).then(dispute), "alias"),
        alias=pl.when(pl.col("chosen_id").is_null()).then("alias"),
        dispute_id=pl.coalesce(dispute, closed),
    )


def faults(rows: pl.DataFrame, format: Format) -> dict[int, str]:
    """Give the cause for each understood row that has something to log, but no payment, time or usable reason."""
    logged = pl.coalesce("kind", "change").is_not_null()
    unknown = rows["name"].set(rows["disposition"] != "not understood", None)
    free_text = unknown.is_not_null().arg_true() if unknown.n_unique() > limits.REASONS else ()
    causes = dict.fromkeys(free_text, _FREE_TEXT) | screen_label_sample(rows)
    return causes | {
        row: f"{format.columns[role][0]} is missing."
        for role, column in (("reported_at", "reported_at"), ("id", "transaction_id"))
        for row in rows.select(logged & pl.col(column).is_null()).to_series().arg_true()
    }


def describe(disputes: Disputes, waiting: pl.Series | None = None) -> str:
    """`waiting` holds the ids that the join has not found. Before the join it is None."""
    counts = Counter[str](dict(disputes.rows["disposition"].value_counts().iter_rows()))
    if waiting is None:
        parts = [f"{counts['label']:,} to be matched"]
    else:
        unmatched = len(unmatched_ids(disputes, waiting))
        parts = [f"{counts['label'] - unmatched:,} matched", f"{unmatched:,} waiting for their transaction"]
    parts += [f"{counts[disposition]:,} {disposition}" for disposition in ("not fraud", "not understood")]
    parts += [f"{counts['blank']:,} with a blank label"] * bool(counts["blank"])
    parts += [f"{counts[each]:,} {each}" for each in ("ignored", "no dispute", "from test mode") if counts[each]]
    return ", ".join(parts)


def unmatched_ids(disputes: Disputes, waiting: pl.Series) -> pl.Series:
    ids = disputes.rows.filter(pl.col("disposition") == "label")["transaction_id"]
    return ids.filter(ids.is_in(waiting.implode()))


def mismatch(matched: int, waiting: int, label_id: str | None, stored_id: str | None) -> list[str]:
    """Show an id from each side if hardly any match."""
    if not waiting or stored_id is None or matched > HARDLY_ANY * (matched + waiting):
        return []
    return [
        f"{'Hardly any' if matched else 'None'} match. A label has the id {quoted(label_id)}, and a stored "
        f"transaction has {quoted(stored_id)}. If these are different kinds of id, correct labels.id or "
        "transactions.id."
    ]
