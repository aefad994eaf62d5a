from datetime import date

from shadow import limits
from shadow.alerts.record import Findings, record
from shadow.store.database import open_database
from shadow.store.monitoring.incidents import Incident
from tests.support.alerts import Web, serving
from tests.support.dashboard import dashboard, words
from tests.support.project import label, payment

PROMOTE = {"action": "promote", "model": "v2", "by": "lead", "reason": "a trial", "promotions": 0}
ROLL_BACK = {"action": "rollback", "model": "v2", "by": "lead", "promotions": 1}


def stored(project):
    project.ingest([payment(f"{day}-{n}", day, prod=n / 10, v2=1 - n / 10) for day in range(2) for n in range(10)])


def test_nothing_is_decided_without_the_token_from_another_site_or_by_a_readers_token(project):
    stored(project)
    posts = {"/decide/champion": {"data": PROMOTE}, "/decide/sample": {"data": {"budget": 5}}}
    with dashboard(project) as client:
        for path, body in (posts | {"/decide/answers": {"files": {"sheet": b"x"}}}).items():
            assert client.post(path, **body).headers["location"] == "/sign-in?next=%2Fdecide"
        client.post("/sign-in", data={"token": client.secret})
        for path, body in posts.items():
            assert client.post(path, **body, headers={"origin": "http://other.example"}).status_code == 403
            assert client.post(path, **body).headers["location"].startswith("/sign-in")
    project.configure({"server": {"token": "a-token-of-decent-length"}})
    with dashboard(project) as client:
        for path, body in posts.items():
            refused = client.post(path, **body, headers=client.token)
            assert (refused.status_code, "server.decisions" in refused.text) == (403, True)
    assert project.count("promotions") == project.count("review_samples") == 0
    project.configure({"server": {"decisions": True}})
    with dashboard(project) as client:
        assert [client.post(path, **body, headers=client.token).status_code for path, body in posts.items()] == [
            303,
            303,
        ]
    assert project.count("promotions") == project.count("review_samples") == 1


def test_a_refusal_keeps_the_form_and_a_page_left_open_changes_nothing(project):
    stored(project)
    project.configure({"models.v3": {"field": "v2", "threshold": 0.5}})
    with dashboard(project) as client:

        def post(path="champion", **body):
            return client.post(f"/decide/{path}", **body, headers=client.token)

        unfounded = post(data=PROMOTE | {"reason": " "})
        assert (unfounded.status_code, 'value="lead"' in unfounded.text) == (400, True)
        assert "say why with the box for the reason" in words(unfounded)
        assert "Say who you are" in post(data=PROMOTE | {"by": ""}).text
        assert "2,000 characters" in post(data=PROMOTE | {"reason": "\u8a66" * 2001}).text
        assert "no model" in post(data=PROMOTE | {"model": "v9"}).text
        post(data=PROMOTE | {"reason": "<b>4111111111111111"})
        post(data=PROMOTE | {"model": "v3", "promotions": 1})
        assert post(data=ROLL_BACK | {"promotions": 2}).status_code == 303
        assert "The champion has changed" in post(data=ROLL_BACK | {"promotions": 2}).text
        assert project.sql("SELECT model FROM shadow.promotions ORDER BY id") == [("v2",), ("v3",), ("v2",)]
        assert 'Reason: "&lt;b&gt;************1111' in client.get("/decide").text

        assert "no traffic from" in post("sample", data={"from": "2020-01-01", "to": "2020-01-02"}).text
        chargebacks = project.write("march.csv", [label("0-1", 3)]).read_bytes()
        assert "march.csv is no review sheet" in post("answers", files={"sheet": ("march.csv", chargebacks)}).text
        assert post("answers", files={"sheet": bytes(limits.LABEL_BODY_BYTES + limits.BODY_BYTES)}).status_code == 413
        assert project.count("label_events") == 0
        post("sample", data={"budget": "3"})
        (sheet,) = (project.folder / ".shadow/samples").iterdir()
        assert client.get(f"/decide/sheets/{sheet.name}").status_code == 303
        assert client.get(f"/decide/sheets/{sheet.name}", headers=client.token).content == sheet.read_bytes()
        assert client.get("/decide/sheets/server-token", headers=client.token).status_code == 404


def test_a_mute_from_the_page_keeps_news_from_the_channel_until_it_is_ended(project):
    day = date(2026, 1, 1)
    with serving(Web) as channel, dashboard(project) as client, open_database(project.settings) as engine:
        project.configure({"alerts.channels": {"hook": f"http://{channel.address}/hook"}})

        def heard(cause=None, **form):
            with engine.begin() as connection:
                incident = Incident("excess_flags", "prod", day, "Flags are up", "Look.", cause)
                record(connection, Findings(["excess_flags"], [incident], day))
            if form:
                assert client.post("/incidents/1", data=form | {"by": "desk"}, headers=client.token).status_code == 303
            project.run("run", "service-alerts")
            return [message["event"] for message in channel.got]

        assert heard("pending") == ["incident.opened"]
        assert heard("creep", action="mute", length="1,5", unit="hours") == ["incident.opened"]
        assert project.sql("SELECT round(extract(epoch FROM until - made_at) / 60) FROM shadow.mutes") == [(90,)]
        assert client.get("/api/incidents").json()[0]["muted_by"] == "desk"
        assert heard("creep", action="unmute") == ["incident.opened", "incident.changed"]
