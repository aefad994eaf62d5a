import json
import tomllib
import uuid
from datetime import date
from pathlib import Path

import pytest
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition

from shadow.cli.main import main
from shadow.simulation import feed, producer
from shadow.simulation.policy import RULES
from shadow.simulation.world import World


@pytest.fixture
def topics(kafka, monkeypatch):
    """The feed's two topics, renamed, because the broker is shared."""
    names = [f"test-{uuid.uuid4().hex}" for _ in range(2)]
    monkeypatch.setattr(feed, "PAYMENTS", names[0])
    monkeypatch.setattr(feed, "CHARGEBACKS", names[1])
    yield names
    admin = KafkaAdminClient(bootstrap_servers=kafka)
    admin.delete_topics(names, raise_errors=False)
    admin.close()


def messages(kafka, topic):
    consumer = KafkaConsumer(bootstrap_servers=kafka, auto_offset_reset="earliest")
    partitions = [TopicPartition(topic, each) for each in consumer.partitions_for_topic(topic)]
    consumer.assign(partitions)
    found = [json.loads(next(consumer).value) for _ in range(sum(consumer.end_offsets(partitions).values()))]
    consumer.close()
    return found


def test_a_feed_that_was_cut_short_is_finished_on_a_later_day_and_sends_nothing_twice(kafka, topics, capsys):
    def send_some(kafka, topic, rows, prefix):
        producer.send(kafka, topic, rows.head(rows.height // 3), prefix)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(feed, "send", send_some)
        totals = feed.feed(kafka, World(last_day=date(2025, 3, 1), days=60, per_day=100, seed=3, creep_days=14))
    for _ in range(2):
        assert main(["demo", "--feed", "--kafka", kafka]) == 0
    assert "Sent 0 simulated payments and 0 chargebacks" in capsys.readouterr().out.splitlines()[1]

    payments, chargebacks = (messages(kafka, topic) for topic in topics)
    for sent, total in zip((payments, chargebacks), totals, strict=True):
        assert len(sent) == len({each["transaction_id"] for each in sent}) == total > 0
    assert chargebacks[0].keys() == {"transaction_id", "reported_at", "network", "reason_code"}
    assert {"timestamp", "amount", "currency", "card_id", "country", "channel"} < payments[0].keys()
    assert "is_fraud" not in payments[0]
    assert {each["decision"] for each in payments} == {"approved", "declined", "3ds_failed", "do_not_honour"}
    # The stack's settings have to describe what the feed's production did.
    settings = tomllib.loads((Path(__file__).parents[2] / "config/compose.toml").read_text())
    for model in settings["models"].values():
        assert tuple((rule["when"], rule["action"]) for rule in model["rules"]) == RULES
        assert 0.002 < sum(each[model["field"]] >= 0.5 for each in payments) / len(payments) < 0.02


@pytest.mark.parametrize("name", ["PAYMENTS", "CHARGEBACKS"])
def test_the_feed_refuses_a_topic_that_holds_other_messages(kafka, topics, topic, name, monkeypatch, capsys):
    real = topic()
    monkeypatch.setattr(feed, name, real)
    sender = KafkaProducer(bootstrap_servers=kafka)
    sender.send(real, b'{"transaction_id": "real"}').get(10)
    sender.close()
    assert main(["demo", "--feed", "--kafka", kafka]) == 2
    assert "not the demo's" in capsys.readouterr().err
    assert messages(kafka, real) == [{"transaction_id": "real"}]
