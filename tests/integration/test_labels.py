from itertools import permutations

import pytest

from tests.support.project import label, on, payment


def states(project):
    project.run("run", "join-labels")
    return dict(project.sql("SELECT transaction_id, label FROM shadow.labels"))


def test_every_order_of_payment_chargeback_repeat_and_reversal_gives_the_same_label(project):
    orders = list(permutations(["payment", "chargeback", "chargeback again", "reversal"]))
    for step in range(4):
        now = {kind: [n for n, order in enumerate(orders) if order[step] == kind] for kind in orders[0]}
        project.ingest([payment(n) for n in now["payment"]])
        project.labels([label(n, 5) for n in now["chargeback"] + now["chargeback again"]])
        project.labels([label(n, 9, "legit") for n in now["reversal"]])
    assert project.report(0)["labels"] == {"fraud": 0, "legitimate": 24, "pending": 0, "unobservable": 0}
    assert project.report(0, 0, "--as-of", on(8))["labels"]["fraud"] == 24
    assert project.report(0, 0, "--as-of", on(4))["labels"]["pending"] == 24
    assert project.count("label_events") == 48


def test_a_chargeback_after_a_clearance_makes_it_fraud(project):
    project.ingest([payment(1)])
    project.labels([label(1, 9), label(1, 2, "legit")])
    assert states(project) == {"1": "fraud"}


def test_an_unmatched_label_waits_and_is_counted_until_its_payment_comes(project):
    assert "0 matched, 1 waiting" in project.labels([label(1, 3)]).out
    project.ingest([payment(1)])
    assert "label: 1 matched, 0 waiting" in project.run("run", "join-labels").out


def test_a_declined_payment_never_becomes_legitimate_with_age(project):
    project.configure({"declines": {"by": "field", "field": "decision", "values": ["declined"]}})
    project.ingest(
        [payment(1, prod=0.9, decision="DECLINED"), payment(2, decision="ok"), payment(3, day=190, decision="approved")]
    )
    project.labels([], through=200)
    assert states(project) == {"1": "unobservable", "2": "legitimate", "3": "pending"}
    report = project.report(0, 190)
    assert report["labels"] == {"fraud": 0, "legitimate": 1, "pending": 1, "unobservable": 1}
    assert report["models"]["prod"]["precision"]["value"] is None


def test_what_the_champion_declined_stays_declined_when_its_threshold_changes(project):
    project.configure({"declines": {"by": "champion"}})
    project.ingest([payment(1, prod=0.6), payment(2, prod=""), payment(3)])
    project.configure({"models.prod": {"threshold": 0.9}})
    project.labels([], through=200)
    assert states(project) == {"1": "unobservable", "2": "unobservable", "3": "legitimate"}


def test_a_feed_that_has_stopped_does_not_make_traffic_look_clean(project):
    project.ingest([payment(day, day) for day in range(20)])
    project.labels([label(0, 2), label(1, 36)])
    assert project.report(0, 19)["labels"] == {"fraud": 2, "legitimate": 4, "pending": 14, "unobservable": 0}


def test_a_report_dated_in_the_future_ages_nothing(project):
    project.ingest([payment(1), payment(2)])
    project.labels([label(1, 2), label(9, 20_000)])
    assert states(project) == {"1": "fraud", "2": "pending"}


def test_traffic_from_well_before_the_export_is_not_legitimate_by_silence(project):
    project.ingest([payment(f"{day}{kind}", day) for day in range(300) for kind in "ab"])
    result = project.labels([label(f"{day}a", day + 10) for day in range(200, 290)])
    found = states(project)
    assert (found["100b"], found["199b"], found["200b"], found["260b"]) == ("pending",) * 2 + ("legitimate",) * 2
    assert "not legitimate by silence" in result.out


def test_traffic_just_before_the_first_chargeback_ever_does_mature(project):
    project.ingest([payment(f"{day}{kind}", day) for day in range(60) for kind in "ab"])
    project.labels([label(f"{day}a", day + 10 + day % 7) for day in range(8, 60, 2)])
    assert states(project)["0b"] == "legitimate"


def test_ageing_stops_at_a_hole_between_stated_periods(project):
    project.ingest([payment(n, n) for n in (0, 25)])
    project.labels([label("x", 1)], since=0, through=40)
    assert "missing between" in project.labels([label("y", 70)], since=60, through=100).out
    assert states(project) == {"0": "legitimate", "25": "pending"}
    project.labels([label("z", 50)], since=41, through=59)
    assert states(project)["25"] == "legitimate"


def test_a_label_for_an_id_on_two_days_goes_to_the_payment_before_it(project):
    project.ingest([payment(1, day) for day in (0, 3, 9)])
    project.labels([label(1, 5)])
    assert [project.report(day)["labels"]["fraud"] for day in (0, 3, 9)] == [0, 1, 0]
    assert "more than one day" in project.run("report").out


def test_labels_that_come_with_the_rows_are_final(project):
    project.configure({"transactions": {"label": "is_fraud"}, "declines": None})
    project.ingest(
        [payment(1, prod=0.9, is_fraud="yes"), payment(2, prod=0.9, is_fraud="no"), payment(3, is_fraud="0")]
    )
    precision = project.report(0, 0, "--as-of", on(0))["models"]["prod"]["precision"]
    assert (precision["value"], precision["basis"]) == (0.5, "measured")


@pytest.mark.parametrize("bad", [label(2, 3, "perhaps"), label("", 3), label(2, 3) | {"reported_at": "2026-02-30"}])
def test_one_bad_row_refuses_the_whole_label_file(project, bad):
    assert "line 3" in project.labels([label(1, 3), bad], code=2).err
    assert project.count("label_events") == 0


def test_a_label_column_that_the_settings_ignore_is_not_read_as_all_fraud(project):
    project.configure({"labels": {"label": None}})
    assert 'Set label = "label"' in project.labels([label(1, 3), label(2, 3, "0")], code=2).err
