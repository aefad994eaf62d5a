import pytest

from shadow.ingest.layouts import MOST_VERSIONS_A_DAY
from tests.support.project import label, on, payment


@pytest.fixture
def versioned(project):
    project.configure({"models.prod": {"version_field": "release"}})
    return project


def stored_versions(project):
    return dict(project.sql("SELECT transaction_id, version FROM shadow.scores WHERE model = 'prod'"))


def test_each_payment_keeps_the_version_that_came_with_it(versioned):
    releases = ["a", "b", " a ", "", "b"]
    entries = set()
    for load in range(3):
        versioned.ingest([payment(f"{load}{n}", prod=0.9, release=each) for n, each in enumerate(releases)])
        entries.add(versioned.count("thresholds"))
    assert [stored_versions(versioned)[f"2{n}"] for n in range(5)] == ["a", "b", "a", "unversioned", "b"]
    assert len(entries) == 1
    assert versioned.report(0)["models"]["prod"]["flagged"] == 15


def test_repeats_and_later_events_leave_a_payment_its_version(versioned):
    versioned.configure({"declines": {"by": "field", "field": "status", "values": ["declined"]}})
    rows = [payment(0, release="a", status="approved"), payment(1, 1, release="b", status="approved")]
    versioned.ingest(rows)
    versioned.ingest(
        [*rows, payment(0, 2, None, None, status="declined"), payment(1, 2, release="c", status="captured")]
    )
    assert stored_versions(versioned) == {"0": "a", "1": "b"}
    assert versioned.sql("SELECT decision FROM shadow.transactions ORDER BY id") == [("declined",), ("captured",)]
    assert "prod, champion, version b," in versioned.run("status").out


def test_a_straggler_after_an_edit_does_not_become_the_version_in_use(versioned):
    versioned.ingest([payment(1, release="a"), payment(2, release="b")])
    versioned.configure({"models.prod": {"threshold": 0.6}})
    versioned.ingest([payment(3, release="b"), payment(4, release="a"), payment(5, release="")])
    assert "prod, champion, version b, threshold 0.6" in versioned.run("status").out


def test_after_a_revert_the_older_version_is_the_one_in_use_and_reports_date_each_change(versioned):
    versioned.ingest([payment(day, day, release=each) for day, each in enumerate("aabba")])
    assert "prod, champion, version a, threshold 0.5" in versioned.run("status").out
    [note] = [note for note in versioned.report(0, 4)["notes"] if "retrained" in note]
    assert f"to version b on {on(2)}, to version a on {on(4)}" in note


def test_a_failure_is_counted_under_its_own_version(versioned):
    versioned.ingest([payment(1, release="a"), payment(2, prod="", release="b"), payment(3, prod="", release="b")])
    query = "SELECT version, transactions FROM shadow.failures JOIN shadow.model_versions v ON v.id = version_id"
    assert versioned.sql(query) == [("b", 2)]


def test_a_field_that_is_no_version_loses_no_payment_and_is_named(versioned, caplog):
    versioned.ingest([payment(n, release=f"request-{n}") for n in range(200)])
    versions = stored_versions(versioned)
    assert (len(versions), len(set(versions.values()))) == (200, MOST_VERSIONS_A_DAY + 1)
    assert caplog.text.count("models.prod.version_field") == 1


def weekly_releases(project, model, **settings):
    """Five weeks in which v2 flags each day's fraud and prod a good payment, with a new version of `model` in each."""
    for week in range(5):
        project.configure({f"models.{model}": {"version": str(week), "trained_through": on(7 * week - 1), **settings}})
        days, scores = range(7 * week, 7 * week + 7), [(0.9, 0.1), (0.1, 0.9), *[(0.1, 0.1)] * 8]
        project.ingest([payment(f"{day}-{n}", day, *pair) for day in days for n, pair in enumerate(scores)])
    project.labels([label(f"{day}-1", 40) for day in range(35)] + [label("0-0", 40)], through=100, since=0)
    return project.report(0, 34)


@pytest.mark.parametrize(
    ("model", "retrained", "first", "verdict"),
    [("prod", False, 0, "promote"), ("v2", True, 0, "promote"), ("v2", False, 28, "not_yet")],
)
def test_only_a_challenger_that_is_not_retrained_starts_its_verdict_again(project, model, retrained, first, verdict):
    report = weekly_releases(project, model, retrained=retrained)
    comparison = report["comparisons"]["v2"]
    assert (comparison["period"]["from"], comparison["verdict"]) == (on(first), verdict)
    assert sum("version" in note for note in report["notes"]) == (1 if retrained else 2)


def test_a_retrained_challenger_has_one_threshold_and_is_never_judged_on_its_training(project):
    project.configure({"models.v2": {"retrained": True, "version": "a", "trained_through": on(1)}})
    project.ingest([payment(day, day, 0.9, 0.4) for day in range(4)])
    project.configure({"models.v2": {"version": "b", "trained_through": on(3)}})
    project.ingest([payment(day, day, 0.9, 0.4) for day in range(4, 6)])
    project.configure({"models.v2": {"threshold": 0.3}})
    report = project.report(0, 5)
    assert (report["models"]["v2"]["flagged"], report["comparisons"]["v2"]["period"]["from"]) == (6, on(2))
    assert project.sql("SELECT count(*) FROM shadow.scores WHERE model = 'v2' AND flagged") == [(6,)]
