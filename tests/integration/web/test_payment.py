import pytest

from tests.support.dashboard import dashboard, words
from tests.support.project import label, on, payment


@pytest.fixture
def client(project):
    project.configure(
        {
            "transactions": {"features": ["device", "note"]},
            "declines": {"by": "field", "field": "status", "values": ["blocked"], "held": ["in_review"]},
            "labels": {"reason": "reason"},
        }
    )
    with dashboard(project) as client:
        yield client


def paid(id, day=0, status="approved", **more):
    return payment(id, day, status=status, **{"device": "new", "note": None} | more)


def test_every_payment_with_the_id_is_shown_with_its_own_label_features_and_exact_scores(project, client):
    again = [paid("a", 39, card_id="second", amount=20.0, v2="NaN"), paid("a", 39, card_id="third", amount=30.0)]
    first = paid("a", prod=0.49999999, v2=0.5, note="card 4111 1111 1111 1111")
    project.ingest([first, *(paid(day, day) for day in range(1, 40)), *again])
    payments = client.get("/api/payment?id=a").json()["payments"]
    assert [each["amount"] for each in payments] == [10, 20, 30]
    assert [(score["score"], score["flagged"]) for score in payments[1]["scores"]] == [(0.1, False), (None, None)]
    project.labels([label("a", 3) | {"reason": "fraudulent"}], through=50, since=0)
    page = words(client.get("/payment?id=a"))
    newer, oldest = page.split("10.00 on")
    assert "3 payments have this id" in newer
    assert "Chargebacks are in for 11 days after it. It counts as good after 30." in newer
    assert f"Fraud A chargeback reported it as fraud on {on(3)}" in oldest
    assert "not flagged 0.49999999 It flags scores from 0.5" in oldest
    assert ("device new" in oldest, "note missing" in newer, "4111 1111" in page) == (True, True, False)
    project.labels([label("a", 45) | {"reason": "fraudulent"}])
    assert words(client.get("/payment?id=a (conflict 2)")).count("Pending: a report may be about it") == 2
    payments = client.get("/api/payment?id=a").json()["payments"]
    assert [[event["ambiguous"] for event in each["grounds"]["events"]] for each in payments] == [
        [False],
        [True],
        [True],
    ]


def test_the_label_says_what_it_rests_on_and_a_chargeback_is_never_headed_good(project, client):
    held = [paid("held", status="in_review"), paid("held", timestamp=f"{on(0)}T13:00:00Z")]
    project.ingest([*map(paid, ("quiet", "odd", "goods", "late")), paid("stopped", status="blocked"), *held])
    reasons = {"odd": "zorp", "goods": "product_not_received"}
    project.labels([label(id, 3, "") | {"reason": reason} for id, reason in reasons.items()], through=50, since=0)
    # As the consumer leaves a label: logged and queued, but not joined.
    event = "gen_random_uuid(), 'late', 'fraud', now(), 'kafka'"
    project.sql(f"INSERT INTO shadow.label_events (key, transaction_id, kind, reported_at, source) VALUES ({event})")
    project.sql("INSERT INTO shadow.label_queue (transaction_id) VALUES ('late')")
    expected = {
        "late": "Fraud A chargeback reported it",
        "quiet": "Good It went through, and no fraud chargeback came in the 30 days",
        "odd": "Disputed: not known to be fraud or not",
        "goods": "Charged back, but not counted as fraud",
        "stopped": 'proves nothing. What production did Our own controls stopped it: production\'s word is "blocked"',
        "held": f'"in_review" at {on(0)} 12:00 UTC, then "approved" at {on(0)} 13:00 UTC',
    }
    for id, sentence in expected.items():
        page = words(client.get(f"/payment?id={id}"))
        assert (sentence in page, " Good " in page) == (True, id in ("quiet", "held")), page
