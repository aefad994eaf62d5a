from datetime import date

import pytest

from harness.disputes import EXPORTS, adyen_item
from shadow.store.database import open_database
from shadow.store.labels.coverage import read_maturity
from shadow.store.labels.join import read_labelled
from shadow.store.transactions.payment import find_payment
from tests.support.disputes import json_lines
from tests.support.project import START, label, on, payment

FRAUD, CLEAR, PENDING = "fraud", "legitimate", "pending"


def labels(project):
    """Each payment's label in the view, which its page has to agree with."""
    in_view = dict(project.sql("SELECT transaction_id, label FROM shadow.labels"))
    with open_database(project.settings) as engine:
        assert {id: find_payment(engine, project.settings, id).payments[0].label for id in in_view} == in_view
    return in_view


def dispute(id, reason, status="lost", day=5):
    return {"transaction_id": id, "reported_at": on(day), "reason": reason, "status": status, "label": ""}


def test_a_dispute_that_is_not_understood_keeps_its_payment_pending_until_it_is_settled(project):
    ids = ["odd reason", "odd status", "also fraud", "withdrawn", "cleared", "cleared before", "goods", "silent"]
    project.ingest([payment(id) for id in ids])
    rows = [dispute(id, "99.9") for id in ("odd reason", "also fraud", "cleared", "cleared before")]
    rows += [dispute("odd status", "10.4", "escalated"), dispute("also fraud", "10.4", day=9), dispute("goods", "13.1")]
    rows += [dispute("withdrawn", "99.9", "withdrawn"), label("cleared", 9, CLEAR), label("cleared before", 2, CLEAR)]
    project.labels(rows, since=0, through=200)
    unsettled = ["cleared before", "odd reason", "odd status"]
    settled = dict.fromkeys(ids, CLEAR) | {"also fraud": FRAUD}
    assert labels(project) == settled | dict.fromkeys(unsettled, PENDING)
    with open_database(project.settings) as engine, engine.connect() as connection:
        rows = read_labelled(connection, START, START, None, "UTC")
    assert dict(rows["id", "fraud"].rows()) == dict.fromkeys(unsettled) | {"also fraud": True, "cleared": False}

    project.configure({"labels": {"other_reasons": ["99.9"], "fraud_reasons": ["10.4 (escalated)"]}})
    project.run("run", "join-labels")
    assert labels(project) == settled | {"odd status": FRAUD}


@pytest.fixture
def split(project):
    project.configure({"transactions": {"segments": ["country", "psp"]}, "labels": {"split_by": "psp"}})
    project.configure({"labels.covers": {"stripe": ["stripe"], "bank": ["bank_eu", "bank_us"]}})
    project.ingest([payment(psp or "none", psp=psp) for psp in ("stripe", "bank_eu", "bank_us", "cash", "")])
    return project


def aged(project):
    return {id for id, value in labels(project).items() if value == CLEAR}


def dates(through):
    return "--complete-from", on(0), "--complete-through", on(through)


def test_a_source_ages_only_the_payments_that_it_covers(split):
    said = split.run("labels", EXPORTS / "stripe.csv", *dates(100)).out
    assert f'complete through {on(100)} where psp is "stripe"' in said and 'No chargebacks from "bank"' in said
    assert aged(split) == {"stripe"}
    split.run("labels", "--source", "files", *dates(90))
    assert aged(split) == {"stripe", "cash", "none"}
    split.run("labels", "--source", "bank", split.write("bank.csv", []), *dates(10))
    assert aged(split) == {"stripe", "cash", "none"}
    split.run("labels", "--source", "bank", *dates(40))
    assert len(aged(split)) == 5
    with open_database(split.settings) as engine, engine.connect() as connection:
        maturity, _ = read_maturity(connection, split.settings, date.fromisoformat(on(60)))
    ends = {value: str(part.through) for value, part in {None: maturity, **maturity.parts}.items()}
    assert (maturity.field, ends) == ("psp", {None: on(60), "stripe": on(60), "bank_eu": on(40), "bank_us": on(40)})


def test_a_file_whose_source_is_not_known_is_refused_and_a_subfolder_names_it(split):
    (split.folder / "inbox/bank").mkdir(parents=True)
    split.configure({"labels": {"folder": "inbox", "quiet_seconds": 0}})
    path = split.write("inbox/a.csv", [label("bank_eu", 0), label("bank_eu", 100)])
    assert '"stripe", "bank", "files"' in split.run("run", "load-labels", code=2).err
    assert '"bnak" is no source' in split.run("labels", path, "--source", "bnak", code=2).err
    path.rename(split.folder / "inbox/bank/a.csv")
    split.run("run", "load-labels")
    assert aged(split) == {"bank_us"}
    assert "no new files" in split.run("run", "load-labels").out


def test_with_no_settings_one_processors_export_does_not_vouch_for_anothers(project):
    project.ingest([payment(1)])
    project.run("labels", EXPORTS / "adyen.csv", *dates(20))
    assert 'chargebacks from "adyen" end' in project.run("labels", EXPORTS / "stripe.csv", *dates(100)).out
    assert aged(project) == set()
    for ended, legitimate in (("stripe", set()), ("adyen", {"1"})):
        project.configure({"labels": {"ended_sources": [ended]}})
        project.run("run", "join-labels")
        assert aged(project) == legitimate


def test_a_later_step_that_gives_no_reason_has_that_of_its_dispute(project):
    project.ingest([payment("PAY1"), payment("PAY2")])
    items = [adyen_item(1, 5, "CHARGEBACK", code="4853"), adyen_item(1, 9, "PREARBITRATION_LOST", code=None)]
    path = project.folder / "events.jsonl"
    assert "no reason" not in project.run("labels", json_lines(path, items), *dates(100)).out
    assert '"no reason"' in project.run("labels", json_lines(path, [adyen_item(2, 9, "PREARBITRATION_LOST", None)])).out
    assert labels(project) == {"PAY1": CLEAR, "PAY2": PENDING}
