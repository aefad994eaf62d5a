"""Each day's sample and the drift found in it. Both outlast retention, and reading them does not import Evidently."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta

import msgspec
import polars as pl
from polars.selectors import starts_with
from sqlalchemy import Connection, Text, select
from sqlalchemy.dialects.postgresql import insert

from shadow.analysis.monitoring.drift import DayDrift
from shadow.analysis.monitoring.drift.samples import Sample, draw, spread
from shadow.config import Settings
from shadow.domain.columns import FEATURE, UNREADABLE, VERSION, score
from shadow.store.db.frames import pack, read_blob, unpack
from shadow.store.models.catalog import read_versions
from shadow.store.tables.drift import drift_days, drift_samples
from shadow.store.tables.traffic import digests, model_versions
from shadow.store.transactions.digests import read_digests
from shadow.store.transactions.features import read_features
from shadow.store.transactions.rows import day_bounds

_CONTENT = drift_days.c.content.cast(Text)


@dataclass(frozen=True)
class DigestedDay:
    transactions: int
    revision: int
    sampled_revision: int | None
    sizes: dict[str, int] | None
    """The sample's, if there is one. A feature's column starts with `FEATURE`; a score's is `VERSION` and its id."""


def digested_days(connection: Connection, timezone: str) -> dict[date, DigestedDay]:
    sampled = (drift_samples.c.day == digests.c.day) & (drift_samples.c.timezone == timezone)
    query = (
        select(*digests.c["day", "transactions", "revision"], *drift_samples.c["revision", "sizes"])
        .outerjoin(drift_samples, sampled)
        .where(digests.c.timezone == timezone, digests.c.transactions > 0)
    )
    return {day: DigestedDay(*rest) for day, *rest in connection.execute(query.order_by(digests.c.day))}


def read_sample(connection: Connection, day: date, sizes: dict[str, int]) -> Sample:
    lists = unpack(read_blob(connection, f"SELECT data FROM {drift_samples} WHERE day = %s", day))
    return Sample(day, {column.name: column[0] for column in lists}, sizes)


def write_sample(connection: Connection, settings: Settings, day: date, known: DigestedDay) -> None:
    """Sample the day, in a snapshot. Features that retention has deleted keep the sample that they had."""
    section = settings.transactions
    left_out = ["time", *(FEATURE + name for name in (section.id, section.time, section.card, section.label) if name)]
    values, sizes = draw(_features(connection, day, settings.timezone), left_out)
    # Retention leaves none, or a few late ones. Erasing a card leaves most, and its values have to go from here too.
    earlier = {name: size for name, size in (known.sizes or {}).items() if name.startswith(FEATURE)}
    lost = [name for name, size in earlier.items() if sizes.get(name, 0) < size / 2]
    if lost and known.sizes:
        before = read_sample(connection, day, known.sizes)
        values |= {name: before.values[name] for name in lost}
        sizes |= {name: before.sizes[name] for name in lost}
    for version, scores in _scores(connection, day, settings):
        values[f"{VERSION}{version}"], sizes[f"{VERSION}{version}"] = spread(scores), scores.count()
    data = pack(pl.DataFrame({name: column.implode() for name, column in values.items()}))
    row = {"day": day, "timezone": settings.timezone, "revision": known.revision, "sizes": sizes, "data": data}
    connection.execute(insert(drift_samples).values(row).on_conflict_do_update(drift_samples.primary_key, set_=row))


def _features(connection: Connection, day: date, timezone: str) -> Iterator[pl.DataFrame]:
    since, until = day_bounds(day, day, timezone).values()
    for utc_day in {since.date(), (until - timedelta.resolution).date()}:
        for _, part in read_features(connection, utc_day):
            yield part.filter(pl.col("time").is_between(since, until, "left")).drop(starts_with(UNREADABLE))


def _scores(connection: Connection, day: date, settings: Settings) -> Iterator[tuple[int, pl.Series]]:
    """Give each model's last version of the day with its scores. Those of a retrained model are all its versions'."""
    versions = read_versions(connection)
    for digest in read_digests(connection, day, day, settings.timezone):
        last = {each.model: each.id for each in versions.values() if each.id in digest.versions.get(each.model, ())}
        for model, number in last.items():
            rows = digest.rows([score(model), VERSION + model])
            is_retrained = model in settings.models and settings.models[model].continues
            yield number, (rows if is_retrained else rows.filter(pl.col(VERSION + model) == number))[score(model)]


def read_drift(connection: Connection, first: date, last: date) -> list[DayDrift]:
    """Give every day from `first` to `last`. One that was not measured has the state `no_data`."""
    stored = connection.scalars(select(_CONTENT).where(drift_days.c.day.between(first, last)))
    measured = {each.day: each for each in (msgspec.json.decode(content, type=DayDrift) for content in stored)}
    days = (first + timedelta(n) for n in range((last - first).days + 1))
    absent = "No data: the day had no traffic, or the drift job has not measured it."
    return [measured.get(day) or DayDrift(day, "no_data", absent) for day in days]


def latest_drift(connection: Connection) -> DayDrift | None:
    content = connection.scalar(select(_CONTENT).order_by(drift_days.c.day.desc()).limit(1))
    return msgspec.json.decode(content, type=DayDrift) if content else None


def write_drift(connection: Connection, drift: DayDrift, inputs: str) -> None:
    values = {"day": drift.day, "inputs": inputs, "content": msgspec.to_builtins(drift)}
    connection.execute(insert(drift_days).values(values).on_conflict_do_update(drift_days.primary_key, set_=values))


def read_inputs(connection: Connection) -> dict[date, str]:
    return {row.day: row.inputs for row in connection.execute(select(*drift_days.c["day", "inputs"]))}


def read_importance(connection: Connection) -> dict[int, dict[str, float]]:
    """Give each model version's features with their shares, which are empty where the model tells none."""
    return {row.id: row.importance or {} for row in connection.execute(select(*model_versions.c["id", "importance"]))}
