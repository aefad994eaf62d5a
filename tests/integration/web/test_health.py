from datetime import UTC, datetime, timedelta

from shadow.store.database import open_database
from shadow.store.db.locks import locked
from shadow.store.monitoring.runs import job_lock
from tests.support.dashboard import dashboard, words
from tests.support.project import label, payment, produce

FINE = "Nothing needs attention"


def recent(ids, **more):
    now = datetime.now(UTC) - timedelta(minutes=10)
    return [payment(id, timestamp=(now + timedelta(seconds=id)).isoformat(), **more) for id in ids]


def test_health_follows_a_real_consumer_its_rejects_and_its_models(project, kafka, topic):
    name = topic()
    project.configure({"kafka": {"bootstrap_servers": kafka, "transactions_topic": name, "group_id": name}})
    with dashboard(project) as client:

        def health():
            return words(client.get("/health"))

        assert all(part in health() for part in ("no payment is stored yet", "shadow ingest", "Kafka is out of reach"))
        produce(kafka, name, recent(range(60)))
        project.run("consume", "--drain")
        assert all(part in health() for part in ("Transactions 60,", "Kafka reachable"))
        assert all(part in health() for part in ("The scheduler has never run", "no fraud is known"))
        client.post(
            "/api/labels", json=[label(1, 0) | {"reported_at": datetime.now(UTC).isoformat()}], headers=client.token
        )
        project.sql("INSERT INTO shadow.heartbeats VALUES ('scheduler', 'host', now() + interval '1 hour')")
        assert FINE in health()

        produce(kafka, name, [*[b"{broken"] * 100, *recent(range(60, 120), v2=None)])
        project.run("consume", "--drain")
        assert "100 messages or rows could not be read" in health()
        assert "v2 has stopped scoring: it has a score for 0 of the latest 50 payments" in health()
        assert not any(part in health() for part in ("prod has stopped", FINE))


def test_old_traffic_and_a_killed_job_need_attention_but_a_job_at_work_does_not(project):
    project.ingest([payment(1, timestamp=(datetime.now(UTC) - timedelta(55)).isoformat())])
    project.sql("INSERT INTO shadow.job_runs (job, outcome) VALUES ('drift', 'running')")
    with dashboard(project) as client, open_database(project.settings) as engine:
        with locked(engine, job_lock("drift")):
            page = words(client.get("/health"))
        assert ("newest payment is 55 days old" in page, "drift running" in page, "half way" in page) == (
            True,
            True,
            False,
        )
        page = words(client.get("/health"))
        assert ("The job drift was stopped half way" in page, "drift running" in page) == (True, False)
    assert "drift interrupted" in project.run("status").out
