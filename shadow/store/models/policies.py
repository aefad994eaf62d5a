"""Which policy holds for which stored scores.

The champion's policy is a record of production: each transaction keeps the one that was in force when it was stored.
A challenger's is a what-if, and applies to all that its present version has scored. Earlier versions keep their last,
unless the model is retrained: then all its versions count as the present one.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import date, timedelta
from itertools import pairwise
from typing import Any

from sqlalchemy import Connection, Table, delete, func, insert, select

from shadow.config import Settings
from shadow.domain.formulas import blends
from shadow.domain.model import Model
from shadow.domain.outcome import OutcomeWords
from shadow.domain.policy import Policy, policy_of
from shadow.store.db.locks import lock
from shadow.store.models.catalog import Version, follow_direction, read_history
from shadow.store.models.roles import with_roles
from shadow.store.tables.traffic import (
    digests,
    flagged_scores,
    labelled_outcomes,
    model_versions,
    outcome_words,
    thresholds,
)


def read_models(connection: Connection, settings: Settings, last: date = date.max) -> list[Model]:
    """Give each model as it was on its last day of scoring up to `last`, the champion first."""
    history = read_history(connection)
    query = select(*digests.c["day", "versions"]).where(digests.c.day <= last).filter_by(timezone=settings.timezone)
    versions_by_day = {row.day: row.versions for row in connection.execute(query.order_by(digests.c.day))}
    models = [
        _model(settings, name, [e for e in history if e.model == name], versions_by_day) for name in settings.models
    ]
    training_ends = {row.id: row.trained_through for row in connection.execute(select(model_versions))}
    models = [_with_training(settings, model, history, training_ends, versions_by_day) for model in models]
    hindsight = _last_days_before_seen(connection, settings, history, training_ends, versions_by_day)
    models = [replace(model, last_day_before_seen=hindsight.get(model.name)) for model in models]
    return sorted(models, key=lambda model: not model.champion)


def present_models(connection: Connection, settings: Settings, history: Sequence[Version]) -> list[Model]:
    """Give each model at its latest version, in the role that it has now."""
    settings = with_roles(connection, settings)
    return [_model(settings, name, [entry for entry in history if entry.model == name], {}) for name in settings.models]


def publish(connection: Connection, settings: Settings) -> None:
    """Tell the SQL views what the settings make of the stored scores and outcomes."""
    lock(connection, "catalog")
    for name in settings.models:
        follow_direction(connection, name, policy_of(settings, name))
    history = read_history(connection)
    policies = {(entry.id, 0): entry.policy for entry in history}
    off_record = set()
    for name in settings.models:
        entries = [entry for entry in history if entry.model == name]
        model = _model(settings, name, entries, {})
        policies |= {(entry.id, 0): model.past_policies.get(entry.id, model.policy) for entry in entries}
        off_record |= set() if model.on_record else {name}
    policies |= {(e.id, e.entry): e.policy for e in history if e.role == "champion" and e.model not in off_record}
    _replace(connection, flagged_scores, {(*key, *_for_views(policy)) for key, policy in policies.items()})
    words = OutcomeWords.of(settings.declines)
    _replace(connection, outcome_words, set(words.meanings))
    _replace(connection, labelled_outcomes, {(outcome,) for outcome in words.labelled_outcomes})


def _model(
    settings: Settings, name: str, entries: Sequence[Version], versions_by_day: Mapping[date, Sequence[int]]
) -> Model:
    """`entries` is the model's own history."""
    configured, is_champion = settings.models[name], name == settings.champion
    policy, last_entries = policy_of(settings, name), {entry.id: entry for entry in entries}
    model = Model(name, is_champion, policy, trained_through=configured.trained_through, sample=configured.sample)
    if not entries:
        return model
    days = {day: used for day, numbers in versions_by_day.items() if (used := set(numbers) & last_entries.keys())}
    shown = max((last_entries[n] for n in days[max(days)]), key=lambda e: e.entry) if days else entries[-1]
    present = set(last_entries) if configured.continues else {entries[-1].id}
    other_scales = frozenset() if configured.continues else _other_scales(entries, shown)
    past_policies = {number: entry.policy for number, entry in last_entries.items() if number not in present}

    as_champion = [entry for entry in entries if entry.role == "champion"]
    as_challenger = [entry for entry in entries if entry.role != "champion" and entry.id in present]
    if is_champion and as_challenger:
        # What it scored before its promotion stays as it was judged.
        past_policies |= {entry.id: as_challenger[-1].policy for entry in as_challenger}

    def day_after(numbers: Collection[int]) -> date | None:
        last = max((day for day, used in days.items() if not used.isdisjoint(numbers)), default=None)
        return last + timedelta(1) if last else None

    return replace(
        model,
        policy=policy if shown.id in present else shown.policy,
        version=shown.version,
        since=None if configured.continues else day_after(last_entries.keys() - {shown.id}),
        in_production_since=day_after(last_entries.keys() - {shown.id, *(entry.id for entry in as_champion)}),
        same_scale_since=day_after(other_scales),
        other_scales=other_scales,
        past_policies=past_policies,
        # A former champion keeps its record until its settings ask what another policy would have done.
        on_record=is_champion or not as_champion or as_champion[-1].policy == policy,
    )


def _with_training(
    settings: Settings,
    model: Model,
    history: Sequence[Version],
    training_ends: Mapping[int, date | None],
    versions_by_day: Mapping[date, Sequence[int]],
) -> Model:
    """Hold each version to its own end of training. The settings give that of the latest, which moves with each one."""
    numbers = [entry.id for entry in history if entry.model == model.name]
    ends = {number: training_ends[number] for number in numbers} | dict.fromkeys(numbers[-1:], model.trained_through)
    seen = [day for day, used in versions_by_day.items() if any(day <= (ends.get(n) or date.min) for n in used)]
    model = replace(model, last_day_in_training=max(seen, default=None))
    retrained = settings.models[model.name].continues and len(ends) > 1
    return replace(model, trained_through=model.last_day_in_training) if retrained else model


def _last_days_before_seen(
    connection: Connection,
    settings: Settings,
    history: Sequence[Version],
    training_ends: Mapping[int, date | None],
    versions_by_day: Mapping[date, Sequence[int]],
) -> dict[str, date]:
    """Give, by model, the last day that one of its versions scored in hindsight with no stated end of training.

    A score that came with the payment was made at the time. A blend is as doubtful as the models that it reads.
    """
    query = select(thresholds.c.version_id, func.min(thresholds.c.since)).group_by(thresholds.c.version_id)
    first_seen = {number: time.astimezone(settings.zone).date() for number, time in connection.execute(query)}
    last_days: dict[str, date] = {}
    for name, model in settings.models.items():
        if model.field is None and model.sql is None and model.trained_through is None:
            unstated = {entry.id for entry in history if entry.model == name and not training_ends[entry.id]}
            days = [
                day for day, used in versions_by_day.items() for n in unstated.intersection(used) if day < first_seen[n]
            ]
            last_days |= {name: max(days)} if days else {}
    for name, formula in blends(settings).items():
        days = [last_days[source] for source in formula.models if source in last_days]
        last_days |= {name: max(days)} if days and not settings.models[name].trained_through else {}
    return last_days


def _other_scales(entries: Sequence[Version], shown: Version) -> frozenset[int]:
    """List the versions before the last one that came with a new policy, as their scores may mean something else."""
    before = [entry for entry in entries if entry.entry <= shown.entry]
    changes = [new.entry for old, new in pairwise(before) if old.id != new.id and old.policy != new.policy]
    return frozenset(entry.id for entry in before if entry.entry < max(changes, default=0)) - {shown.id}


def _for_views(policy: Policy) -> tuple[float, float, str | None, str | None]:
    actions = ",".join(rule["action"] for rule in policy.written_rules or ())
    return *policy.flagged_scores, policy.key if policy.rules else None, actions or None


def _replace(connection: Connection, table: Table, rows: set[tuple[Any, ...]]) -> None:
    if set(map(tuple, connection.execute(select(table)))) != rows:
        connection.execute(delete(table))
        if rows:
            connection.execute(insert(table).values(list(rows)))
