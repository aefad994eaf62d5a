import csv
import io

from tests.support.dashboard import dashboard
from tests.support.project import label, payment


def test_the_disagreements_are_listed_filtered_explained_and_downloaded(project):
    project.configure({"transactions": {"features": ["device_age"]}})
    rows = [payment(f"p{n}", n % 5, 0.9, 0.1, device_age=n % 7, amount=n) for n in range(80)]
    rows += [payment(f"v{n}", n % 5, 0.1, 0.9, device_age=100 + n) for n in range(80)]
    rows += [payment(f"b{n}", n % 5, 0.9, 0.9, device_age=100 + n) for n in range(80)]
    rows += [payment("=1+1", 0, 0.1, 0.9, device_age=1, country="<b>@x", amount=500), payment("calm", device_age=1)]
    project.ingest(rows)
    project.labels([label("v1", 6), label("b1", 6)])
    assert "device_age < " in project.run("report", "--traits").out
    with dashboard(project) as client:

        def download(**filters):
            answer = client.get("/disagreements", params={"download": "csv", **filters})
            return list(csv.DictReader(io.StringIO(answer.content.decode("utf-8-sig"))))

        page = client.get("/disagreements").text
        assert all(part in page for part in ("161 payments", "device_age &lt; ", "&lt;b&gt;@x", "/payment?id=p79"))
        assert (len(download()), download()[0]["transaction_id"]) == (161, "'=1+1")
        assert [row["transaction_id"] for row in download(label="fraud")] == ["v1"]
        assert [row["transaction_id"] for row in download(flagged_by="prod", amount="78")] == ["p79", "p78"]
        assert [row["action:v2"] for row in download(**{"segment:country": "<b>@x"})] == ["decline"]
        assert "No such payment" in client.get("/disagreements?from=2025-01-01&to=2025-01-02").text
        for wrong in ("amount=abc", "amount=-1", "label=odd", "from=2026-02-02&to=2026-02-01", "challenger=v9"):
            answer = client.get(f"/disagreements?{wrong}")
            assert (answer.status_code, "<form" in answer.text.partition("<main>")[2]) == (400, True), wrong
