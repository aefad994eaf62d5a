import io
import json
from datetime import datetime, timedelta
from itertools import count, permutations
from random import Random

import pytest

from harness import START, on
from shadow.store.database import open_database, snapshot
from shadow.store.transactions import writes
from shadow.store.transactions.features import read_features
from tests.support.project import label, payment, produce

BY_STATUS = {"by": "field", "field": "status", "values": ["declined"], "held": ["in_review"]}
BARE = {"card_id": None, "amount": None, "prod": None, "v2": None, "country": None, "risk": None}


@pytest.fixture
def site(project):
    project.configure({"declines": BY_STATUS, "transactions": {"features": ["risk"]}})
    return project


def event(id, day=0, status="approved", hour=0, **more):
    row = payment(id, day, status=status, risk=1.0)
    return row | {"timestamp": (datetime.fromisoformat(row["timestamp"]) + timedelta(hours=hour)).isoformat()} | more


def stored(site, columns="decision"):
    return {id: tuple(rest) for id, *rest in site.sql(f"SELECT id, {columns} FROM shadow.transactions")}


def features(site, day=0):
    with open_database(site.settings) as engine, snapshot(engine) as connection:
        parts = [part.drop("time") for _, part in read_features(connection, START + timedelta(day))]
    return {row.pop("id"): row for part in parts for row in part.to_dicts()}


def assert_counts_follow(site):
    for counter in ("traffic_hours", "features"):
        assert site.sql(f"SELECT sum(transactions) FROM shadow.{counter}") == [(site.count("transactions"),)]


def test_in_any_order_and_any_batches_a_payment_keeps_its_first_facts_and_takes_its_last_word(site):
    events = [
        {"status": "in_review", "prod": 0.9, "risk": 7.0},
        {"status": "approved", "hour": 1, "prod": 0.2},
        {"status": "declined", "day": 2, **BARE},
        {"status": "", "day": 3},
    ]
    loads, numbers = [[], [], [], []], count()
    for order in permutations(events):
        for files in ((0, 1, 2, 3), (0, 0, 1, 1), (0, 0, 0, 0)):
            id = next(numbers)
            for file, fields in zip(files, order, strict=True):
                loads[file].append(event(id, **fields))
    for rows in (*loads, loads[0]):
        site.ingest(rows)
    facts = stored(site, "decision, time, scores[1], amount")
    assert set(facts.values()) == {("declined", datetime.fromisoformat(event(0)["timestamp"]), 0.9, 10.0)}
    assert features(site) == {id: {"feature:risk": 7.0} for id in facts}
    assert site.report(0, 3)["transactions"] == len(facts) == site.count("transactions") == 72
    assert_counts_follow(site)


def hostile_events(random):
    """Events of one id that recurs with several amounts and cards, for longer than an update may take."""
    events = []
    for hour in range(random.randint(3, 7)):
        fields = {"day": random.choice([0, 1, 2, 20, 33, 45, 70]), "hour": hour, "prod": random.choice([0.1, 0.2])}
        fields |= {"amount": random.choice([10, 11, 12]), "card_id": random.choice("aaaab")}
        fields["status"] = random.choice(["approved", "captured", "declined", "in_review"])
        events.append(fields | random.choice([{}, {}, {}, BARE, {"prod": None}, {"amount": None}]))
    return events


@pytest.mark.parametrize("update_days", [None, 30])
def test_the_order_of_arrival_does_not_decide_which_events_are_one_payment(site, update_days):
    site.configure({"transactions": {"update_days": update_days}})
    random, loads = Random(0), [[], [], []]
    for story in range(150):
        events = hostile_events(random)
        for order in range(5):
            for fields in events:
                loads[order and random.randrange(3)].append(event(f"{story}-{order}", **fields))
    for rows in loads:
        site.ingest(rows)
    payments = {}
    for id, *facts in site.sql("SELECT id, time, amount, card, decision FROM shadow.transactions ORDER BY time"):
        payments.setdefault(id.split()[0], []).append(facts)
    assert len(payments) == 750
    assert [id for id, facts in payments.items() if facts != payments[f"{id.split('-')[0]}-0"]] == []
    assert_counts_follow(site)


def test_another_payment_in_between_does_not_part_an_update_from_its_own(site):
    site.ingest([event(1), event(1, 2, "declined")])
    site.ingest([event(1, 1, amount=11)])
    rows = site.sql("SELECT amount, decision FROM shadow.transactions ORDER BY time")
    assert rows == [(10, "declined"), (11, "approved")]


def test_a_blank_decision_is_a_word_once_it_is_listed(site):
    site.configure({"declines": {"approved": [""]}})
    site.ingest([event(1, status="in_review"), event(2, 1, ""), event(3, status=""), event(4, status="")])
    site.ingest([event(1, 1, ""), event(2, 0, "in_review"), event(3, 1, "declined"), event(4, status="in_review")])
    site.report(0)
    outcomes = dict(site.sql("SELECT transaction_id, outcome FROM shadow.scores"))
    assert outcomes == {"1": "approved", "2": "approved", "3": "declined", "4": "held"}


def test_a_label_goes_to_the_payment_with_its_card_and_is_otherwise_ambiguous(site, monkeypatch):
    def carded(id, card, value="fraud", day=5):
        return label(id, day, value) | {"card_id": card}

    def labels():
        site.run("run", "join-labels")
        query = "SELECT transaction_id, label FROM shadow.labels ORDER BY time"
        return {id: [state for name, state in site.sql(query) if name.split()[0] == id] for id in ids}

    ids = ["first", "second", "both", "none", "stranger", "cleared", "days"]
    site.ingest([event(id, card_id="a") for id in ids])
    named = [carded("first", "a"), carded("second", "b"), carded("both", "a"), carded("both", "b"), carded("days", "a")]
    site.labels([*named, carded("none", ""), carded("stranger", "c"), carded("cleared", "", "legitimate")], 100, 0)
    site.ingest([event(id, int(id == "days"), hour=1, card_id="b") for id in ids])
    fraud, good, pending = "fraud", "legitimate", "pending"
    expected = {"first": [fraud, good], "second": [good, fraud], "both": [fraud, fraud], "days": [fraud, good]}
    expected |= {"none": [pending, pending], "stranger": [pending, pending], "cleared": [good, good]}
    assert labels() == expected
    report = site.report(0, 1)
    assert (report["labels"]["fraud"], report["labels"]["pending"]) == (5, 4)
    assert any("Ambiguous labels: 2" in note for note in report["notes"])
    assert "7 matched (2 ambiguous), 0 waiting" in site.run("status").out

    assert "Ambiguous labels: 1" in site.labels([carded("none", "b")]).out
    expected["none"] = [good, fraud]
    assert labels() == expected
    [(erased,)] = site.sql("SELECT card FROM shadow.transactions WHERE id = 'none (conflict 2)'")
    monkeypatch.setattr("sys.stdin", io.StringIO("b\n"))
    site.run("erase")
    site.labels(named)
    assert (labels(), site.count(f"label_events WHERE {erased} = ANY(cards)")) == (expected, 0)


def test_a_payments_own_label_is_never_ambiguous(site):
    site.configure({"transactions": {"label": "y"}})
    site.ingest([event(1, y=1), event(1, hour=1, card_id="b", y=0), event(2, y=0), event(2, hour=1, card_id="b", y=1)])
    site.run("run", "join-labels")
    frauds = site.sql("SELECT transaction_id FROM shadow.labels WHERE label = 'fraud' ORDER BY 1")
    assert frauds == [("1",), ("2 (conflict 2)",)]


def test_at_equal_times_the_word_that_is_furthest_along_stands(site):
    words = list(permutations(["in_review", "approved", "declined"], 2))
    for turn in (0, 1, 0):
        site.ingest([event(id, status=pair[turn]) for id, pair in enumerate(words)])
    assert stored(site) == {str(id): ("declined" if "declined" in p else "approved",) for id, p in enumerate(words)}


def test_a_bare_word_from_a_slow_clock_does_not_take_the_payments_place(site):
    payments, words = [event(1), event(2)], [event(id, status="in_review", hour=-1, **BARE) for id in (1, 2)]
    site.ingest([payments[0], words[1]])
    site.ingest([payments[1], words[0]])
    assert stored(site, "decision, amount") == {"1": ("approved", 10), "2": ("approved", 10)}


def test_an_update_without_a_score_is_no_failure_and_the_report_follows_it(site):
    site.ingest([event(1, status="in_review"), event(2)])
    site.labels([label(2, 3)], through=100, since=0)
    assert site.report(0)["labels"]["pending"] == 1
    said = site.ingest([event(1, 1, "approved", **BARE), event(2, 1, "declined", **BARE)]).out
    assert "0 stored, 2 already there, 0 set aside. 2 later events" in said
    assert (site.report(0)["labels"]["legitimate"], site.count("failures")) == (1, 0)
    assert site.sql("SELECT decision FROM shadow.matches") == [("declined",)]


def test_a_bare_word_before_its_payment_is_no_failure_but_a_payment_without_a_score_is(site):
    said = site.ingest([event(1, 1, "declined", **BARE), event(2, prod=None)]).err
    assert ("prod failed on 1 row:" in said, "v2 failed" in said) == (True, False)
    site.ingest([event(1)])
    assert site.sql("SELECT sum(transactions) FROM shadow.failures") == [(1,)]


def test_a_label_moves_from_an_update_that_came_first_to_its_payment(site):
    site.ingest([event(1, 1, "captured")])
    site.labels([label(1, 5)])
    assert site.report(1)["labels"]["fraud"] == 1
    assert "Merged 1 stored row" in site.ingest([event(1, 0)]).out
    assert [site.report(day)["labels"]["fraud"] for day in (0, 1)] == [1, 0]
    assert site.report(0, 1)["transactions"] == site.count("digests") == site.count("matches") == 1
    assert site.sql("SELECT * FROM shadow.label_counts") == [(1, 0)]


def test_the_same_id_with_another_card_is_kept_counted_once_and_takes_its_own_updates(site):
    rows = [event(1), event(1, hour=1, card_id="other", amount=5), event(1, 1, card_id="third")]
    assert "Conflicts: 2 payments" in site.ingest(rows).out
    site.ingest(rows[1:])
    site.ingest([event(1, 2, "declined", card_id="other", amount=5)])
    assert site.sql("SELECT id, amount, decision FROM shadow.transactions ORDER BY time") == [
        ("1", 10, "approved"),
        ("1 (conflict 2)", 5, "declined"),
        ("1", 10, "approved"),
    ]
    assert json.loads(site.run("status", "--format", "json").out)["conflicts"] == 2
    assert any(f"Conflicts up to {on(2)}: 2 payments" in note for note in site.report(0, 2)["notes"])
    assert_counts_follow(site)


def test_ids_that_look_like_a_conflicts_lose_nothing(site):
    ids = ["a (conflict 2)", "a", "a b", "a (conflict 99999999999)", "a (conflict 2) (conflict 3)"]
    for suffix in ("", "x", "x"):
        site.ingest([event(id, card_id=id + suffix) for id in ids])
    assert site.count("transactions") == 10


@pytest.mark.parametrize(
    ("settings", "second", "payments"),
    [
        ({}, {"amount": 11}, 2),
        ({}, {"amount": 11, "status": "captured"}, 1),
        ({}, {"day": 31}, 2),
        ({"card": None}, {"prod": 0.3}, 2),
        ({"card": None}, {"prod": None}, 1),
        ({"update_days": 0}, {}, 2),
        ({"update_days": 60}, {"day": 45, "amount": 11}, 1),
    ],
)
def test_an_id_that_recurs_on_another_day_is_an_update_only_by_the_stated_rule(site, settings, second, payments):
    site.configure({"transactions": settings})
    site.ingest([event(1), event(1, **{"day": 1} | second)])
    assert site.count("transactions") == payments


def test_loading_again_fills_gaps_and_changes_no_fact(project):
    challenger = project.sections.pop("models.v2")
    project.configure({"transactions": {"amount": None, "segments": [], "features": ["risk"]}})
    project.ingest([event(1, status="declined", prod=None, risk="", age=3), event(2, prod=0.7, age=4)])
    project.labels([label(1, 3)])
    assert project.report(0)["models"]["prod"]["flagged"] == 1
    named = {"amount": "amount", "segments": ["country"], "features": ["risk", "age"]}
    project.configure({"declines": BY_STATUS, "transactions": named, "models.v2": challenger})
    again = [event(1, status="declined", prod=0.8, risk=5, age=3), event(2, prod=0.1, risk=9, age=4)]
    assert "Gaps were filled in 2 payments" in project.ingest(again).out
    assert stored(project, "decision, declined, amount, segments, scores") == {
        "1": ("declined", None, 10, ["DE"], [0.8, 0.1]),
        "2": ("approved", None, 10, ["DE"], [0.7, 0.1]),
    }
    assert features(project) == {"1": {"feature:risk": 5, "feature:age": 3}, "2": {"feature:risk": 1, "feature:age": 4}}
    assert project.report(0)["models"]["prod"]["flagged"] == 2
    assert project.sql("SELECT amount, segments FROM shadow.matches") == [(10, ["DE"])]
    revisions = project.sql("SELECT revision FROM shadow.traffic_hours")
    project.ingest([row | {"amount": 99, "country": "FR"} for row in again])
    assert project.sql("SELECT revision FROM shadow.traffic_hours") == revisions


def test_only_a_row_that_could_change_nothing_is_taken_for_a_plain_repeat(site, monkeypatch):
    rows = [event(1, amount=None, country=None, v2=None), event("ü 2", status=""), event(3, card_id=None)]
    rows.append(event(4, timestamp="2026-01-01T23:59:59.999999Z"))
    site.ingest(rows)
    with monkeypatch.context() as patch:
        patch.setattr(writes, "merge_batch", None)
        patch.setattr("shadow.store.transactions.features._repair", None)
        assert "0 stored, 4 already there" in site.ingest(rows).out
    for gain in ({"amount": 5}, {"country": "FR"}, {"v2": 0.3}):
        rows[0] |= gain
        assert "Gaps were filled in 1 payment" in site.ingest(rows).out


def test_loading_again_does_not_undo_an_erasure(site, monkeypatch):
    rows = [event(1), event(1, hour=1, card_id="other"), event(2, card_id="card-1"), event(2, 1, card_id="card-1")]
    site.ingest(rows)
    monkeypatch.setattr("sys.stdin", io.StringIO("card-1\n"))
    site.run("erase")
    site.ingest(rows)
    assert stored(site, "card IS NULL") == {"1": (True,), "1 (conflict 2)": (False,), "2": (True,)}
    assert (list(features(site)), features(site, 1)) == (["1 (conflict 2)"], {})
    assert site.count("payment_events WHERE card IS NOT NULL") == 0


def test_an_erasure_does_not_part_a_payment_from_its_updates(site, monkeypatch):
    site.ingest([event(1), event(1, 1, "captured", amount=11, prod=0.2)])
    monkeypatch.setattr("sys.stdin", io.StringIO("card-1\n"))
    site.run("erase")
    site.ingest([event(2)])
    assert stored(site) == {"1": ("captured",), "2": ("approved",)}


def test_days_are_deleted_only_when_confirmed_and_come_back_whole_from_kafka(site, kafka, topic, monkeypatch):
    name = topic(2)
    site.configure({"": {"timezone": "Asia/Kolkata"}})
    site.configure({"kafka": {"bootstrap_servers": kafka, "transactions_topic": name, "group_id": name}})
    rows = [event("before"), event("before", 1, "declined"), event("in", 1), event("in", 2, "declined")]
    produce(kafka, name, [*rows, event("fraud", 1), event("after", 1, hour=6.75)], partitions=2)
    site.run("consume", "--drain")
    site.labels([label("fraud", 5)], through=100, since=0)
    whole, report = stored(site), site.report(0, 2)
    days = "--from", on(1), "--to", on(1)
    monkeypatch.setattr("sys.stdin", io.StringIO("\nyes\n"))
    assert "Delete 2 transactions" in site.run("delete", *days, code=2).err
    assert stored(site) == whole

    site.run("delete", *days)
    assert stored(site) == {"before": ("approved",), "after": ("approved",)}
    assert (site.report(0, 2)["transactions"], site.count("waiting_labels"), site.count("matches")) == (2, 1, 0)
    assert_counts_follow(site)

    site.run("reread", *days)
    assert stored(site) == whole
    assert [site.report(0, 2)[key] for key in ("transactions", "labels")] == [report["transactions"], report["labels"]]
    assert_counts_follow(site)
    assert "no payment" in site.run("reread", "--from", on(9), "--to", on(9), code=2).err
