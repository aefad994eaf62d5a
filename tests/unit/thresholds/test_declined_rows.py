"""A scored file or frame in which production declined what the champion flags."""

import json
import re

import numpy as np
import polars as pl
import pytest

import shadow
from shadow.cli.main import main

ROLES = {"label": "y", "champion": "prod", "challengers": "v2"}


def export(v2_separates, declined_from):
    random = np.random.default_rng(0)
    fraud = random.random(8000) < 0.05
    prod, v2 = (random.normal(size=len(fraud)) + apart * fraud for apart in (2, v2_separates))
    declined = prod >= declined_from
    columns = {"prod": prod, "v2": v2, "status": np.where(declined, "blocked", "paid")}
    return pl.DataFrame(columns | {"y": fraud & ~declined, "truth": fraud})


@pytest.mark.parametrize("on_declines", [False, None])
def test_declines_bound_the_figures_and_a_worse_challenger_does_not_win(on_declines):
    rows = export(1.5, 2).with_columns(y=pl.when(status="paid").then("y").otherwise(on_declines))
    report = shadow.compare(rows, **ROLES, threshold=2, decision="status", declined_values="blocked")
    assert report.verdicts == {"v2": "unknowable"}
    assert report.to_dict()["labels"]["unobservable"] == (rows["status"] == "blocked").sum()
    quick = shadow.evaluate(rows, label="y", models="prod", threshold=2, decision="status", declined_values="blocked")
    for metrics in (report.metrics, quick):
        recall = metrics.filter(model="prod", metric="recall").row(0, named=True)
        assert recall["value"] is None
        assert recall["low"] <= (rows.filter("truth")["prod"] >= 2).mean() <= recall["high"]


def test_a_lead_that_the_declines_cannot_overturn_wins():
    report = shadow.compare(export(5, 4), **ROLES, threshold=2, decision="status", declined_values="blocked")
    assert report.verdicts == {"v2": "promote"}
    assert all("cannot overturn" in report.render(format) for format in ("json", "html", "markdown"))


def test_the_commands_take_the_decision_and_name_a_word_that_they_do_not_know(tmp_path, capsys):
    export(1.5, 2).write_csv(path := tmp_path / "a.csv")
    columns = [str(path), "--label", "y", "--champion", "prod", "--challenger", "v2", "--threshold", "2"]
    assert main(["compare", *columns, "--declined-value", "blocked"]) == 2
    assert "--decision" in capsys.readouterr().err
    assert main(["compare", *columns, "--decision", "status", "--format", "json"]) == 0
    notes = " ".join(json.loads(capsys.readouterr().out)["notes"])
    assert '"blocked"' in notes and "--declined-value" in notes


def test_the_text_gives_the_bounds_of_what_the_declines_hide(tmp_path, capsys):
    export(1.5, 2).write_csv(path := tmp_path / "a.csv")
    decision = "--decision", "status", "--declined-value", "blocked"
    assert main(["thresholds", str(path), "--label", "y", "--champion", "prod", "--threshold", "2", *decision]) == 0
    text = capsys.readouterr().out
    assert re.search(r"Caught +False positives", text) and re.search(r"Precision +Recall +FPR", text)
    assert re.search(r"Given threshold +unknown \(0.0-100.0%\)", text)


def test_no_threshold_is_said_to_reach_a_precision_that_the_declines_hide():
    options = shadow.thresholds(
        export(1.5, 2), **ROLES, threshold=2, decision="status", declined_values="blocked"
    ).options
    assert options.filter(model="prod")["precision"].to_list() == [None]
