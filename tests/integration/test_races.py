from concurrent.futures import ThreadPoolExecutor
from threading import Barrier, Event

from harness import eventually
from shadow.scheduler import jobs, service
from shadow.scheduler.jobs import Job
from shadow.store.database import open_database
from shadow.store.db.locks import locked
from shadow.store.labels.join import join_labels
from tests.support.project import label, payment, produce

WAITING_FOR_A_LOCK = "SELECT pid FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND datname = current_database()"


def test_two_long_jobs_do_not_hold_up_the_service_alerts(project, monkeypatch):
    both_running, alerted, stop = Barrier(3), Event(), Event()

    def long(context):
        both_running.wait(30)
        stop.wait()
        return ""

    runs = {"a": long, "b": long, "service-alerts": lambda context: alerted.set() or ""}
    monkeypatch.setattr(jobs, "find_jobs", lambda _: {name: Job(name, "0 0 1 1 *", runs[name]) for name in runs})
    with ThreadPoolExecutor() as threads:
        threads.submit(service.schedule, project.settings, stop)
        try:
            both_running.wait(30)
            assert alerted.wait(10)
        finally:
            stop.set()


def test_a_job_killed_half_way_leaves_nothing_behind_and_the_next_run_finishes_it(project):
    project.labels([label(n, 3) for n in range(5)], through=100, since=0)
    project.ingest([payment(n) for n in range(10)])
    with open_database(project.settings) as engine, engine.begin() as blocker:
        # The join has taken its days off the list by the time that it writes a match.
        blocker.exec_driver_sql("LOCK shadow.matches IN SHARE MODE")
        job = project.spawn("run", "join-labels")
        eventually(lambda: project.sql(WAITING_FOR_A_LOCK))
        job.kill()
        job.wait()
    with open_database(project.settings) as engine, locked(engine, "job join-labels"):
        assert project.count("matches") == 0
    assert "label: 5 matched, 0 waiting" in project.run("run", "join-labels").out
    assert project.sql("SELECT outcome FROM shadow.job_runs ORDER BY id") == [("interrupted",), ("succeeded",)]


def test_a_label_join_that_races_the_consumer_misses_no_label(project, kafka, topic):
    name, labels = topic(), topic()
    topics = {"transactions_topic": name, "labels_topic": labels, "group_id": name}
    project.configure({"kafka": {"bootstrap_servers": kafka, "batch_size": 10} | topics})
    produce(kafka, name, [payment(n, n % 3) for n in range(400)])
    produce(kafka, labels, [label(n, 5) for n in reversed(range(0, 400, 2))])
    consumer, settings, seen = project.spawn("consume", "--drain"), project.settings, set()
    with open_database(settings) as engine:
        while consumer.poll() is None:
            join_labels(engine, settings)
            seen.add(project.count("transactions"))
        join_labels(engine, settings)
    assert (consumer.returncode, len(seen) > 2) == (0, True)
    assert [project.count(each) for each in ("labels WHERE label = 'fraud'", "matches", "waiting_labels")] == [
        200,
        200,
        0,
    ]
