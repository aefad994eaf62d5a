"""Changes stored transactions: scores that come later, and corrections of what production did."""

from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, date, datetime

import polars as pl
from sqlalchemy import Connection, text

from shadow.config import Settings
from shadow.domain.columns import ROW, conform, names, score
from shadow.domain.policy import Action, Policy, policy_of
from shadow.domain.ramp import ARM, ARM_ACTION, action_words, arm_action
from shadow.errors import InputError
from shadow.store.db.locks import lock
from shadow.store.models.catalog import Layout, Version, read_layouts, record_as_champion, register_layout
from shadow.store.models.policies import publish
from shadow.store.models.roles import Deployment, read_deployments, record_deployments
from shadow.store.tables.traffic import transactions
from shadow.store.transactions.partitions import partition_name
from shadow.store.transactions.rows import day_bounds, day_start, read_day
from shadow.store.transactions.rule_hits import work_out_rules
from shadow.store.transactions.traffic import count_changes, traffic_days
from shadow.store.transactions.watermark import read_watermark


def unscored(day: date, version: Version, layouts: list[Layout]) -> str:
    """Give SQL for `read_rows` that picks the day's transactions with no score from this version."""
    return f"{partition_name(day)} t WHERE {_score(layouts, lambda each: each.id == version.id)} IS NULL"


def add_scores(connection: Connection, day: date, version: Version, rows: pl.DataFrame) -> None:
    """Store the `score` of each `id`, `time` and `layout`. A score that is already there is never replaced."""
    layouts = {layout.id: layout for layout in read_layouts(connection)}
    for (number,), part in rows.group_by("layout"):
        layout = layouts[number]
        if version.id not in [each.id for each in layout.versions]:
            layout = register_layout(connection, [*layout.versions, version], layout.segments, layout.production)
        place = [each.id for each in layout.versions].index(version.id) + 1
        statement = f"""
            UPDATE {partition_name(day)} t SET layout = :new, scores[{place}] = given.score
            FROM json_to_recordset(CAST(:records AS json)) AS given (id text, score float8)
            WHERE t.id = given.id AND t.layout = :old AND t.scores[{place}] IS NULL
        """
        records = part.select("id", "score").write_json()
        connection.execute(text(statement), {"new": layout.id, "old": number, "records": records})
    count_changes(connection, rows)


def deploy(connection: Connection, settings: Settings, deployment: Deployment) -> int:
    """Record the deployment, and return how many stored transactions it declines differently."""
    try:
        settings.check_declines_follow(deployment.model)
    except ValueError as error:
        raise InputError(f"{error}.") from None
    lock(connection, "traffic")
    closed = read_watermark(connection, settings.timezone).closed_before
    if closed and deployment.since < day_start(closed, settings.timezone):
        raise InputError(f"Retention has closed the days before {closed}. Give a later --since.")
    earlier = read_deployments(connection, settings)
    record_deployments(connection, *earlier, deployment)
    until = min((each.since for each in earlier if each.since > deployment.since), default=None)
    return _decline_again(connection, settings, deployment.since, until, deployment)


def restate(connection: Connection, settings: Settings, first: date | None, last: date | None) -> int:
    """Make today's champion, with today's policy, the record of these days. Return how many transactions changed."""
    lock(connection, "traffic")
    closed = read_watermark(connection, settings.timezone).closed_before or date.min
    if first and first < closed:
        raise InputError(f"Retention has closed the days before {closed}. Give a later --from.")
    days = [day for day in traffic_days(connection, settings.timezone) if (first or closed) <= day <= (last or day)]
    if not days:
        return 0
    bounds, policy = day_bounds(days[0], days[-1], settings.timezone), policy_of(settings, settings.champion)
    chosen = """
        utc_day BETWEEN CAST(:since AT TIME ZONE 'UTC' AS date) AND CAST(:until AT TIME ZONE 'UTC' AS date)
        AND time >= :since AND time < :until
    """
    used = set(connection.scalars(text(f"SELECT DISTINCT layout FROM {transactions} WHERE {chosen}"), bounds))
    changed = 0
    if policy.rules:
        # Only to refuse the days that lack a field.
        for _ in _declines_by_rules(connection, settings, bounds["since"], bounds["until"], policy):
            pass
    for layout in (each for each in read_layouts(connection) if each.id in used):
        champion = {version.model: version for version in layout.versions}.get(settings.champion)
        if champion is None:
            raise InputError(
                f"{settings.champion} did not score all of these days. Choose others with --from and --to."
            )
        record = record_as_champion(connection, champion, policy)
        if layout.production != record:
            moved = register_layout(connection, layout.versions, layout.segments, record)
            statement = f"UPDATE {transactions} SET layout = {moved.id} WHERE layout = {layout.id} AND {chosen}"
            changed += _update(connection, statement, bounds)
    if settings.declines and settings.declines.by == "champion":
        deployments = read_deployments(connection, settings)
        for each, until in zip(
            deployments, [*(later.since for later in deployments[1:]), bounds["until"]], strict=True
        ):
            period = max(each.since, bounds["since"]), min(until, bounds["until"])
            changed = max(changed, _decline_again(connection, settings, *period, each))
    elif not settings.declines or settings.declines.by == "nobody":
        statement = f"UPDATE {transactions} SET declined = false WHERE declined IS NOT false AND {chosen}"
        changed = max(changed, _update(connection, statement, bounds))
    changed = max(changed, sum(_restate_arm_actions(connection, settings, day) for day in days))
    publish(connection, settings)
    return changed


def _restate_arm_actions(connection: Connection, settings: Settings, day: date) -> int:
    """Give the payments of a ramp each model's action by today's policy, and return how many changed."""
    layouts = [layout for layout in read_layouts(connection) if ARM in layout.segments]
    rows = read_day(connection, day, settings.timezone) if layouts else pl.DataFrame()
    policies = {name: policy_of(settings, name) for name in names(rows, ARM_ACTION) if name in settings.models}
    if not policies:
        return 0
    rows, changed = work_out_rules(connection, settings, rows, list(policies.values())), set[str]()
    for name, policy in policies.items():
        restated = rows.with_columns(new=policy.action(pl.col(score(name)))).drop_nulls("new")
        for layout in (each for each in layouts if arm_action(name) in each.segments):
            part = restated.filter(pl.col("new").ne_missing(pl.col(arm_action(name))), layout=layout.id)
            statement = f"""
                UPDATE {transactions} t SET segments[{layout.segments.index(arm_action(name)) + 1}] = new.action
                FROM json_to_recordset(CAST(:records AS json)) AS new (id text, utc_day date, action text)
                WHERE t.id = new.id AND t.utc_day = new.utc_day
            """
            if part.height:
                records = part.select("id", utc_day=pl.col("time").dt.date(), action=action_words(part["new"]))
                _update(connection, statement, {"records": records.write_json()})
                changed.update(part["id"])
    return len(changed)


def _update(connection: Connection, statement: str, parameters: Mapping[str, object]) -> int:
    """Update transactions, mark their hours as changed, and return how many there were."""
    counting = f"""
        WITH changed AS ({statement} RETURNING time)
        SELECT min(time), count(*) FROM changed GROUP BY date_trunc('hour', time, 'UTC')
    """
    hours = connection.execute(text(counting), parameters).all()
    count_changes(connection, pl.DataFrame({"time": [time for time, _ in hours]}, {"time": ROW["time"]}))
    return sum(count for _, count in hours)


def _decline_again(
    connection: Connection, settings: Settings, since: datetime, until: datetime | None, deployment: Deployment
) -> int:
    """Mark the period's transactions as declined by the deployed model, and return how many changed."""
    policy = deployment.policy(settings)
    if policy.rules:
        statement = f"""
            UPDATE {transactions} t SET declined = new.is_declined
            FROM json_to_recordset(CAST(:records AS json)) AS new (id text, utc_day date, is_declined boolean)
            WHERE t.id = new.id AND t.utc_day = new.utc_day
        """
        changes = _declines_by_rules(connection, settings, since, until, policy)
        return sum(_update(connection, statement, {"records": rows.write_json()}) for rows in changes if rows.height)
    scores = _score(read_layouts(connection), lambda each: each.model == deployment.model)
    declined = f"coalesce({scores} BETWEEN :lowest AND :highest, true)"
    statement = f"""
        UPDATE {transactions} SET declined = {declined}
        WHERE utc_day >= (CAST(:since AS timestamptz) AT TIME ZONE 'UTC')::date AND time >= :since
          AND time < coalesce(CAST(:until AS timestamptz), 'infinity') AND declined IS DISTINCT FROM {declined}
    """
    lowest, highest = policy.flagged_scores
    return _update(connection, statement, {"since": since, "until": until, "lowest": lowest, "highest": highest})


def _declines_by_rules(
    connection: Connection, settings: Settings, since: datetime, until: datetime | None, policy: Policy
) -> Iterator[pl.DataFrame]:
    """Give, day by day, the transactions that the rules decline differently. Refuses those that they cannot decide."""
    zone, scores = settings.zone, pl.col(score(policy.model))
    for day in traffic_days(connection, settings.timezone):
        if day < since.astimezone(zone).date() or (until and until <= day_start(day, settings.timezone)):
            continue
        rows = read_day(connection, day, settings.timezone)
        rows = rows.filter(
            pl.col("time") >= since.astimezone(UTC), pl.col("time") < until.astimezone(UTC) if until else True
        )
        rows = conform(rows, {score(policy.model): pl.Float64(), **rows.schema})
        rows = work_out_rules(connection, settings, rows, [policy])
        if lacking := rows.filter(scores.is_not_null(), pl.col(policy.fired).is_null()).height:
            names = ", ".join(dict.fromkeys(name for each in policy.conditions(settings) for name in each.columns))
            raise InputError(
                f"The rules of {policy.model} read {names}, and {lacking:,} transactions of {day} were stored without "
                "one of those. Nothing was changed. Start on a later day."
            )
        is_declined = (policy.action(scores) == Action.DECLINE).fill_null(True)
        changed = rows.filter(is_declined.ne_missing(pl.col("declined")))
        yield changed.select("id", utc_day=pl.col("time").dt.date(), is_declined=is_declined)


def _score(layouts: list[Layout], wanted: Callable[[Version], bool]) -> str:
    """Give SQL for a row's score from the last wanted version that its layout has."""
    places = {layout.id: n for layout in layouts for n, each in enumerate(layout.versions, 1) if wanted(each)}
    cases = " ".join(f"WHEN layout = {layout} THEN scores[{place}]" for layout, place in places.items())
    return f"(CASE {cases} END)" if cases else "NULL::float8"
