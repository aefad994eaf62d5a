from dataclasses import replace
from datetime import UTC, date, datetime, timedelta

from shadow.alerts.record import Findings, merge
from shadow.alerts.wording import plain
from shadow.store.monitoring.incidents import Incident


def day(number):
    return date(2026, 1, number)


def incident(opened, resolved=None, rule="excess_flags", **more):
    return Incident(rule, "prod", day(opened), "Title", "Message", resolved_on=resolved and day(resolved), **more)


def merged(stored, *found):
    return merge(stored, Findings(["excess_flags", "rejects"], found, day(20)))


def test_late_traffic_that_moves_an_incident_keeps_its_number():
    assert merged([incident(5, id=1, announced="open")], incident(4)) == [incident(4, id=1, announced="open")]


def test_an_incident_that_is_undone_is_resolved_if_it_was_sent_and_else_forgotten():
    sent = incident(5, id=1, announced="open")
    assert merged([incident(1, 2, id=2), sent]) == [replace(sent, resolved_on=day(20))]


def test_a_fault_that_comes_back_is_a_new_incident():
    for rule in ("excess_flags", "rejects"):
        earlier = incident(1, 2, rule, id=1, announced="resolved")
        assert merged([earlier], incident(9, rule=rule)) == [earlier, incident(9, rule=rule)]


def test_a_much_worse_rise_is_a_new_incident_and_the_open_one_keeps_its_number():
    now, worse = datetime(2026, 1, 9, tzinfo=UTC), incident(9, figures={"worsens": True})
    findings = Findings(["excess_flags"], [incident(1, 9), worse], day(9))
    assert merge([incident(1, id=1)], findings, now) == [incident(1, 9, id=1), replace(worse, worsened_at=now)]


def test_twice_the_size_is_much_worse_but_only_once_in_an_hour():
    start, stored, marks = datetime(2026, 1, 9, tzinfo=UTC), [incident(1, rule="rejects", id=1, size=1)], []
    for minute, size in [(0, 1.9), (1, 2), (2, 9), (61, 9), (200, 17)]:
        findings = Findings(["rejects"], [incident(1, rule="rejects", size=size)], day(9))
        stored = merge(stored, findings, start + timedelta(minutes=minute))
        marks.append(stored[0].worsened_at and (stored[0].worsened_at - start).seconds // 60)
    assert marks == [None, 1, 1, 61, 61]


def test_text_from_the_data_is_one_short_line_without_card_numbers():
    assert plain("a\nNext: \x1b[2J4111 1111 1111 1111") == "a Next:  [2J**** **** **** 1111"
    assert len(plain("x" * 5000)) == 300
