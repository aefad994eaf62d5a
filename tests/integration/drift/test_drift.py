import io
import json
import re
import subprocess
import sys
from datetime import date, timedelta
from pathlib import Path

import pytest

from shadow.store.database import open_database
from shadow.store.monitoring.drift import read_drift
from tests.support.drift import FEATURES, drift_on, traffic
from tests.support.pages import follow
from tests.support.project import START, on

MARKUP = "</script><b>x"


@pytest.fixture
def watched(project):
    project.configure({"transactions": {"features": FEATURES}})
    return project


def test_the_job_reports_broken_features_by_importance_and_no_day_without_data_as_stable(watched):
    watched.configure({"transactions": {"features": [*FEATURES, "gone", "stuck", "never"]}})
    usual = {"gone": lambda n, _: n, "stuck": lambda n, _: n, "never": lambda n, _: None}
    broken = {
        "age": lambda n, value: value if n % 5 < 2 else None,
        "risk": lambda n, value: value + 0.5,
        "merchant": lambda n, value: value if n % 50 else "new shop",
        "gone": lambda n, _: None,
        "stuck": lambda n, _: 7,
    }
    watched.ingest(traffic(range(8), **usual) + traffic([9], 20, **usual) + traffic([10], **usual | broken))
    watched.sql("""UPDATE shadow.model_versions SET importance = '{"merchant": 0.7, "age": 0.3}'""")
    assert "5 drifted, 2 stable, 1 without data" in watched.run("run", "drift").out
    with open_database(watched.settings) as engine, engine.begin() as connection:
        days = read_drift(connection, START + timedelta(6), START + timedelta(10))
    assert [day.state for day in days] == ["reference", "stable", "no_data", "too_few", "drifted"]
    assert [each.name for each in days[-1].drifted[:2]] == ["merchant", "age"]
    summaries = dict(watched.sql("SELECT name, summary FROM shadow.daily_drift WHERE day = %s", on(10)))
    assert summaries["age"] == "Missing on 60.0%, from 0.0%."
    assert summaries["gone"] == "Missing on 100.0%, from 0.0%."
    assert summaries["merchant"] == 'New: "new shop" on 2.0%.'
    assert summaries["never"] == "Always missing."
    assert summaries["stuck"].startswith('Stuck at "7.0"')


def test_the_page_has_the_stored_figures_and_markup_stays_text(watched):
    watched.configure({"transactions": {"features": ["risk", "merchant", MARKUP]}})
    names = [MARKUP, "=1+1", "<!channel>", "[a](b)\x1b[2J"]
    odd = {MARKUP: lambda n, _: n % 7}
    watched.ingest(traffic(range(7), **odd) + traffic([7], merchant=lambda n, _: names[n % 4], **odd))
    found = drift_on(watched, 7)
    assert set(found["columns"]["merchant"]["new_categories"]) == set(names)
    text = watched.run("drift").out
    assert (MARKUP in text, "\x1b" in text) == (True, False)

    page = Path(found["page"]).read_text(encoding="utf-8")
    assert not any(markup in page for markup in ("<b>x", "<!channel>", "[a](b)"))
    assert json.dumps("\u2039/script\u203a\u2039b\u203ax")[1:-1] in page
    assert (page.count("Drifted (distribution, new category)."), "not detected. Drift" in page) == (1, False)
    assert page.index("default-src 'none'") < page.index("<script")
    assert not re.search(r"<(script|link|img)[^>]* (src|href)=.http", page)
    shown = [float(psi) for psi in re.findall(r"Drift score: ([\d.]+)", page)]
    assert shown == pytest.approx([each["psi"] for each in found["columns"].values()], abs=0.001)


def test_late_traffic_and_new_settings_measure_a_day_again(watched):
    watched.ingest(traffic(range(8)))
    assert drift_on(watched, 7)["state"] == "stable"
    watched.ingest(traffic([7], transaction_id=lambda n, _: f"late-{n}", risk=lambda n, value: value + 1))
    assert drift_on(watched, 7)["columns"]["risk"]["state"] == "drifted"
    watched.configure({"drift": {"ignore": ["risk"]}})
    assert drift_on(watched, 7)["state"] == "stable"
    watched.configure({"drift": {"reference_from": on(3)}})
    found = drift_on(watched, 7)
    assert (found["state"], found["page"]) == ("reference", None)


def test_a_new_version_or_feature_gathers_a_reference_of_its_own(watched):
    watched.ingest(traffic(range(7)))
    watched.configure({"models.v2": {"version": "2"}, "transactions": {"features": [*FEATURES, "new"]}})
    watched.ingest(traffic(range(7, 15), v2=lambda n, value: 1000 * value, new=lambda n, _: n))
    columns = drift_on(watched, 14)["columns"]
    assert {each["state"] for each in columns.values()} == {"stable"}
    assert [columns[name]["reference_from"] for name in ("prod", "v2", "new")] == [on(0), on(7), on(7)]


def test_a_retrained_model_is_held_against_the_reference_of_its_earlier_versions(watched):
    watched.configure({"models.prod": {"version_field": "release"}, "models.v2": {"retrained": True}})
    watched.ingest(traffic(range(7), release=lambda n, _: "old"))
    watched.configure({"models.v2": {"version": "2"}})
    watched.ingest(traffic([7], release=lambda n, _: "new", prod=lambda n, value: value**3))
    columns = drift_on(watched, 7)["columns"]
    states = [(columns[name]["state"], columns[name]["reference_from"]) for name in ("prod", "v2")]
    assert states == [("drifted", on(0)), ("stable", on(0))]


def test_a_sample_outlasts_the_features_but_not_an_erasure(watched, monkeypatch):
    def one_card(value):
        return lambda n, usual: value if n < 30 else usual

    watched.ingest(traffic(range(7)) + traffic([7], card_id=one_card("theirs"), merchant=one_card("their device")))
    assert "their device" in drift_on(watched, 7)["columns"]["merchant"]["summary"]
    monkeypatch.setattr("sys.stdin", io.StringIO("theirs\n"))
    watched.run("erase")
    before = drift_on(watched, 7)["columns"]["merchant"]
    assert before["state"] == "stable"
    watched.sql("DELETE FROM shadow.features")
    watched.ingest(traffic([0, 7], 1, transaction_id=lambda n, _: "late"))
    assert drift_on(watched, 7)["columns"]["merchant"] == before


def test_without_a_whole_day_it_says_so(watched):
    assert "no whole day" in watched.run("run", "drift").out
    assert "no whole day" in watched.run("drift", code=1).err
    assert "is not over" in watched.run("drift", "--day", date.today() + timedelta(2), code=2).err
    assert drift_on(watched, 0)["state"] == "no_data"


def test_evidently_is_not_imported_until_there_is_something_to_compare(watched):
    watched.ingest(traffic(range(2)))
    script = (
        "import os, sys, shadow.services.prometheus; from shadow.cli.main import main;"
        "os.environ.pop('DO_NOT_TRACK', 0);"
        "print(main(sys.argv[1:]), 'evidently' in sys.modules, os.environ['DO_NOT_TRACK'])"
    )
    command = [sys.executable, "-c", script, "-c", watched.config, "run", "drift"]
    assert subprocess.run(command, capture_output=True, text=True).stdout.endswith("0 False 1\n")


def test_the_manual_can_be_followed(project):
    follow(project, "drift.md", ["Settings"])
    project.ingest(traffic(range(8), device_age_days=lambda n, _: n, merchant_category=lambda n, _: 5000 + n % 30))
    results = follow(project, "drift.md", ["Run it"])
    assert f"Drift on {on(7)}: stable" in results["shadow drift"].out
