import json
from datetime import UTC, datetime

from shadow import limits
from shadow.web.queries import ReportQuery
from tests.support.dashboard import PAGES, dashboard
from tests.support.project import label, on, payment

NAMES = ("</script><b>x", "=1+1", "<!channel>")


def test_every_page_renders_with_no_data_and_wrong_input_is_named(project):
    with dashboard(project) as client:
        for path in (*PAGES, "/api/report", "/api/trends", "/api/thresholds", "/api/reports", "/metrics"):
            assert client.get(path).status_code == 200, path
        assert all("shadow ingest FILE" in client.get(path).text for path in ("/", "/comparison", "/decide", "/health"))
        project.ingest([payment(1)])
        assert "No data" not in client.get("/thresholds").text, "figures from before any traffic are not worth showing"
        assert "requestBody" in client.get("/api/openapi.json").json()["paths"]["/api/labels"]["post"]
        wrong = {
            "/comparison?from=soon": "not a date",
            "/comparison?to=9999-12-31": "outside the years",
            "/api/report?from=2026-02-02&to=2026-02-01": "from 2026-02-02 is after to 2026-02-01",
            "/api/report?kind=yearly": "kind",
            "/thresholds?threshold=nan": "not a number",
            "/api/thresholds?threshold=nan": "finite",
            "/thresholds?from=2026-02-02&to=2026-02-01": "To is before From",
            "/thresholds?false_positive_cost=3&missed_fraud_fee=": "Type this cost",
            "/thresholds?capacity=0": "above 0",
            "/api/thresholds?missed_fraud_fee=-1": "0 or more",
            "/api/thresholds?model=v9": "prod, v2",
        }
        for path, named in wrong.items():
            answer = client.get(path)
            assert (answer.status_code, named in answer.text) == (400, True), path
        assert client.get("/api/report?as_of=2099-01-01").json()["window"]["as_of"] is None
        assert client.get("/api/payment?id=%00").status_code == 404
        assert "4111111111111111" not in client.get("/payment?id=4111111111111111").text


def test_posted_labels_count_at_once_and_age_nothing_unless_they_say_so(project, monkeypatch):
    project.ingest([payment(n, prod=n / 10) for n in range(10)])
    asked, run = [], ReportQuery.run
    monkeypatch.setattr(ReportQuery, "run", lambda *arguments: asked.append(1) or run(*arguments))
    with dashboard(project) as client:

        def post(query="", **body):
            return client.post("/api/labels" + query, headers=client.token, **body)

        def states():
            found = client.get("/api/report").json()["labels"]
            return found["fraud"], found["legitimate"], found["pending"]

        assert states() == states() == (0, 0, 10)
        project.ingest([payment("now", timestamp=datetime.now(UTC).isoformat())])
        states()
        project.ingest([payment("later", timestamp=datetime.now(UTC).isoformat())])
        assert (states(), len(asked)) == ((0, 0, 10), 2), "today's traffic changes no report of earlier days"

        assert "2 new events" in post(json=[label(9, 3), label(1, 90)]).text
        assert "being worked out again" in client.get("/").text
        assert states() == (2, 0, 8)
        assert "being worked out again" not in client.get("/").text
        assert "0 new events" in post(content=project.write("again.csv", [label(9, 3)]).read_bytes()).text
        assert "0 new events" in post(content=json.dumps([label(9, 3)], indent=2).encode("utf-8-sig")).text

        assert "no JSON array" in post(content=json.dumps([label(2, 3) | {"amount": float("nan")}])).text
        refused = post(json=[label(2, 3), label(3, 3, "zorp")])
        assert (refused.status_code, refused.json()["error"].startswith("The body, ")) == (400, True)
        assert post(f"?complete_through={on(95)}", json=[label(2, 3)]).status_code == 400
        assert post(content=b"x" * (limits.LABEL_BODY_BYTES + 1)).status_code == 413
        assert client.post("/sign-in", data={"token": "x" * limits.BODY_BYTES}).status_code == 413
        assert post(f"?complete_from={on(0)}&complete_through={on(95)}").status_code == 200
        assert states() == (2, 8, 0)

        options = client.get("/api/thresholds?threshold=0.1&capacity=2&false_positive_cost=1").json()
        tried = [options[way]["outcome"] for way in ("live", "threshold", "capacity", "cost")]
        found = [(each["threshold"], each["flagged"], each["figures"]["missed_amount"]["value"]) for each in tried]
        assert found == [(0.5, 5, 10), (0.1, 9, 0), (0.8, 2, 10), (0.1, 9, 0)]


def test_users_text_stays_text_on_every_page_and_an_incident_can_be_handled(project):
    project.ingest([payment(f"{name}{n}", n, prod=0.9, country=name) for name in NAMES for n in range(2)])
    columns = "(rule, model, opened_on, title, message, figures)"
    project.sql(
        f"INSERT INTO shadow.incidents {columns} VALUES ('excess_flags', 'prod', %s, %s, %s, '{{}}')",
        on(0),
        *NAMES[:1] * 2,
    )
    with dashboard(project) as client:

        def post(action, **body):
            return client.post(f"/api/incidents/{action}", json=body, headers=client.token)

        assert post("1/acknowledge", by=NAMES[0]).json()["acknowledged_by"] == NAMES[0]
        assert post("1/mute", by="me").json()["muted_until"]
        assert post("1/mute", by="me", hours=0).json()["muted_until"] is None
        assert [post("2/mute", by="me").status_code, post("1/mute", by="me", hours=10**12).status_code] == [400, 400]
        for path in (
            "/",
            "/comparison",
            "/trends",
            "/incidents",
            f"/payment?id={NAMES[0]}0",
            f"/trends?field={NAMES[0]}",
        ):
            page = client.get(path).text
            assert "&lt;/script&gt;&lt;b&gt;x" in page, path
            assert not any(markup in page for markup in ("<b>x", "<!channel>")), path
