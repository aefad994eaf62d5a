"""Keeps each day's digest up to date, and reads digests back."""

import json
from collections.abc import Mapping, Sequence
from datetime import date
from functools import partial
from typing import Any

import polars as pl
from sqlalchemy import Connection, Engine, delete, insert, select
from tqdm import tqdm

from shadow.analysis.digest import Digest, digest
from shadow.analysis.ramp.summary import ArmSummary
from shadow.config import Settings
from shadow.domain.columns import ROW, VERSION, conform, names, score, stacked, version
from shadow.domain.model import Model
from shadow.domain.policy import Policy, policy_of
from shadow.errors import UnavailableError
from shadow.store.database import snapshot
from shadow.store.db.frames import driver, pack, read_blob, unpack
from shadow.store.db.locks import locked
from shadow.store.models.catalog import Layout, Version, read_history, read_layouts, read_versions
from shadow.store.models.policies import present_models, publish
from shadow.store.models.roles import with_roles
from shadow.store.tables.labels import matches
from shadow.store.tables.traffic import digest_columns, digests
from shadow.store.transactions.reconcile import reconcile
from shadow.store.transactions.rows import day_bounds, production_columns, read_day, read_rows
from shadow.store.transactions.rule_hits import interpret_rules, store_rules, work_out_rules
from shadow.store.transactions.traffic import traffic_days
from shadow.store.transactions.watermark import read_watermark

# Raised when `digest` changes what it gives, so that stored digests are made again.
FORMAT = 3
# The two frames of an `ArmSummary` are kept beside the day's columns, under these names.
ARM_SUMMARY = ("counts by arm", "cards by arm")


def refresh_digests(engine: Engine, settings: Settings, through: date | None = None) -> list[date]:
    """Digest each day up to `through` whose traffic has changed, or the settings that it depends on. Return those."""
    reconcile(engine, settings)
    with locked(engine, "digests"):
        with engine.begin() as connection:
            publish(connection, with_roles(connection, settings))
            days = traffic_days(connection, settings.timezone)
            pruned_before = read_watermark(connection, settings.timezone).pruned_before or date.min
            for table in (digests, digest_columns):
                connection.execute(delete(table).where(table.c.day.not_in(list(days))))
            fresh = select(*digests.c["day", "revision", "versions", "details"]).filter_by(
                timezone=settings.timezone, format=FORMAT
            )
            fresh = fresh.where(digests.c.details["depends_on"].astext == _depends_on(settings))
            history = read_history(connection)
            models = present_models(connection, settings, history)
            done = {
                day: revision
                for day, revision, versions, details in connection.execute(fresh)
                if details.get("rules", []) == sorted(_rules_in_use(models, history, versions, details))
            }
        if any(entry.policy.rules for entry in history):
            # The delay curve learns from the frauds of later days too, and needs to know which production flagged.
            through = None
        stale = [
            day
            for day in days
            if day <= (through or day)
            and (day not in done or (done[day] != days[day].revision and pruned_before <= day))
        ]
        for day in tqdm(stale, desc="Digesting", unit=" days", delay=2, disable=None, leave=False):
            # The revision was read first. Traffic that came since is digested now and marks the day stale again.
            with snapshot(engine) as connection:
                read = read_pruned_day if day < pruned_before else read_day
                write_digest(connection, settings, day, read(connection, day, settings.timezone), days[day].revision)
    return stale


def read_pruned_day(connection: Connection, day: date, timezone: str) -> pl.DataFrame:
    """Give the rows of a day of which retention has left only the digest. Most have no `id` and no `time`."""
    pieces = [pl.DataFrame(schema=ROW)]
    for stored in read_digests(connection, day, day, timezone):
        rows = stored.rows(list(dict.fromkeys([*stored.top_rows.columns, *stored.constants]))).with_columns(day=day)
        pieces.append(rows if "production" in rows.columns else _with_first_record(rows, read_layouts(connection)))
    return stacked(pieces)


def write_digest(connection: Connection, settings: Settings, day: date, rows: pl.DataFrame, revision: int) -> None:
    """Digest the rows, which `read_day` or `read_pruned_day` gave."""
    numbered = [*map(version, names(rows, VERSION)), "decided_by", "policy"]
    numbers = {column: rows[column].drop_nulls().unique().sort().to_list() for column in numbered}
    versions = sorted(n for column, used in numbers.items() if column.startswith(VERSION) for n in used)
    details: dict[str, Any] = {"depends_on": _depends_on(settings), "policies": numbers["policy"]}
    details["in_shadow"] = [
        number
        for column in map(version, names(rows, VERSION))
        for number in rows[column].filter(rows[column].ne_missing(rows["decided_by"])).drop_nulls().unique()
    ]
    history = read_history(connection)
    models = present_models(connection, settings, history)
    in_use = _rules_in_use(models, history, versions, details)
    rule_policies = set(in_use.values())
    rows = interpret_rules(_fire_rules(connection, settings, day, rows, rule_policies), models, history)
    policies = {name: policy_of(settings, name) for name in settings.models}
    made = digest(day, rows, policies, coverage_field=settings.labels.split_by, rule_policies=rule_policies)
    # A row without a version has no score either, so a lone version may stand on every row.
    constants = {column: used[0] for column, used in numbers.items() if len(used) == 1}
    constants = {c: n for c, n in constants.items() if c.startswith(VERSION) or not rows[c].has_nulls()}
    kept = [column for column in made.other_columns if column not in constants]
    for table in (digests, digest_columns):
        connection.execute(delete(table).filter_by(day=day))
    connection.execute(
        insert(digests).values(
            day=day,
            timezone=settings.timezone,
            format=FORMAT,
            revision=revision,
            transactions=made.transactions,
            # JSON has no infinity.
            floors={model: repr(floor) for model, floor in made.floors.items()},
            versions=versions,
            details=details | {"constants": constants, "rules": sorted(in_use), "typical_scores": made.typical_scores},
            rest_columns=kept,
            totals=pack(made.totals),
            head=pack(made.top_rows),
        )
    )
    frames = {column.name: column.to_frame() for column in made.other_rows(kept)}
    frames |= dict(zip(ARM_SUMMARY, (made.arms.counts, made.arms.cards), strict=True)) if made.arms else {}
    for name, frame in frames.items():
        statement = f"INSERT INTO {digest_columns} (day, name, data) VALUES (%s, %s, %b)"
        driver(connection).execute(statement, (day, name, pack(frame)))


def read_digests(connection: Connection, first: date, last: date, timezone: str) -> list[Digest]:
    """Give the days' digests. They read their larger columns on demand, in the same snapshot while it is open."""
    models = {number: entry.model for number, entry in read_versions(connection).items()}
    arm_summary = ", ".join(f"(SELECT data FROM {digest_columns} WHERE day = d.day AND name = %s)" for _ in ARM_SUMMARY)
    query = f"""
        SELECT day, revision, transactions, totals, head, floors, rest_columns, versions, details, {arm_summary}
        FROM {digests} d
        WHERE day BETWEEN %s AND %s AND timezone = %s AND transactions > 0 ORDER BY day
    """
    stored = driver(connection).cursor(binary=True).stream(query, (*ARM_SUMMARY, first, last, timezone))
    read = []
    for day, revision, count, totals, top_rows, floors, columns, numbers, details, *arms in stored:
        versions = {models[n]: [other for other in numbers if models[other] == models[n]] for n in numbers}
        lone_versions = {version(model): used[0] for model, used in versions.items() if len(used) == 1}
        read.append(
            Digest(
                day,
                count,
                unpack(totals),
                unpack(top_rows),
                {model: float(floor) for model, floor in floors.items()},
                columns,
                partial(_read_other_rows, connection, day, revision),
                details.get("typical_scores", {}),
                versions,
                lone_versions | details.get("constants", {}),
                ArmSummary(*map(unpack, arms)) if all(arms) else None,
            )
        )
    return read


def read_daily_policies(connection: Connection, timezone: str) -> dict[date, list[Version]]:
    """Give the champions, each with its policy, under which each day's transactions were stored."""
    entries = {entry.entry: entry for entry in read_history(connection)}
    query = select(digests.c.day, digests.c.details["policies"]).filter_by(timezone=timezone).order_by(digests.c.day)
    return {day: [entries[number] for number in numbers] for day, numbers in connection.execute(query) if numbers}


def _rules_in_use(
    models: Sequence[Model], history: Sequence[Version], versions: Sequence[int], details: Mapping[str, Any]
) -> dict[str, Policy]:
    """Give the rules that hold for any of a day's scores, each under a name that says for which.

    `in_shadow` lists the versions that scored rows which they did not decide.
    """
    uses = {f"entry {e.entry}": e.policy for e in history if e.entry in details.get("policies", ())}
    owners = {entry.id: entry.model for entry in history}
    for model in models:
        for number in details.get("in_shadow", versions) if model.on_record else versions:
            if owners[number] == model.name:
                # A report that ends before the model's promotion goes by today's rules.
                uses |= {f"version {number}": model.past_policies.get(number, model.policy), model.name: model.policy}
    return {f"{use}: {policy.key}": policy for use, policy in uses.items() if policy.rules}


def _fire_rules(
    connection: Connection, settings: Settings, day: date, rows: pl.DataFrame, policies: set[Policy]
) -> pl.DataFrame:
    """Add the policies' `fired` columns, and keep the same results for the labelled rows and the views."""
    if "layout" in rows.columns:
        rows = work_out_rules(connection, settings, rows, policies)
        store_rules(connection, rows, policies)
        return rows.drop("layout")
    # A pruned day keeps the results that it has. New rules may use only what all of its rows still have.
    if new := [policy for policy in policies if policy.fired not in rows.columns]:
        source = f"{matches} t WHERE time >= %(since)s AND time < %(until)s"
        labelled = read_rows(connection, source, day_bounds(day, day, settings.timezone), settings.timezone)
        kept = {name: kind for name, kind in rows.drop("id", "time").schema.items() if not name.startswith(VERSION)}
        rows, labelled = (
            frame.with_columns(policy.fire(settings, conform(frame, kept)) for policy in new)
            for frame in (rows, labelled)
        )
        store_rules(connection, labelled, new)
    return rows


def _depends_on(settings: Settings) -> str:
    reversed_scores = sorted(name for name, model in settings.models.items() if not model.higher_is_riskier)
    return json.dumps([reversed_scores, settings.labels.split_by])


def _with_first_record(rows: pl.DataFrame, layouts: Sequence[Layout]) -> pl.DataFrame:
    """Give a digest of format 2 the record of production that its labelled rows got from their layouts."""
    first_records = {each.production.id: each.production for each in reversed(layouts) if each.production}
    records = sorted(first_records.values(), key=lambda record: -record.entry)
    return rows.with_columns(
        **production_columns(
            (pl.col(version(r.model)) == r.id, r, pl.col(score(r.model)))
            for r in records
            if version(r.model) in rows.columns
        )
    )


def _read_other_rows(connection: Connection, day: date, revision: int, columns: Sequence[str]) -> pl.DataFrame:
    if connection.closed:
        with snapshot(connection.engine) as later:
            if later.scalar(select(digests.c.revision).filter_by(day=day)) != revision:
                raise UnavailableError("The traffic has just changed. Try again.")
            return _read_other_rows(later, day, revision, columns)
    query = f"SELECT data FROM {digest_columns} WHERE day = %s AND name = %s"
    return pl.DataFrame([unpack(read_blob(connection, query, day, name)).to_series() for name in columns])
