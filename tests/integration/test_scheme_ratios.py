import json

from tests.support.project import on, payment


def dispute(id, day, reason, status="lost"):
    return {"transaction_id": id, "reported_at": on(day), "reason_code": reason, "status": status}


def test_disputes_count_as_the_schemes_count_them_and_an_alert_comes_before_the_limit(project):
    limits = [{"ratio": 0.04, "cases": 5}]
    project.configure({"transactions": {"segments": ["brand"]}, "labels": {"label": None}})
    project.configure({"schemes": {"field": "brand"}, "declines": {"by": "champion"}})
    brands = ["VISA"] * 4 + ["mc"] * 5 + ["amex"]
    # January and February. The first of each day is declined, and so is no sale.
    project.ingest(
        [payment(f"{day}-{n}", day, prod=0.1 if n else 0.9, brand=brands[n]) for day in range(59) for n in range(10)]
    )
    assert "ratios are unknown. No dispute is loaded" in " ".join(project.run("report").out.split())

    visa = [dispute("30-1", 35, "", "warning"), dispute("30-1", 40, "10.4"), dispute("30-1", 50, "10.4", "won")]
    visa += [dispute("30-2", 41, "10.4"), dispute("30-3", 42, "13.1"), dispute("31-1", 43, "13.1", "inquiry")]
    visa += [dispute("not stored", 44, "visa 13.1"), dispute("1-1", 20, "13.1")]
    others = [dispute(f"{day}-4", day + 2, "4853") for day in range(31, 37)] + [dispute("30-9", 40, "F29")]
    project.labels(visa + others, through=58, since=0)
    visa, mastercard = project.report()["schemes"]["programmes"].values()
    assert (visa["this_month"]["cases"]["value"], visa["last_month"]["cases"]["value"]) == (6, 1)
    assert visa["this_month"]["ratio"]["value"] == 6 * (1 / (28 * 3))
    assert mastercard["this_month"]["ratio"]["value"] == 6 * (1 / (31 * 5))
    assert (
        project.report(None, None, "--as-of", on(40))["schemes"]["programmes"]["visa"]["so_far"]["cases"]["value"] == 2
    )

    def incidents():
        listed = json.loads(project.run("alerts", "--format", "json").out)
        return [each["rule"] for each in listed if each["rule"].endswith("_ratio") and not each["resolved_on"]]

    assert incidents() == []
    project.configure({"schemes.mastercard": {"limits": limits}})
    assert incidents() == ["mastercard_ratio"]
    project.configure({"schemes.mastercard": {"limits": [{"ratio": 0.5}]}})
    assert incidents() == []
