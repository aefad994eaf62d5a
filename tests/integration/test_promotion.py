import json

import psycopg
import pytest

from shadow.ingest.file_source import ingest_files
from shadow.ingest.pipeline import Pipeline
from shadow.scoring.panel import open_panel
from shadow.store.database import open_database
from tests.support.dashboard import dashboard
from tests.support.project import label, on, payment


def champion(project, *window):
    [name] = [name for name, own in project.report(*window)["models"].items() if own["role"] == "champion"]
    return name


def a_month(project):
    project.ingest(
        [
            payment(f"{day}{kind}", day, *own)
            for day in range(30)
            for kind, own in enumerate([(1, 0), (0, 1), *[(0, 0)] * 8])
        ]
    )


@pytest.fixture
def stored(built_once):
    return built_once(a_month)


def test_a_promotion_needs_the_verdict_or_a_reason(stored):
    assert "not_yet" in stored.run("promote", "v2", code=1).err
    assert (champion(stored), stored.count("promotions")) == ("prod", 0)
    stored.run("promote", "v2", "--reason", "cheaper to run", "--by", "risk-lead")
    history = stored.run("promote", "--history").out
    assert all(part in history for part in ("risk-lead promoted v2", "not_yet", "cheaper to run", "in the database"))


def test_a_promotion_changes_roles_from_then_on_and_is_announced(stored):
    stored.labels([label(f"{day}1", 31) for day in range(30)] + [label("00", 31)], through=100, since=0)
    stored.run("promote", "v2")
    stored.ingest([payment("later", 31)])
    assert (champion(stored, 0, 20), champion(stored, 31)) == ("prod", "v2")
    [(event, data)] = stored.sql("SELECT event, data FROM shadow.messages")
    assert (event, data["model"], data["evidence"]["comparison"]["verdict"]) == ("model.promoted", "v2", "promote")
    assert "database" in json.loads(stored.run("status", "--format", "json").out)["roles"]


def test_a_promotion_has_a_record_that_nothing_changes_afterwards(stored):
    assert "No model has been promoted" in stored.run("promote", "--record", code=2).err
    page = stored.folder / "record.html"
    stored.run("promote", "v2", "--reason", "<b>cheaper</b>", "--by", "risk-lead", "--output", page)
    written = page.read_text()
    assert all(
        part in written for part in ("risk-lead", "&lt;b&gt;cheaper", "overruled", "By country", "review.margin")
    )
    assert "<details" not in written

    stored.labels([label(f"{day}1", 31) for day in range(30)], through=100, since=0)
    stored.run("promote", "--rollback")
    assert stored.run("promote", "--record", 1, "--format", "html").out == written
    assert stored.run("promote", "--record").out.startswith("Rollback record 2: prod in place of v2")
    record = json.loads(stored.run("promote", "--record", 1, "--format", "json").out)
    assert (record["decision"]["made_by"], record["report"]["labels"]["fraud"]) == ("risk-lead", 0)
    assert "no promotion 3" in stored.run("promote", "--record", 3, code=2).err
    with dashboard(stored) as client:
        assert (client.get("/promotions/1").text, client.get("/promotions/3").status_code) == (written, 404)
    with pytest.raises(psycopg.errors.RaiseException, match="never changed"):
        stored.sql("UPDATE shadow.promotion_records SET body = ''")


def test_rolling_back_walks_back_through_the_promotions(stored):
    stored.configure({"models.v3": {"field": "v2", "threshold": 0.5}})
    for name in ("v2", "v3"):
        stored.run("promote", name, "--reason", "a trial")
    assert [stored.run("promote", "--rollback").out.splitlines()[1].split()[0] for _ in range(2)] == ["v2", "prod"]
    assert "nothing to roll back" in stored.run("promote", "--rollback", code=2).err


def test_naming_another_champion_in_the_file_overrules_a_promotion(stored):
    stored.run("promote", "v2", "--reason", "a trial")
    stored.configure(
        {"models.prod": {"role": None}, "models.v3": {"role": "champion", "field": "v2", "threshold": 0.5}}
    )
    assert "v3 is the champion, as the settings file says" in stored.run("status").out


def test_production_declines_by_the_old_model_until_the_deployment_is_recorded(project):
    project.configure({"declines": {"by": "champion"}})
    project.ingest([payment("first", 0, 1, 0)])
    project.run("promote", "v2", "--reason", "a trial")
    project.configure({"models.prod": {"role": None}, "models.v2": {"role": "champion"}})
    project.ingest(
        [payment(f"{name}{day}", day, *own) for day in (1, 2) for name, own in (("p", (1, 0)), ("v", (0, 1)))]
    )

    def declined():
        return {id for (id,) in project.sql("SELECT id FROM shadow.transactions WHERE declined")}

    assert declined() == {"first", "p1", "p2"}
    project.run("deployed", "v2", "--since", on(2))
    project.ingest([payment("p3", 3, 1, 0), payment("v3", 3, 0, 1)])
    assert declined() == {"first", "p1", "v2", "v3"}


def graded(day):
    """prod flags the first two. At that volume v2 catches both frauds from 0.7 up, and v3 one of them."""
    scores = [(0.9, 0.1, 0.9), (0.9, 0.1, 0.1), (0.1, 0.8, 0.8), (0.1, 0.7, 0.1), *[(0.1, 0.2, 0.1)] * 6]
    return [payment(f"{day}-{n}", day, prod, v2, v3=v3) for n, (prod, v2, v3) in enumerate(scores)]


def a_win(project):
    """v2 wins at 0.7, but is set to 4, where it flags nothing."""
    project.configure({"models.v2": {"threshold": 4.0}, "models.v3": {"field": "v3", "threshold": 0.5}})
    project.ingest([row for day in range(40) for row in graded(day)])
    frauds = [f"{day}-{n}" for day in range(40) for n in (2, 3)] + [f"{day}-0" for day in range(0, 40, 2)]
    project.labels([label(id, 41) for id in frauds], through=100, since=0)


@pytest.fixture
def won(built_once):
    return built_once(a_win)


def in_force(project, model="v2"):
    models = json.loads(project.run("status", "--format", "json").out)["models"]
    return next((each["role"], each["threshold"]) for each in models if each["model"] == model)


def flagged(project, day):
    query = "SELECT count(*) FROM shadow.scores WHERE model = 'v2' AND flagged AND transaction_id LIKE %s"
    count = project.report(day)["models"]["v2"]["flagged"]
    assert project.sql(query, f"{day}-%") == [(count,)]
    return count


def test_a_promotion_ships_the_judged_threshold_until_it_is_rolled_back(won):
    assert "set threshold = 0.7 under [models.v2]" in won.run("promote", "v2").out
    assert won.sql("SELECT data -> 'threshold' FROM shadow.messages") == [(0.7,)]
    won.configure({"models.prod": {"role": None}, "models.v2": {"role": "champion"}, "declines": {"by": "champion"}})
    assert "a threshold of 0.7" in won.run("deployed", "v2", "--since", on(40)).out
    won.ingest(graded(40))
    assert (in_force(won), flagged(won, 39), flagged(won, 40)) == (("champion", 0.7), 0, 2)

    won.run("promote", "--rollback")
    won.ingest(graded(41))
    assert (in_force(won), flagged(won, 41), won.report(40)["models"]["v2"]["flagged"]) == (("challenger", 4), 0, 2)
    declined = won.sql("SELECT id FROM shadow.transactions WHERE declined AND id LIKE '4_-%' ORDER BY id")
    assert declined == [("40-2",), ("40-3",), ("41-2",), ("41-3",)]


def test_a_running_consumer_takes_the_shipped_threshold_and_an_edit_ends_it_for_good(won):
    stale = won.settings
    with open_database(stale) as engine, open_panel(stale) as panel:
        running = Pipeline(stale, engine, panel)
        won.configure({"models.v2": {"threshold": 0.75}})
        won.run("promote", "v2")
        list(ingest_files(running, [won.write("more.csv", graded(40))]))
    assert (in_force(won), flagged(won, 39), flagged(won, 40)) == (("champion", 0.7), 1, 2)
    for day, threshold in ((41, 0.15), (42, 0.75)):
        won.configure({"models.v2": {"threshold": threshold}})
        won.ingest(graded(day))
    assert [flagged(won, day) for day in (40, 41, 42)] == [2, 8, 1]


def test_winners_are_ranked_and_any_but_the_best_needs_a_reason(won):
    assert {name: each["rank"] for name, each in won.report()["comparisons"].items()} == {"v2": 1, "v3": 2}
    assert "v2 ranks first" in won.run("report").out
    assert "v2 ranks first" in won.run("promote", "v3", code=1).err
    won.run("promote", "v3", "--reason", "quicker")
    assert in_force(won, "v3") == ("champion", 0.8)


def test_gates_hold_for_the_threshold_that_ships(won):
    won.configure({"review": {"daily_capacity": 1}})
    assert "fails daily_capacity" in won.run("promote", "v2", code=1).err
    won.configure({"review": {"daily_capacity": 2}, "review.gates": {"min_recall": 0.7}})
    won.run("promote", "v2")


def test_rules_are_gated_and_shipped_as_they_stand(won):
    won.configure({"models.v2": {"threshold": None}, "review": {"daily_capacity": 1}})
    rules = '[models.v2]\nrules = [{ when = "score >= 0.75", action = "decline" }]'
    won.config.write_text(won.config.read_text().replace("[models.v2]", rules))
    assert [gate["status"] for gate in won.report()["comparisons"]["v2"]["gates"]] == ["pass"]
    assert "by its rules" in won.run("promote", "v2", "--reason", "a trial").out
    won.ingest(graded(40))
    assert (in_force(won), won.report(40)["models"]["v2"]["flagged"]) == (("champion", None), 1)


def test_a_threshold_that_ties_take_far_beyond_the_judged_volume_is_not_shipped(project):
    project.ingest([row | {"v2": 0.3} for day in range(15) for row in graded(day)])
    project.run("promote", "v2", "--reason", "a trial")
    assert in_force(project) == ("champion", 0.5)
