"""Prometheus metrics. All come from the database, so one target speaks for every process and survives restarts."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import get_args

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from sqlalchemy import Connection, Engine

from shadow.analysis.ramp.advice import Decision
from shadow.config import Settings
from shadow.config.kafka import Kafka
from shadow.store.database import database_errors, snapshot
from shadow.store.models.roles import with_roles
from shadow.store.models.timings import read_latencies
from shadow.store.monitoring import metrics as stored
from shadow.store.monitoring.drift import latest_drift
from shadow.store.monitoring.incidents import Incident, read_incidents
from shadow.store.monitoring.ramp import read_arm_status
from shadow.store.monitoring.runs import ALIVE_FOR
from shadow.store.monitoring.status import Status, read_status
from shadow.store.transactions.rows import day_start

CONTENT_TYPE = CONTENT_TYPE_PLAIN_0_0_4

Value = float | datetime | timedelta | None
Row = tuple[*tuple[object, ...], Value]


def render_metrics(engine: Engine, settings: Settings) -> str:
    """Give the text for /metrics, to be served as `CONTENT_TYPE`. Raises UnavailableError if Postgres is."""
    with database_errors(), snapshot(engine) as connection:
        settings = with_roles(connection, settings)
        status, now = read_status(connection, settings), stored.database_time(connection)
        families = [
            *_traffic(connection, settings.kafka, status),
            *_models(connection, settings, status, now.astimezone(settings.zone).date()),
            *_jobs(connection, settings.schedule, now),
            *_labels(settings, status),
            *_incidents(connection),
            *_figures(connection, settings.timezone),
            *_drift(connection, settings.timezone),
            *_ramp(connection),
        ]
    return generate_latest(_Collected(families)).decode()


def _traffic(connection: Connection, kafka: Kafka, status: Status) -> Iterator[Metric]:
    up = {name: status.silences.get(name, ALIVE_FOR) < ALIVE_FOR for name in ("consumer", "scheduler")}
    rejects = {"transactions": 0, "labels": 0} | stored.rejects_within(connection, timedelta(hours=1))
    # Only a running consumer measures its lag. The last figure of a dead one would look healthy.
    positions = [each for each in status.positions if up["consumer"] and each.topic in kafka.topics]
    lags = [(each.topic, each.partition, each.lag) for each in positions]
    yield _family("service_up", "Whether the service gives signs of life.", up.items(), "service")
    yield _single("transactions_total", "Transactions stored.", status.transactions)
    yield _single("passed_over_total", "Events that transactions.where passed over.", status.passed_over)
    yield _single("last_stored_timestamp_seconds", "When one was last stored.", stored.last_stored_at(connection))
    yield _single("last_transaction_timestamp_seconds", "The newest transaction's own time.", status.last_time)
    yield _family("consumer_lag_messages", "Messages that are not yet stored.", lags, "topic", "partition")
    yield _single(
        "kafka_gaps_total",
        "Times that messages were gone before they were read.",
        sum(not gap.is_restore for gap in status.gaps),
    )
    yield _single("id_conflicts", "Payments that came with another payment's id.", status.conflicts)
    yield _single("rejects", "Messages and rows that lie set aside.", status.rejects)
    yield _family("rejects_last_hour", "Those set aside in the last hour.", rejects.items(), "stream")


def _models(connection: Connection, settings: Settings, status: Status, today: date) -> Iterator[Metric]:
    versions = {each.model: each.id for each in status.models}
    failed = stored.failures_by_model(connection)
    timed = read_latencies(connection, versions, today - timedelta(1), today, settings.timezone)
    roles = [
        (each.model, each.version, "champion" if each.model == settings.champion else "challenger", 1)
        for each in status.models
    ]
    latencies = [
        (model, "logged" if each.logged else "sampled", percentile, _seconds(milliseconds))
        for model, each in timed.items()
        for percentile, milliseconds in ((50, each.p50_ms), (95, each.p95_ms), (99, each.p99_ms))
    ]
    failures = [(model, failed.get(model, 0)) for model in versions]
    rates = [(model, each.batch_per_second) for model, each in timed.items()]
    yield _family("model_info", "The versions in use.", roles, "model", "version", "role")
    yield _family("model_failures_total", "Transactions that the model failed to score.", failures, "model")
    yield _family("model_latency_seconds", "One decision, since yesterday.", latencies, "model", "source", "percentile")
    yield _family("model_batch_transactions_per_second", "Speed in batches, since yesterday.", rates, "model")
    yield _single("latency_budget_seconds", "The budget in the settings.", _seconds(settings.alerts.latency_budget_ms))


def _jobs(connection: Connection, schedule: Mapping[str, str], now: datetime) -> Iterator[Metric]:
    """The label is `job_name`, as Prometheus keeps `job` for the target."""
    off = {name.replace("_", "-") for name, line in schedule.items() if line == "off"}
    jobs = [job for job in stored.job_histories(connection) if job.name not in off]
    counts = [
        (job.name, end, job.outcomes.get(end, 0)) for job in jobs for end in ("succeeded", "failed", "interrupted")
    ]
    ended = {job.name: run for job in jobs for run in reversed(job.latest) if run.outcome != "running"}
    successes = [(job.name, job.last_success) for job in jobs]
    failed = [(name, run.outcome != "succeeded") for name, run in ended.items()]
    spans = [(name, run.finished_at and run.finished_at - run.started_at) for name, run in ended.items()]
    running = [(job.name, now - job.latest[0].started_at) for job in jobs if job.latest[0].outcome == "running"]
    yield _family("job_runs_last_day", "Runs of the last 24 hours.", counts, "job_name", "outcome")
    yield _family("job_last_success_timestamp_seconds", "When the job last succeeded.", successes, "job_name")
    yield _family("job_last_run_failed", "Whether its last run failed or was interrupted.", failed, "job_name")
    yield _family("job_last_duration_seconds", "How long its last run took.", spans, "job_name")
    yield _family("job_running_seconds", "How long the run under way has lasted.", running, "job_name")


def _labels(settings: Settings, status: Status) -> Iterator[Metric]:
    counts = {"matched": status.labels.matched, "waiting": status.labels.waiting, "new": status.labels_not_yet_joined}
    ends = [
        (source, _end_of(period.end, settings.timezone))
        for source, period in status.label_periods.items()
        if source not in settings.labels.ended_sources
    ]
    yield _family("labels", "Labelled transaction ids, by how far the join has come.", counts.items(), "state")
    yield _family("labels_complete_timestamp_seconds", "Up to when the source is complete.", ends, "source")


def _incidents(connection: Connection) -> Iterator[Metric]:
    incidents = read_incidents(connection, only_open=True)
    counts = Counter((each.rule, each.model or "", _handling(each)) for each in incidents)
    rows = [(*key, count) for key, count in counts.items()]
    yield _single("open_incidents", "Open incidents in all.", counts.total())
    yield _family("incident_open", "Open incidents, one by one.", rows, "rule", "model", "state")


def _handling(incident: Incident) -> str:
    if incident.muted_until:
        return "muted"
    if incident.acknowledged_at:
        return "acknowledged"
    return "new" if incident.live else "history"


def _figures(connection: Connection, timezone: str) -> Iterator[Metric]:
    day, figures = stored.latest_figures(connection)
    yield _single("daily_timestamp_seconds", "The end of the last day that has figures.", _end_of(day, timezone))
    for part, meaning in (("value", "That day's figure."), ("low", "Its lower bound."), ("high", "Its upper bound.")):
        rows = [(*key, figure.basis, getattr(figure, part)) for key, figure in figures.items()]
        yield _family(f"daily_{part}", meaning, rows, "model", "metric", "basis")


def _drift(connection: Connection, timezone: str) -> Iterator[Metric]:
    drift = latest_drift(connection)
    columns = drift.columns if drift else ()
    judged = [
        (each.kind, each.name, each.state == "drifted") for each in columns if each.state in ("drifted", "stable")
    ]
    indices = [(each.kind, each.name, each.psi) for each in columns]
    yield _single(
        "drift_timestamp_seconds", "The end of the last day measured.", _end_of(drift.day if drift else None, timezone)
    )
    yield _family("drifted", "Whether the feature or score had drifted on that day.", judged, "kind", "name")
    yield _family("drift_psi", "Its population stability index.", indices, "kind", "name")


def _ramp(connection: Connection) -> Iterator[Metric]:
    arms = read_arm_status(connection)
    advised = [arm for arm in arms if arm.advice]
    advice = [(arm.model, each, arm.advice == each) for arm in advised for each in get_args(Decision)]
    safe = [(arm.model, arm.next_step_safe) for arm in advised]
    yield _single("ramp_timestamp_seconds", "When the ramp was last judged.", arms[0].judged_at if arms else None)
    yield _family("ramp_share", "The arm's share of the cards.", [(arm.model, arm.share) for arm in arms], "model")
    yield _family("ramp_advice", "Whether this is the advice on the arm.", advice, "model", "advice")
    yield _family("ramp_next_step_safe", "Whether the arm's share can be raised.", safe, "model")
    for part, meaning in (("value", "The arm's figure."), ("low", "Its lower bound."), ("high", "Its upper bound.")):
        rows = [(arm.model, name, f.basis, getattr(f, part)) for arm in arms for name, f in arm.figures.items()]
        yield _family(f"ramp_{part}", meaning, rows, "model", "metric", "basis")


def _family(name: str, meaning: str, rows: Iterable[Row], *labels: str) -> Metric:
    """A row is its labels' values and then its own. One that is undefined is left out, so that it is never 0."""
    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    family = kind(f"shadow_{name}", meaning, labels=labels)
    for row in rows:
        value = row[-1]
        if isinstance(value, datetime):
            value = value.timestamp()
        elif isinstance(value, timedelta):
            value = value.total_seconds()
        if value is not None:
            family.add_metric([str(each) for each in row[:-1]], value)
    return family


def _single(name: str, meaning: str, value: Value) -> Metric:
    return _family(name, meaning, [(value,)])


def _seconds(milliseconds: float | None) -> float | None:
    return milliseconds and milliseconds / 1000


def _end_of(day: date | None, timezone: str) -> datetime | None:
    return day_start(day + timedelta(1), timezone) if day else None


@dataclass(frozen=True)
class _Collected:
    families: list[Metric]

    def collect(self) -> list[Metric]:
        return self.families
