"""A ramp through the store: the commands, the report, incidents, the webhook, the metrics and the promotion."""

import io
import json
from datetime import UTC, datetime
from itertools import product

import polars as pl
import pytest

from harness import START
from shadow.services.prometheus import render_metrics
from shadow.store.database import open_database
from tests.support.dashboard import dashboard, words
from tests.support.pages import blocks, follow
from tests.support.ramp import CUT, Site, covers, decided, more_fraud_through, split, traffic

AT = pl.col("at")
HOW_TO = "rollout.md"


def site_ending_yesterday(project, days, **ramp):
    project.configure(Site.SETTINGS | ({"ramp": {"field": "arm", **ramp}} if ramp.pop("set", True) else {}))
    return Site(project, (datetime.now(UTC).date() - START).days - days)


def ramp(project, *more):
    return json.loads(project.run("ramp", "--format", "json", *more).out)


def open_incidents(project):
    found = json.loads(project.run("alerts", "--format", "json").out)
    return {each["rule"] for each in found if not each["resolved_on"]} - {"no_traffic", "labels_quiet"}


def messages(project):
    return project.sql("SELECT event, data FROM shadow.messages WHERE event LIKE 'ramp.%%' ORDER BY id")


def test_the_how_to_goes_from_shadow_to_full_rollout(project):
    rows = split(traffic(52, 500, 40, (2.3, 3.4, 2.3)), {14: 0.05, 18: 0.5, 50: 1.0})
    site = site_ending_yesterday(project, 52, set=False)
    # A seventh of this traffic is fraud, so stopping more of it lowers the approval rate by several points.
    project.configure({"models.v2": None, "costs": None})
    headings = dict.fromkeys(block.heading for block in blocks(HOW_TO))
    until = dict(zip(headings, (14, 14, 18, 50, 50, 52, 52), strict=True))
    said, loaded = {}, 0
    for heading, last in until.items():
        part = rows.filter(AT.is_between(loaded, last, "left")) if last > loaded else rows.filter(AT < 0.01)
        site.write(part.drop("arm") if last <= 14 else part)
        site.write_chargebacks(rows, last - 1)
        dates = {"2026-03-01": site.day(0), "YESTERDAY": site.day(last - 1), "2026-04-01": site.day(14)}
        dates |= {"2026-04-08": site.day(18), "2026-05-27": site.day(50), "0.42": CUT}
        dates |= {'field = "arm"': 'field = "arm"\nmax_approval_loss = 0.2'}
        said[heading], loaded = follow(project, HOW_TO, [heading], dates), last
    text = {heading: "".join(result.out for result in results.values()) for heading, results in said.items()}
    _, plan, first_step, _, confirmed, promoted, _ = text.values()
    assert "A ramp for v2" in plan
    assert "Hold v2" in first_step
    assert "Advance v2: the ramp confirms a saving" in confirmed
    assert "The advice of its ramp was advance" in promoted
    assert f"threshold {CUT}" in promoted
    record = json.loads(project.run("promote", "--record", "--format", "json").out)
    assert [round(step["shares"]["v2"], 1) for step in record["report"]["ramp"]["steps"]][1:] == [0.5, 1]
    assert "The steps, as the traffic shows them" in (project.folder / "record.html").read_text()
    assert [event for event, _ in messages(project)][-1] == "ramp.ended"
    after = ramp(project)
    assert (after["champion"], after["comparisons"]["v2"]["state"]) == ("prod", "promoted")


def test_the_report_uses_the_ramp_as_a_holdout_and_keeps_it_after_an_edit_and_without_the_settings(project):
    rows = split(traffic(32, 500, 40), 0.5)
    site = site_ending_yesterday(project, 70)
    project.configure({"models.v2": {"threshold": None, "rules": [{"when": f"score >= {CUT}", "action": "decline"}]}})
    site.ingest(rows)
    site.chargebacks(rows, 69)

    def report():
        days = "--from", site.day(0), "--to", site.day(31)
        return json.loads(project.run("report", *days, "--format", "json").out)

    first, alone = report(), ramp(project)
    assert first["comparisons"]["v2"]["verdict"] == "promote"
    assert first["models"]["prod"]["flagged"] == (rows["prod"] >= CUT).sum()
    assert first["ramp"]["comparisons"] == alone["comparisons"]
    assert covers(alone["comparisons"]["v2"]["fraud_rate_difference"], more_fraud_through(rows))
    assert alone["arms"]["v2"]["disputes"] == rows.filter("fraud", arm="v2", status="approved").height
    assert not any("ramp" in name for name in first["segments"])
    project.configure({"models.v2": {"threshold": CUT + 1, "rules": None}})
    assert ramp(project)["arms"] == alone["arms"]
    project.configure({"ramp": None})
    last = report()
    assert "ramp" not in last
    assert last["models"]["prod"]["confusion"] == first["models"]["prod"]["confusion"]


def test_a_broken_arm_raises_an_incident_that_ends_with_the_rollback_and_the_webhook_hears_each_step(project):
    rows = split(traffic(3, 3000, 10, (2.3, 2.3, 2.3)), {0: 0.25, 2: 0.0})
    broken = (pl.col("arm") == "v2") & (AT > 1.5)
    rows = decided(rows.with_columns(pl.col("v2") + broken))
    site = site_ending_yesterday(project, 3)
    site.ingest(rows.filter(AT < 1.5))
    assert open_incidents(project) == set()
    site.ingest(rows.filter(AT < 2))
    assert open_incidents(project) == {"ramp_approvals"}
    with open_database(project.settings) as engine:
        metrics = render_metrics(engine, project.settings)
    assert 'shadow_ramp_advice{advice="roll_back",model="v2"} 1.0' in metrics
    assert 'shadow_ramp_value{basis="measured",metric="approval_rate",model="prod"} 0.9' in metrics
    assert 'metric="fraud_rate"' not in metrics
    assert "roll_back" in project.run("ramp", "--require", "safe", code=1).err
    assert "The advice of the ramp on v2 is roll_back" in project.run("promote", "v2", code=1).err
    site.ingest(rows)
    assert open_incidents(project) == open_incidents(project) == set()
    told = [(event, data["advice"], data["state"]) for event, data in messages(project)]
    assert told == [
        ("ramp.step", "hold", "running"),
        ("ramp.advice", "roll_back", "running"),
        ("ramp.ended", "roll_back", "stopped"),
    ]


def test_arms_are_filled_in_by_loading_again_and_a_wrong_threshold_is_restated(project):
    rows = split(traffic(2, 3000, 10, (2.3, 2.3, 2.3)), 0.5)
    site = site_ending_yesterday(project, 2)
    project.configure({"models.v2": {"threshold": CUT - 0.5}})
    assert "in no arm of the ramp" in site.ingest(rows.drop("arm")).err
    assert "No challenger has an arm yet" in project.run("ramp").out
    site.ingest(rows)
    assert "ramp_policy" in open_incidents(project)
    project.configure({"models.v2": {"threshold": CUT}})
    project.run("restate")
    assert open_incidents(project) == set()
    assert ramp(project)["arms"]["v2"]["actions"]["decline"] == rows.filter(arm="v2", status="declined").height


@pytest.mark.parametrize(
    ("changes", "arguments", "message"),
    [
        ({"ramp": None}, [], "The settings have no [ramp]"),
        ({"ramp": {"shares": {"v9": 0.1}}}, [], 'ramp.shares names "v9"'),
        ({"declines": {"by": "champion"}}, [], 'by = "field"'),
        ({}, ["plan"], "Name the challenger"),
        ({}, ["plan", "prod"], "prod is the champion"),
        ({}, ["plan", "v2", "--steps", "50%", "5%"], "--steps should rise"),
        ({}, ["plan", "v2"], "There is no traffic to plan from"),
    ],
)
def test_a_wrong_call_says_the_way_out(project, changes, arguments, message):
    site_ending_yesterday(project, 1)
    project.configure(changes)
    assert message in project.run("ramp", *arguments, code=2).err


def test_the_dashboard_shows_the_ramp_and_keeps_an_odd_arm_as_text(project):
    site = site_ending_yesterday(project, 2, set=False)
    rows = split(traffic(2, 500, 5), 0.5)
    rows = rows.with_columns(arm=pl.when(pl.col("chance") < 0.05).then(pl.lit("<b>x")).otherwise("arm"))
    site.ingest(rows)
    with dashboard(project) as client:
        assert "No ramp is set up" in words(client.get("/ramp"))
        assert client.get("/api/ramp").status_code == 400
    project.configure({"ramp": {"field": "arm"}})
    site.ingest(rows)
    with dashboard(project) as client:
        page = client.get("/ramp")
        assert "Hold v2" in words(page)
        assert "&lt;b&gt;x" in page.text
        assert client.get("/api/ramp").json() == ramp(project)
        assert all("The live ramp's advice on v2: hold" in words(client.get(path)) for path in ("/", "/decide"))
        assert "Arm of the ramp" in words(client.get("/payment", params={"id": "t1"}))


def test_a_ramp_is_still_judged_after_retention_and_an_erasure(project, monkeypatch):
    rows = split(traffic(3, 300, 10), 0.5)
    site = site_ending_yesterday(project, 80)
    site.ingest(rows)
    site.chargebacks(rows, 79)
    before = ramp(project)
    site.ingest(split(traffic(1, 50, 1), {9: 0}).with_columns(AT + 79, pl.col("id") + "later"))
    project.configure({"retention": {"transactions_days": 40}})
    project.sql("UPDATE shadow.traffic_hours SET stored_at = last_time")
    project.run("run", "retention")
    assert project.count("transactions") < 100
    monkeypatch.setattr("sys.stdin", io.StringIO(f"{rows['card'][0]}\n"))
    project.run("erase")
    after = ramp(project)
    assert "had no card" in after["notes"][0]
    for name, key in product(("prod", "v2"), ("transactions", "actions", "frauds", "disputes")):
        assert after["arms"][name][key] == before["arms"][name][key]
