import csv

import polars as pl
import pytest

from tests.support.alerts import chargebacks, listed, load, planted, traffic

DAY, DRAW = pl.col("day"), pl.col("draw")


def review(project, rows, name="sheet.csv"):
    """Draw a sheet for incident 1, answer it truly and load it. Give its payments."""
    path, frauds = project.folder / name, set(rows.filter("fraud")["transaction_id"])
    project.run("review", "--incident", 1, "--seed", 1, "--output", path)
    with path.open(encoding="utf-8-sig", newline="") as file:
        sheet = list(csv.DictReader(file))
    answers = [row | {"label": "fraud" if row["transaction_id"] in frauds else "legitimate"} for row in sheet]
    assert "incident 1" in project.run("labels", project.write("filled.csv", answers)).out
    return rows.filter(pl.col("transaction_id").is_in([row["transaction_id"] for row in sheet]))


def test_reviews_unmask_an_attack_that_the_second_model_misses_and_move_no_estimate(project):
    project.configure({"transactions": {"features": ["age"]}, "labels": {"maturity_days": 5}})
    rows = traffic(range(19)).with_columns(age=pl.int_range(pl.len()) % 97 + 12)
    rows = planted(rows, (DAY >= 16) & (DRAW > 0.92), prod=0.9, fraud=True, age=pl.col("age") % 12)
    load(project, rows)
    project.labels(chargebacks(rows.filter(DAY < 16), 15), since=0, through=15)
    [before], report = listed(project, rule="excess_flags"), project.report(0, 18)
    assert "likely false-positive creep" in before["message"]
    assert (
        "Next: leave the threshold alone until the cause is settled. `shadow review --incident 1`" in before["message"]
    )
    assert "of the extra flags have age < 12, as 0% of the usual ones do" in before["message"]

    drawn = review(project, rows)
    assert drawn.height == 30 and drawn.filter(DAY >= 16, DRAW > 0.92).height >= 27
    [after] = listed(project, rule="excess_flags")
    assert after["message"].splitlines()[0].endswith(": fraud attack")
    assert f"Analysts found fraud in {drawn['fraud'].sum()} of the 30" in after["message"]
    assert project.report(0, 18)["models"] == report["models"]
    assert review(project, rows, "second.csv").join(drawn, on="transaction_id").is_empty()
    assert "of the 60 flags" in listed(project, rule="excess_flags")[0]["message"]


@pytest.mark.parametrize(("fraud", "cause"), [(True, "attack"), (False, "creep")])
def test_without_labels_or_a_second_model_usual_flags_are_mixed_in_and_the_cause_is_settled(project, fraud, cause):
    project.configure({"declines": {"by": "champion"}, "models.v2": None})
    rows = planted(traffic(range(18)), (DAY >= 16) & (DRAW > 0.88), prod=0.9, fraud=fraud)
    load(project, rows)
    [before] = listed(project)
    assert before["cause"] == "pending" and "No short rule" in before["message"]
    drawn = review(project, rows)
    assert (drawn.filter(DAY >= 16).height, drawn.filter(DAY < 16).height) == (30, 15)
    [settled] = listed(project)
    assert settled["cause"] == cause
    assert ("shadow thresholds" in settled["message"]) == (cause == "creep")


def test_only_an_incident_of_excess_flags_can_be_reviewed(project):
    load(project, traffic([0, 2]))
    assert listed(project)[0]["rule"] == "empty_days"
    assert "only one of excess_flags" in project.run("review", "--incident", 1, code=2).err
    assert "no incident 7" in project.run("review", "--incident", 7, code=2).err
    assert "days of its own" in project.run("review", "--incident", 1, "--from", "2026-01-01", code=2).err
