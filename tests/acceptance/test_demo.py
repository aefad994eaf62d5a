import json
import os
import re
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from kafka import KafkaAdminClient
from sqlalchemy import create_engine, inspect

from shadow.cli.main import main
from shadow.config import load_settings
from shadow.simulation import traffic
from shadow.simulation.production import FRAUD_REASONS
from shadow.store.database import open_database


def demo(folder, *more):
    return main(["demo", "--dir", str(folder), "--days", "12", "--per-day", "1000", *more])


def assert_report_holds_the_simulated_data(folder, capsys):
    payments = pl.read_parquet(folder / "payments.parquet")
    first, last = payments["timestamp"].min().date(), payments["timestamp"].max().date()
    capsys.readouterr()
    window = ["--from", str(first), "--to", str(last)]
    assert main(["-c", str(folder / "shadow.toml"), "report", *window, "--format", "json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert timedelta(1) <= datetime.now(UTC).date() - last <= timedelta(2)
    payments = payments.filter(pl.col("decision") != "do_not_honour")
    assert report["transactions"] == report["models"]["challenger"]["scored"] == payments.height
    assert report["models"]["prod"]["actions"]["decline"] == (payments["approval_probability"] < 1).sum()
    assert report["labels"]["unobservable"] == (payments["decision"] != "approved").sum()
    chargebacks = pl.read_csv(folder / "chargebacks.csv", infer_schema=False)
    assert report["labels"]["fraud"] == chargebacks["reason_code"].is_in(FRAUD_REASONS.values()).sum() > 0


def test_the_demo_runs_twice_and_leaves_working_settings(tmp_path, capsys, database_url, monkeypatch):
    folder = tmp_path / "my demo"
    # The weekday shifts every draw, and an interval may fairly miss on one of the seven.
    monkeypatch.setattr(traffic, "WEEKDAYS", np.roll(traffic.WEEKDAYS, datetime.now(UTC).weekday()))
    assert demo(folder, "--days", "130", "--per-day", "2000") == 0
    screen = capsys.readouterr().out
    assert len(screen.splitlines()) < 24
    printed = " ".join(screen.split())
    assert re.search(r"Visa VAMP ~?0\.\d\d%", printed)
    assert 'in channel "wallet": likely false-positive creep' in printed
    figures = re.search(r"Promote challenger: switching saves .*?\((\S+) to (\S+)\).* would save (\S+) EUR", printed)
    low, high, truth = (float(figure.replace(",", "")) for figure in figures.groups())
    assert 0 < low < truth < high
    assert not re.search("live thresholds|own threshold|equal volume", (folder / "report.html").read_text())
    (folder / "notes.txt").write_text("mine")
    with monkeypatch.context() as patch:
        patch.setenv("SHADOW_DATABASE__URL", database_url)
        capsys.readouterr()
        assert demo(folder) == 0
        assert os.environ["SHADOW_DATABASE__URL"] == database_url
    printed = capsys.readouterr().out
    assert "simulated" in printed
    assert "between prod and challenger" in printed
    assert str(folder / "report.html") in printed
    assert "<html" in (folder / "report.html").read_text()
    assert (folder / "notes.txt").read_text() == "mine"
    engine = create_engine(database_url)
    assert (set(inspect(engine).get_schema_names()), inspect(engine).get_table_names()) == (
        {"information_schema", "public"},
        [],
    )
    engine.dispose()

    with open_database(load_settings(folder / "shadow.toml")):
        assert_report_holds_the_simulated_data(folder, capsys)
        assert demo(folder) == 2
    assert "Another command is using" in capsys.readouterr().err

    edited = (folder / "shadow.toml").read_text() + "daily_capacity = 50\n"
    (folder / "shadow.toml").write_text(edited)
    assert demo(folder) == 2
    assert "has changed" in capsys.readouterr().err
    assert (folder / "shadow.toml").read_text() == edited


def test_through_kafka_it_keeps_to_topics_of_its_own(tmp_path, capsys, kafka, topic, monkeypatch):
    real = topic()
    with monkeypatch.context() as patch:
        patch.setenv("SHADOW_KAFKA__TRANSACTIONS_TOPIC", real)
        assert demo(tmp_path, "--kafka", kafka) == 0
    assert_report_holds_the_simulated_data(tmp_path, capsys)
    topics = load_settings(tmp_path / "shadow.toml").kafka.topics
    assert [name.startswith("shadow-demo-") for name in topics] == [True, True]
    admin = KafkaAdminClient(bootstrap_servers=kafka)
    admin.delete_topics(topics)
    admin.close()


@pytest.mark.parametrize("name", ["shadow.toml", "notes.txt"])
def test_it_leaves_alone_a_folder_that_it_did_not_make(tmp_path, capsys, name):
    (tmp_path / name).write_text("mine")
    assert demo(tmp_path) == demo(tmp_path / name) == 2
    assert "was not made by the demo" in capsys.readouterr().err
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [(name, "mine")]


@pytest.mark.parametrize(
    "wrong",
    [["--days", "0"], ["--per-day", "99999999"], ["--seed", "-1"], ["--feed"], ["--kafka", "127.0.0.1:port"]],
)
def test_a_wrong_option_is_named_before_anything_is_written(tmp_path, capsys, wrong):
    assert demo(tmp_path / "demo", *wrong) == 2
    assert wrong[0] in capsys.readouterr().err
    assert not (tmp_path / "demo").exists()
