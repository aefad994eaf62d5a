import os
import re
import shutil
import subprocess
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from shadow.errors import UnavailableError
from shadow.services.prometheus import render_metrics
from shadow.store.database import open_database
from shadow.store.db.locks import locked
from shadow.store.monitoring.incidents import Incident, acknowledge, save_incident
from shadow.store.monitoring.runs import beat, finish_run, job_lock, start_run
from shadow.store.transactions.positions import Position, set_position
from tests.support.project import START, label, payment

HERE = Path(__file__).parent
ROOT = HERE.parents[2]
ODD_NAME = 'v2 "b"\\'


def exposed(project):
    with open_database(project.settings) as engine:
        return render_metrics(engine, project.settings)


def series(text):
    """Give each value by its name, less the prefix, and its labels' values in the order of their names."""
    samples = (each for family in text_string_to_metric_families(text) for each in family.samples)
    return {
        (each.name.removeprefix("shadow_"), *(each.labels[name] for name in sorted(each.labels))): each.value
        for each in samples
    }


def promtool(*arguments, given=None):
    if not (program := shutil.which("promtool")):
        give_up = pytest.fail if os.environ.get("SHADOW_TEST_REQUIRE_PROMTOOL") == "1" else pytest.skip
        give_up("promtool is not installed")
    done = subprocess.run([program, *arguments], input=given, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture
def busy(project):
    """An installation in which all that the rules watch has happened."""
    project.configure(
        {
            "models.prod": {"latency_field": "ms"},
            "models.v2": None,
            f"models.'{ODD_NAME}'": {"field": "v2", "threshold": 0.5},
            "alerts": {"latency_budget_ms": 50},
        }
    )
    today = (datetime.now(UTC).date() - START).days
    rows = [payment(n, today - 1, prod=0.9 * (n < 5), v2=None if n < 3 else 0.1, ms=n + 1) for n in range(200)]
    project.ingest([*rows, payment("bad", timestamp="soon", ms=1)])
    project.labels([label(0, today - 1), label("unknown", today - 1)], through=today - 1)
    project.run("run", "daily-report")
    project.run("run", "drift")
    with open_database(project.settings) as engine, engine.begin() as connection:
        beat(connection, "consumer")
        set_position(connection, "shadow", Position("transactions", 3, "id", 10, lag=42))
        save_incident(connection, Incident("excess_flags", "prod", START, "", ""))
        save_incident(connection, Incident("recall_fall", "prod", START, "", "", live=False))
        acknowledge(connection, save_incident(connection, Incident("no_traffic", None, START, "", "")), "me")
        save_incident(connection, Incident("rejects", None, START, "", "", resolved_on=START))
        finish_run(connection, start_run(connection, "retention", datetime.now(UTC)), "failed", "")
        start_run(connection, "retention", datetime.now(UTC) - timedelta(hours=3))
    with open_database(project.settings) as engine, locked(engine, job_lock("retention")):
        yield project


def test_a_new_installation_has_counts_and_nothing_else(project):
    found = series(exposed(project))
    counts = {
        "transactions_total",
        "passed_over_total",
        "kafka_gaps_total",
        "id_conflicts",
        "rejects",
        "rejects_last_hour",
        "labels",
        "open_incidents",
    }
    assert {name for name, *_ in found} == {*counts, "service_up"}
    assert set(found.values()) == {0}


def test_the_values_are_those_of_the_database_and_the_unknown_is_absent(busy):
    found = series(exposed(busy))
    midnight = datetime.combine(busy.sql("SELECT max(day) + 1 FROM shadow.metrics")[0][0], datetime.min.time(), UTC)
    expected = {
        ("transactions_total",): 200,
        ("rejects_last_hour", "transactions"): 1,
        ("service_up", "consumer"): 1,
        ("service_up", "scheduler"): 0,
        ("consumer_lag_messages", "3", "transactions"): 42,
        ("model_failures_total", "prod"): 0,
        ("model_failures_total", ODD_NAME): 3,
        ("model_latency_seconds", "prod", "50", "logged"): pytest.approx(0.1, rel=0.02),
        ("model_latency_seconds", "prod", "99", "logged"): pytest.approx(0.198, rel=0.02),
        ("model_latency_seconds", ODD_NAME, "50", "sampled"): None,
        ("latency_budget_seconds",): 0.05,
        ("job_runs_last_day", "daily-report", "succeeded"): 1,
        ("job_last_run_failed", "daily-report"): 0,
        ("job_last_run_failed", "retention"): 1,
        ("job_last_success_timestamp_seconds", "retention"): None,
        ("job_running_seconds", "retention"): pytest.approx(3 * 3600, abs=300),
        ("labels", "matched"): 1,
        ("labels", "waiting"): 1,
        ("labels_complete_timestamp_seconds", "files"): midnight.timestamp(),
        ("open_incidents",): 3,
        ("incident_open", "prod", "excess_flags", "new"): 1,
        ("incident_open", "prod", "recall_fall", "history"): 1,
        ("incident_open", "", "no_traffic", "acknowledged"): 1,
        ("daily_timestamp_seconds",): midnight.timestamp(),
        ("daily_value", "measured", "flagged", "prod"): 5,
        ("drifted", "score", "prod"): None,
    }
    assert {key: found.get(key) for key in expected} == expected
    assert not [key for key in found if key[0] == "daily_value" and key[2:] == ("precision", ODD_NAME)]

    busy.sql("UPDATE shadow.heartbeats SET seen_at = now() - interval '1 hour'")
    busy.configure({"schedule": {"retention": "off"}})
    assert not [key for key in series(exposed(busy)) if "consumer_lag_messages" in key or "retention" in key]


def test_the_rules_name_only_what_is_exposed_and_the_manual_names_it_all(busy):
    text = exposed(busy)
    samples = [each for family in text_string_to_metric_families(text) for each in family.samples]
    selectors = re.findall(r"(shadow_\w+)(?:\{(.*?)\})?", (ROOT / "config/prometheus-rules.yml").read_text())
    assert selectors
    for name, matchers in selectors:
        wanted = set(re.findall(r'(\w+)="(.*?)"', matchers))
        assert any(each.name == name and wanted <= each.labels.items() for each in samples), (name, matchers)
    documented = set(re.findall(r"`(shadow_\w+)`", (ROOT / "docs/metrics.md").read_text()))
    assert documented == set(re.findall(r"^# TYPE (\w+)", text, re.MULTILINE))
    promtool("check", "metrics", given=text)


def test_each_rule_fires_on_its_fault_and_none_on_a_healthy_service():
    rules = ROOT / "config/prometheus-rules.yml"
    cases = (HERE / "rules.yml").read_text()
    assert set(re.findall(r"alert: (\w+)", rules.read_text())) == set(re.findall(r'alertname="(\w+)"', cases))
    promtool("check", "rules", rules)
    promtool("test", "rules", HERE / "rules.yml")


def test_without_postgres_there_are_no_metrics_rather_than_zeros(project, postgres):
    with open_database(project.settings) as engine:
        with postgres.connect() as connection:
            connection.exec_driver_sql(f"DROP DATABASE {engine.url.database} WITH (FORCE)")
        with pytest.raises(UnavailableError):
            render_metrics(engine, project.settings)
