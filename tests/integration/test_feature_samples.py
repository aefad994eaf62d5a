from shadow.services.stored import fresh_evidence
from shadow.store.database import open_database, snapshot
from shadow.store.transactions.feature_samples import sample_features
from tests.support.project import payment


def test_samples_have_their_own_features_but_none_that_was_not_stored_or_that_gives_the_outcome_away(project):
    project.configure({"transactions": {"features": ["age", "country", "prod"]}})
    project.ingest([payment(f"{day}-{n}", day, age=10 * day + n) for day in range(3) for n in range(5)])
    project.configure({"transactions": {"features": ["age", "added"]}})
    project.ingest([payment(f"3-{n}", 3, age=30 + n, added=1) for n in range(5)])

    def samples():
        settings = project.settings
        with open_database(settings) as engine, fresh_evidence(engine, settings, None) as evidence:
            rows = evidence.top_rows.sort("id")
            with snapshot(engine) as connection:
                return sample_features(connection, settings, rows, rows.head(2), rows.clear(), most_days=2)

    latest, first, none = samples()
    assert latest.columns == first.columns == ["id", "time", "card", "amount", "segment:country", "feature:age"]
    assert dict(latest["id", "feature:age"].rows()) == {f"{d}-{n}": 10 * d + n for d in (2, 3) for n in range(5)}
    assert (first["feature:age"].sort().to_list(), none.height) == ([0, 1], 0)
    project.sql("DELETE FROM shadow.features")
    assert samples()[0].shape == (10, 5)
