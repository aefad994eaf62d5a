from datetime import UTC, date, datetime, timedelta

import polars as pl
import pytest
from apprise import URLBase
from apprise.plugins import pagerduty, slack

from shadow.alerts.record import Findings, record
from shadow.store.database import open_database
from shadow.store.monitoring.incidents import Incident
from shadow.store.monitoring.outbox import announce
from tests.support.alerts import COUNTRIES, Mail, Web, creep, load, serving, traffic
from tests.support.pages import follow

SECRET = "s3cretTokenValue"


@pytest.fixture
def web(monkeypatch):
    """Also stands in for Slack and PagerDuty, whose addresses Apprise fixes."""
    with serving(Web) as server:
        monkeypatch.setattr(slack.NotifySlack, "webhook_url", f"http://{server.address}/slack")
        monkeypatch.setitem(pagerduty.PAGERDUTY_API_LOOKUP, "us", f"http://{server.address}/pager")
        monkeypatch.setattr(URLBase, "throttle", lambda *_, **__: None)
        yield server


@pytest.fixture
def hooked(project, web):
    project.configure({"alerts.channels": {"hook": f"http://{web.address}/hook?token={SECRET}"}})
    return project


def find(project, model="prod", **changes):
    day = date(2026, 1, 1)
    incident = Incident("excess_flags", model, day, "Flags are up", "Look.", **{"cause": "pending"} | changes)
    with open_database(project.settings) as engine, engine.begin() as connection:
        record(connection, Findings(["excess_flags"], [incident], day))


def send(project, code=0):
    return project.run("run", "service-alerts", code=code)


def events(web):
    return [each["event"].removeprefix("incident.") for each in web.got]


def test_every_kind_of_channel_hears_once_of_an_incident_and_of_its_end_as_text(hooked, web):
    rows = creep(traffic(range(24), datetime.now(UTC).date() - timedelta(24)), 16, 18)
    with serving(Mail) as mail:
        channels = {
            "slack": f"https://hooks.slack.com/services/T000/B000/{SECRET}",
            "pager": f"pagerduty://{SECRET}@shadow",
            "mail": f"mailto://{mail.address}?from=shadow@example.com&to=fraud@example.com",
        }
        hooked.configure({"alerts.channels": channels})
        load(hooked, rows.filter(pl.col("day") < 22))
        assert "excess_flags" in hooked.run("alerts").out
        assert web.got == mail.got == [], "listing sends nothing"
        assert "Sent 4 messages" in hooked.run("run", "alerts").out
        assert "Sent 0 messages" in send(hooked).out
        load(hooked, rows.filter(pl.col("day") >= 22))
        hooked.run("run", "alerts")

    hook, page, chat, ended, page_ended, _ = web.got
    assert (hook["path"], hook["event"], ended["event"]) == (
        f"/hook?token={SECRET}",
        "incident.opened",
        "incident.resolved",
    )
    assert hook["data"]["segment"] == {"country": COUNTRIES[2]}
    assert f"{ended['data']['figures']['seen']} flags on" in ended["message"]
    assert (page["event_action"], page_ended["event_action"]) == ("trigger", "resolve")
    assert page["dedup_key"] == page_ended["dedup_key"]
    assert page["routing_key"] == SECRET
    assert "Next:" in page["payload"]["custom_details"]["message"]
    assert "&lt;!channel&gt;" in chat["attachments"][0]["text"]
    assert "<!channel>" not in str(chat)
    assert "@here" not in str(chat)
    assert [each.get_content_type() for each in mail.got] == ["text/plain"] * 2
    assert COUNTRIES[2] in mail.got[0]["subject"]
    assert COUNTRIES[2] in mail.got[0].get_content()


def test_loaded_history_pages_nobody(hooked, web):
    load(hooked, creep(traffic(range(18)), 15))
    assert "Open incidents: 1. Sent 0 messages" in hooked.run("run", "alerts").out
    assert web.got == []


def test_a_new_cause_is_sent_but_new_numbers_are_not_and_a_mute_holds_news_back(hooked, web):
    for changes in ({}, {"figures": {"seen": 2}}, {"cause": "creep"}):
        find(hooked, **changes)
        send(hooked)
    assert "by Ada" in hooked.run("acknowledge", 1, "--by", "Ada").out
    send(hooked)
    hooked.run("mute", 1)
    find(hooked, cause="attack")
    send(hooked)
    assert events(web) == ["opened", "changed", "acknowledged"]
    hooked.run("mute", "excess_flags", "--end")
    send(hooked)
    assert (events(web)[3:], web.got[-1]["data"]["cause"]) == (["changed"], "attack")
    assert hooked.count("incidents") == 1
    assert "no incident 9" in hooked.run("acknowledge", 9, code=2).err
    assert "excess_flags" in hooked.run("mute", "excess", code=2).err


def test_a_muted_and_acknowledged_incident_speaks_and_pages_again_when_it_is_much_worse(hooked, web):
    hooked.configure({"alerts.channels": {"pager": f"pagerduty://{SECRET}@shadow"}})
    find(hooked, size=1.5)
    send(hooked)
    hooked.run("acknowledge", 1, "--by", "Ada")
    hooked.run("mute", 1)
    web.got.clear()
    for size in (2.9, 3):
        assert web.got == []
        find(hooked, size=size)
        send(hooked)
    assert [each.get("event_action") or each["title"] for each in web.got] == [
        "Much worse: Flags are up",
        "resolve",
        "trigger",
    ]
    hooked.run("mute", 1)
    find(hooked, size=3, cause="attack")
    assert "Sent 0 messages" in send(hooked).out


def test_a_channel_that_is_down_gets_everything_later_in_order_and_its_url_is_never_shown(hooked, web, caplog):
    web.status = 503
    find(hooked)
    shown = send(hooked).out
    assert 'The channel "hook" failed: it answered HTTP 503.' in shown
    find(hooked, resolved_on=date(2026, 1, 2))
    send(hooked)
    assert hooked.sql("SELECT attempts FROM shadow.deliveries ORDER BY message_id") == [(1,), (0,)]
    for code in (0, 1):
        hooked.sql("UPDATE shadow.deliveries SET due_at = now()")
        shown += send(hooked, code).err
    stored = hooked.sql("SELECT d::text FROM shadow.deliveries d UNION ALL SELECT summary FROM shadow.job_runs")
    assert SECRET not in shown + caplog.text + str(stored)

    web.status = 200
    hooked.sql("UPDATE shadow.deliveries SET due_at = now()")
    send(hooked)
    assert [(each["event"], each["data"]["rule"]) for each in web.got] == [
        ("incident.opened", "excess_flags"),
        ("incident.resolved", "excess_flags"),
        ("incident.opened", "job_failing"),
    ]


def test_notices_and_a_challengers_incidents_wake_nobody(hooked, web):
    hooked.configure({"alerts.channels": {"pager": f"pagerduty://{SECRET}@shadow"}})
    find(hooked, "v2")
    with open_database(hooked.settings) as engine, engine.begin() as connection:
        announce(connection, hooked.settings, "promotion 1", "v2 is champion", "As of today.", event="model.promoted")
    send(hooked)
    assert events(web) == ["model.promoted", "opened"]


def test_a_test_message_names_each_wrong_channel_without_its_url(hooked, web, caplog):
    wrong = {"a": f"slack://{SECRET}", "b": f"nonsense://{SECRET}", "c": SECRET, "d": f"http://[{SECRET}"}
    hooked.configure({"alerts.channels": wrong})
    result = hooked.run("notify", code=2)
    assert (result.out, events(web)) == ("hook: sent\n", ["test"])
    assert all(f"alerts.channels.{name} " in result.err for name in wrong)
    assert SECRET not in result.err + caplog.text


def test_the_manuals_channels_work(unmigrated, web):
    with serving(Mail) as mail:
        examples = {"https://hooks.example.com": f"http://{web.address}"}
        examples["mailtos://shadow:PASSWORD@smtp.example.com"] = f"mailto://{mail.address}"
        results = follow(unmigrated, "alerts.md", ["Channels"], examples)
    assert results["shadow notify"].out.count(": sent") == 4
    assert [each["event_action"] for each in web.got if "dedup_key" in each] == ["trigger", "resolve"]
    assert len(mail.got) == 1
