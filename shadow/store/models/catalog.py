"""Model versions, the history of their policies and roles, and the layouts of stored arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import polars as pl
from sqlalchemy import Connection, select, text, update
from sqlalchemy.dialects.postgresql import insert

from shadow.config import Settings
from shadow.domain.policy import Policy, policy_of
from shadow.store.db.frames import records
from shadow.store.db.locks import lock
from shadow.store.tables.traffic import layouts, model_versions, thresholds, version_hours


@dataclass(frozen=True)
class Version:
    """A version of a model, with one entry of its history: a policy and a role."""

    id: int
    model: str
    version: str
    policy: Policy
    role: str
    entry: int = field(default=0, compare=False)

    @property
    def threshold(self) -> float | None:
        return self.policy.threshold


@dataclass(frozen=True)
class Layout:
    id: int
    versions: Sequence[Version]
    segments: Sequence[str]
    production: Version | None
    """The champion, as it was when the transactions were stored."""


def read_history(connection: Connection) -> list[Version]:
    """Give every entry, oldest first."""
    columns = *model_versions.c["id", "model", "version", "higher_is_riskier"], *thresholds.c["threshold", "role"]
    query = select(*columns, thresholds.c.rules, thresholds.c.id.label("entry")).join(
        thresholds, thresholds.c.version_id == model_versions.c.id
    )
    return [
        Version(row.id, row.model, row.version, policy, row.role, row.entry)
        for row in connection.execute(query.order_by(thresholds.c.id))
        for policy in [Policy.read(row.model, row.threshold, row.rules or (), row.higher_is_riskier)]
    ]


def read_versions(connection: Connection) -> dict[int, Version]:
    """Give each version with its last policy and role, the most recently used last."""
    last_entries = {entry.id: entry for entry in read_history(connection)}
    return {entry.id: entry for entry in sorted(last_entries.values(), key=lambda entry: entry.entry)}


def latest_versions(versions: Mapping[int, Version]) -> dict[str, Version]:
    return {version.model: version for version in versions.values()}


def versions_in_use(connection: Connection, settings: Settings) -> list[Version]:
    """Give each model's latest version or, if that comes with the messages, the commonest of its last hour."""
    versions, in_use = read_versions(connection), []
    for model, latest in latest_versions(versions).items():
        if model in settings.models and settings.models[model].version_field:
            hours = version_hours.c
            query = select(hours.version_id).join(model_versions, model_versions.c.id == hours.version_id)
            order = hours.hour.desc(), hours.transactions.desc(), hours.version_id.desc()
            number = connection.scalar(query.filter_by(model=model).order_by(*order).limit(1)) or latest.id
            in_use.append(replace(latest, id=number, version=versions[number].version))
        elif model in settings.models:
            in_use.append(latest)
    return in_use


def count_scored(connection: Connection, version: Version, times: pl.Series) -> None:
    hours = times.dt.truncate("1h").alias("hour").value_counts(name="transactions")
    statement = f"""
        INSERT INTO {version_hours} AS v SELECT hour, :version, transactions FROM {records(version_hours)} ORDER BY hour
        ON CONFLICT (hour, version_id) DO UPDATE SET transactions = v.transactions + excluded.transactions
    """
    connection.execute(text(statement), {"version": version.id, "records": hours.write_json()})


def register_version(
    connection: Connection, settings: Settings, model: str, version: str, importance: Mapping[str, float]
) -> Version:
    """Record that the version is in use. The history grows only when something has changed."""
    lock(connection, "catalog")
    policy, role = policy_of(settings, model), "champion" if model == settings.champion else "challenger"
    values = {"model": model, "version": version, "importance": dict(importance)}
    connection.execute(insert(model_versions).values(values).on_conflict_do_nothing())
    this_version = update(model_versions).filter_by(model=model, version=version)
    connection.execute(this_version.values(trained_through=settings.models[model].trained_through))
    follow_direction(connection, model, policy)
    number = connection.scalars(select(model_versions.c.id).filter_by(model=model, version=version)).one()
    current = Version(number, model, version, policy, role)
    newest_first = [entry for entry in reversed(read_history(connection)) if entry.model == model]
    # Versions that come with the messages take turns during a rollout, which is no change.
    for entry in newest_first if settings.models[model].version_field else newest_first[:1]:
        if entry == current:
            return entry
        if (entry.policy, entry.role) != (policy, role):
            break
    recorded = _append(connection, current)
    if settings.models[model].version_field and any(e.id == number != newest_first[0].id for e in newest_first):
        # A straggler from an earlier version does not make that the latest.
        _append(connection, replace(newest_first[0], policy=policy, role=role))
    return recorded


def record_as_champion(connection: Connection, version: Version, policy: Policy) -> Version:
    """Give an entry that has the version as champion with this policy. The model's latest version stays the latest."""
    lock(connection, "catalog")
    wanted, history = replace(version, policy=policy, role="champion"), read_history(connection)
    if wanted in history:
        return [entry for entry in history if entry == wanted][-1]
    record, latest = _append(connection, wanted), [entry for entry in history if entry.model == version.model][-1]
    if latest.id != version.id:
        _append(connection, latest)
    return record


def _append(connection: Connection, version: Version) -> Version:
    entry = insert(thresholds).values(
        version_id=version.id, threshold=version.threshold, rules=version.policy.written_rules, role=version.role
    )
    return replace(version, entry=connection.scalars(entry.returning(thresholds.c.id)).one())


def follow_direction(connection: Connection, model: str, policy: Policy) -> None:
    """Which way a score points is a property of the model, not a choice of the day, so mending it mends the past."""
    wrong = update(model_versions).filter_by(model=model, higher_is_riskier=not policy.higher_is_riskier)
    connection.execute(wrong.values(higher_is_riskier=policy.higher_is_riskier))


def register_layout(
    connection: Connection, versions: Sequence[Version], segments: Sequence[str], production: Version | None
) -> Layout:
    values = {"versions": [version.id for version in versions], "segments": list(segments)}
    key = values | {"production": production.entry if production else 0}
    connection.execute(insert(layouts).values(key).on_conflict_do_nothing())
    return Layout(connection.scalars(select(layouts.c.id).filter_by(**key)).one(), versions, segments, production)


def read_layouts(connection: Connection) -> list[Layout]:
    stored = connection.execute(select(layouts).order_by(layouts.c.id)).all()
    history = read_history(connection)
    versions, entries = {each.id: each for each in history}, {each.entry: each for each in history}
    return [
        Layout(row.id, [versions[number] for number in row.versions], row.segments, entries.get(row.production))
        for row in stored
    ]
