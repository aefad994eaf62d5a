"""Keeps the samples that were drawn for analysts, and which of their rows have come back.

A sample for an incident is of one kind of flag on a few days, and could not stand for the others. So the estimates
know nothing of it, and its answers are no labels.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from datetime import date, timedelta
from typing import Any

import polars as pl
from sqlalchemy import Connection, func, insert, select, text

from shadow.analysis.labels.sampling import CANDIDATE, review_probabilities
from shadow.analysis.monitoring.creep.reviews import Answers, Pool, Sheet
from shadow.domain.columns import ROW, conform
from shadow.store.db.frames import copy_in, driver, pack, read_frame, records, unpack
from shadow.store.tables.labels import label_events, label_kinds
from shadow.store.tables.reviews import review_rows, review_samples
from shadow.store.transactions.rows import day_start

# A payment's label is its first report, which hides a chargeback that came after an analyst's answer.
CHARGED_BACK = f"""
    SELECT DISTINCT transaction_id FROM {review_rows} JOIN {label_events} e USING (transaction_id)
    JOIN {label_kinds} k USING (kind) WHERE k.fraud AND k.channel <> 'review' AND e.reported_at < %(until)s
"""


def keep_sample(
    connection: Connection, first: date, last: date, rows: pl.DataFrame, incident: Mapping[str, Any] | None = None
) -> int:
    values = {"first_day": first, "last_day": last, "candidates": pack(conform(rows, CANDIDATE)), "incident": incident}
    number: int = connection.scalars(insert(review_samples).values(values).returning(review_samples.c.id)).one()
    drawn = rows.filter(pl.col("place") > 0).select("place", transaction_id="id").with_columns(sample_id=number)
    copy_in(connection, review_rows, drawn)
    return number


def keep_incident_sample(
    connection: Connection,
    incident: int,
    model: str,
    days: tuple[date, date],
    pools: Sequence[Pool],
    rows: pl.DataFrame,
) -> int:
    """The rows are those that were drawn, each with the number of its `pool` and whether it `is_control`."""
    rows = rows.with_columns(stratum=pl.format("{} {}", "pool", pl.col("is_control").cast(pl.Int8)))
    return keep_sample(connection, *days, rows, {"number": incident, "model": model, "pools": list(map(asdict, pools))})


def read_incident_sheets(connection: Connection, as_of: date | None, timezone: str) -> list[Sheet]:
    """Give the incidents' samples that have answers."""
    samples = select(*review_samples.c["id", "last_day", "incident", "candidates"])
    answers, sheets = _answers(connection, as_of, timezone).drop_nulls("fraud"), []
    for number, last, incident, data in connection.execute(samples.where(review_samples.c.incident.is_not(None))):
        if (rows := unpack(data).join(answers.filter(sample=number), on="place")).height:
            counts = Counter(rows["stratum", "fraud"].iter_rows())
            by_pool = [
                Answers(
                    Pool(**pool), *(counts[f"{n} {control}", fraud] for control in (0, 1) for fraud in (True, False))
                )
                for n, pool in enumerate(incident["pools"])
            ]
            sheets.append(Sheet(incident["model"], last, by_pool))
    return sheets


def last_sampled_day(connection: Connection) -> date | None:
    day: date | None = connection.scalar(
        select(func.max(review_samples.c.last_day)).where(review_samples.c.incident.is_(None))
    )
    return day


def read_drawn(connection: Connection) -> pl.DataFrame:
    schema = {"sample": pl.Int32, "place": pl.Int32, "id": pl.String, "fraud": pl.Boolean, "answered_at": ROW["time"]}
    query = f"""
        SELECT sample_id, place, transaction_id, fraud, answered_at, incident ->> 'number'
        FROM {review_rows} JOIN {review_samples} sample ON sample.id = sample_id
    """
    return read_frame(connection, query, schema | {"incident": pl.Int32})


def read_candidates(connection: Connection, first: date = date.min, last: date = date.max) -> pl.DataFrame:
    """Give the candidates of each `sample` that touches these days, but for the incidents' samples."""
    query = f"SELECT id, candidates FROM {review_samples} WHERE last_day >= %s AND first_day <= %s AND incident IS NULL"
    found = driver(connection).cursor(binary=True).stream(query, (first, last))
    parts = [unpack(data).with_columns(sample=pl.lit(number, pl.Int32)) for number, data in found]
    return pl.concat(parts) if parts else pl.DataFrame(schema={**CANDIDATE, "sample": pl.Int32})


def read_review_probabilities(connection: Connection, as_of: date | None, timezone: str) -> pl.DataFrame:
    """An unsure answer gives no label, so it counts as none."""
    rows = read_candidates(connection).join(_answers(connection, as_of, timezone), on=["sample", "place"], how="left")
    until = day_start(as_of + timedelta(1), timezone) if as_of else "infinity"
    charged_back = read_frame(connection, CHARGED_BACK, {"id": pl.String}, {"until": until})["id"]
    rows = rows.with_columns(
        answered=pl.col("fraud").is_not_null(), charged_back=pl.col("id").is_in(charged_back.implode())
    )
    return review_probabilities(rows)


def count_unsure(
    connection: Connection, first: date, last: date, as_of: date | None = None, timezone: str = "UTC"
) -> tuple[int, int]:
    """Count the answers about these days' payments: those that are "unsure", and all of them."""
    candidates = read_candidates(connection, first, last).filter(pl.col("day").is_between(first, last))
    answers = candidates.join(_answers(connection, as_of, timezone), on=["sample", "place"])
    return answers["fraud"].null_count(), answers.height


def _answers(connection: Connection, as_of: date | None, timezone: str) -> pl.DataFrame:
    answered = pl.col("answered_at")
    in_time = answered < day_start(as_of + timedelta(1), timezone) if as_of else answered.is_not_null()
    return read_drawn(connection).filter(in_time).select("sample", "place", "fraud")


def record_answers(connection: Connection, rows: pl.DataFrame) -> None:
    """The frame has `sample_id`, `place`, `answered_at` and `fraud`, which is null for "unsure".

    A correction keeps the time of the first answer, unless that gave no label.
    """
    statement = f"""
        UPDATE {review_rows} r SET fraud = answer.fraud,
            answered_at = CASE WHEN r.fraud IS NULL THEN answer.answered_at ELSE r.answered_at END
        FROM {records(review_rows)} answer WHERE (r.sample_id, r.place) = (answer.sample_id, answer.place)
    """
    connection.execute(text(statement), {"records": rows.write_json()})
