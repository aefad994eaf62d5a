import json

import pytest

from shadow.domain.label import STATES
from shadow.services.prometheus import render_metrics
from shadow.store.database import open_database
from shadow.store.monitoring import arrivals
from shadow.store.transactions.payment import find_payment
from tests.support.project import on, payment, produce

BY_STATUS = {"declines": {"by": "field", "field": "status"}}


def incidents(project):
    project.run("run", "service-alerts")
    return dict(project.sql("SELECT rule, message FROM shadow.incidents WHERE resolved_on IS NULL"))


def test_other_events_in_a_file_are_counted_and_one_without_a_type_is_set_aside(project):
    project.configure({"transactions": {"where": "type = 'sale'"}})
    refund = payment("", type="refund", timestamp="", amount="much")
    rows = [refund, payment(1, type="sale"), refund, payment(2, type="")]
    assert "takes 1 of 4 events for payments" in project.run("check", project.write("a.csv", rows), code=2).out
    result = project.ingest(rows)
    assert "1 stored, 0 already there, 1 set aside, 2 passed over" in result.out
    assert "line 5: type is missing" in result.err
    assert "1 passed over" in project.ingest([refund]).out
    assert "2 passed over" in project.ingest(rows).out
    assert "3 other events" in project.run("status").out
    with open_database(project.settings) as engine:
        assert "shadow_passed_over_total 3.0" in render_metrics(engine, project.settings)


def test_other_events_in_a_topic_are_counted_once_and_broken_ones_are_kept(project, kafka, topic):
    name = topic()
    project.configure({"kafka": {"bootstrap_servers": kafka, "transactions_topic": name, "group_id": name}})
    project.configure({"transactions": {"where": "\"event.type\" IS NOT DISTINCT FROM 'sale'"}})
    produce(kafka, name, [payment(0, event={"type": "payout"}), payment(1, event={"type": "sale"}), b"{", {}])
    project.run("consume", "--drain")
    project.run("consume", "--drain")
    assert "1 passed over" in project.run("reread", "--from", on(0), "--to", on(0)).out
    status = json.loads(project.run("status", "--format", "json").out)
    assert (status["transactions"], status["passed_over"]) == (1, 2)
    assert project.sql("SELECT position FROM shadow.rejects") == [(2,)]


@pytest.mark.parametrize(
    ("where", "cause"),
    [("tipe = 'sale'", 'no column is named "tipe"'), ("type = ", "no SQL"), ("type = 'Sale'", "takes 0 of 1")],
)
def test_check_refuses_a_bad_filter(project, where, cause):
    project.configure({"transactions": {"where": where}})
    assert cause in project.run("check", project.write("a.csv", [payment(1, type="sale")]), code=2).out


def test_an_unknown_outcome_is_named_until_the_settings_list_it(project):
    project.configure(BY_STATUS)
    rows = [payment(n, status=status) for n, status in enumerate(["Approved", "DECLINE", "DECLINE", "declined"])]
    checked = project.run("check", project.write("a.csv", rows), code=2).out
    assert 'ok    declines: approved: "Approved" (1)' in checked
    assert 'FAIL  declines: unknown: "DECLINE" (2)' in checked
    project.ingest(rows)
    assert '"DECLINE" in 2.' in incidents(project)["unknown_outcome"]
    project.configure({"declines": {"values": ["declined", "decline"]}})
    assert incidents(project) == {}


def test_a_field_that_goes_missing_is_an_incident_until_it_is_back(project, monkeypatch):
    monkeypatch.setattr(arrivals, "KEPT_APART", 2)
    project.configure({"transactions": {"features": ["age"]}})
    project.ingest([payment(n, age=1, country="DE" if n % 2 else "") for n in range(100)])
    project.ingest([payment(n, age=1, country="") for n in range(100, 110)])
    project.ingest([payment(n, age="") for n in range(100)])
    assert incidents(project) == {}, "later events of stored payments may lack their features"
    for first in (200, 300):
        project.ingest([payment(n, age="") for n in range(first, first + 15)])
    assert "age is missing from the last 30 transactions, against 0%" in incidents(project)["field_missing"]
    assert project.count("arrivals") < 5
    project.ingest([payment(400, age=1)])
    assert incidents(project) == {}


def test_a_blank_decision_is_unknown_until_it_is_listed(project):
    project.configure(BY_STATUS)
    project.ingest([payment(1, status=""), payment(2, status="declined")])
    assert "no value in 1." in incidents(project)["unknown_outcome"]
    project.configure({"declines": {"approved": [""]}})
    assert incidents(project) == {}
    assert project.report(0)["labels"]["pending"] == 1
    assert project.sql("SELECT label FROM shadow.labels WHERE transaction_id = '1'") == [("pending",)]
    assert project.sql("SELECT DISTINCT outcome FROM shadow.scores WHERE transaction_id = '1'") == [("approved",)]


def test_a_zero_on_a_payment_that_did_not_go_through_is_no_label_unless_the_settings_say_so(project):
    project.configure({"transactions": {"label": "y"}, "declines": BY_STATUS["declines"] | {"held": ["review"]}})
    cases = [("approved", 0), ("declined", 0), ("declined", 1), ("review", 0), ("new", 0)]
    project.ingest([payment(n, prod=0.9, status=status, y=y) for n, (status, y) in enumerate(cases)])

    def states():
        report = project.report(0)
        in_view = [label for (label,) in project.sql("SELECT label FROM shadow.labels ORDER BY transaction_id")]
        with open_database(project.settings) as engine:
            assert [find_payment(engine, project.settings, str(n)).payments[0].label for n in range(5)] == in_view
        assert all(report["labels"][state] == in_view.count(state) for state in STATES)
        return in_view, report["models"]["prod"]["precision"]["value"]

    assert states() == (["legitimate", "unobservable", "fraud", "pending", "unobservable"], None)
    project.configure({"declines": {"labels_known": True}})
    assert states() == (["legitimate", "legitimate", "fraud", "legitimate", "legitimate"], 0.2)


def test_a_holdouts_labels_stand_for_its_declines(project):
    """Of 200 flags a quarter went through, and half of those were fraud. A fraud among the others adds nothing."""
    project.configure({"transactions": {"label": "y"}, "declines": BY_STATUS["declines"] | {"propensity": "p"}})
    rows = [
        payment(n, prod=0.9, status="approved" if n < 50 else "declined", y=int(n < 25 or n == 60), p=0.25)
        for n in range(200)
    ]
    project.ingest(rows)
    precision = project.report(0)["models"]["prod"]["precision"]
    assert (precision["basis"], precision["value"]) == ("estimated", pytest.approx(0.5, abs=0.01))


def test_init_sorts_the_decisions_and_leaves_other_events_out(project):
    statuses = ["captured", "RISK_BLOCKED", "3DS_failed", "in_review", "issuer_declined", "cleared", "failed"]
    rows = [payment(n, status=status, **{"event.type": "authorization"}) for n, status in enumerate(statuses)]
    rows += [rows[0] | {"transaction_id": kind, "event.type": kind, "status": "sent"} for kind in ("refund", "capture")]
    project.config.unlink()
    assert 'add each of ["failed"]' in project.run("init", "--from", project.write("a.csv", rows)).out
    declines = project.settings.declines
    assert (declines.values, declines.approved) == (("3DS_failed", "RISK_BLOCKED"), ("cleared",))
    assert (declines.held, declines.elsewhere) == (("in_review",), ("issuer_declined",))
    assert project.settings.transactions.where == "\"event.type\" NOT IN ('refund', 'capture')"


@pytest.mark.parametrize(("fraud_at", "by"), [(9, "nobody"), (5, "champion")])
def test_init_asks_about_declines_for_a_file_with_labels(project, fraud_at, by):
    rows = [payment(n, prod=n / 10, is_fraud=int(n == fraud_at)) for n in range(10)]
    project.config.unlink()
    assert f'by = "{by}"  # CONFIRM' in project.run("init", "--from", project.write("a.csv", rows)).out
