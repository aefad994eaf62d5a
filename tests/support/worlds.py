"""Small simulated worlds with a planted truth, written out row by row as evidence."""

from datetime import date, timedelta

import numpy as np
import polars as pl

from shadow.analysis.comparison.compare import compare
from shadow.analysis.digest import digest
from shadow.analysis.evidence import Evidence
from shadow.analysis.metrics.scorecard import Scorecard
from shadow.analysis.period import Period
from shadow.config.review import Review
from shadow.domain.columns import ROW, conform
from shadow.domain.label import Maturity
from shadow.domain.model import Model
from shadow.domain.policy import Policy

START, MATURITY, CUT = date(2026, 1, 5), 45, 1.75
CHAMPION, CHALLENGER = Model("champion", True, Policy(CUT)), Model("challenger", False, Policy(CUT))
# The challenger's recall is about 12 points under, at and 15 over the champion's.
WORSE, EQUAL, BETTER = 1.9, 2.2, 2.75
DIGESTS_KEPT = 1000
_digests = {}


def on(day):
    return START + timedelta(day)


def payments(seed=0, days=80, skill=EQUAL, approved=1.0, analysts=0.0, reviews=(0.0, 0.0), slower_from=None, cards=30):
    """Give 600 good payments and about 60 frauds a day, with the day on which each one's label is `reported`.

    `approved` is the share of the champion's flags that is let through, `analysts` the share that is labelled at once,
    and `reviews` the shares that are sampled of the flags on which the models agree, and of the others.
    """
    random = np.random.default_rng(seed)
    card_day = np.repeat(np.arange(days), random.poisson(cards, days))
    card = np.repeat(np.arange(len(card_day)), random.geometric(0.5, len(card_day)))
    day = np.append(card_day[card], np.arange(600 * days) // 600)
    fraud, shared = np.arange(len(day)) < len(card), 0.7 * random.normal(size=len(day))
    ours, theirs = (shared + 0.714 * random.normal(size=len(day)) + each * fraud for each in (EQUAL, skill))
    flagged = ours >= CUT
    declined = flagged & (random.random(len(day)) >= approved)
    delay = np.append(random.gamma(2, 7, len(card_day))[card], np.zeros(600 * days))
    delay = np.floor(np.minimum(delay * np.where(day >= (slower_from or days), 1.7, 1), MATURITY))
    reviewed = np.where(flagged & (theirs >= CUT), reviews[0], reviews[1] * (flagged | (theirs >= CUT)))
    drawn, picked = (random.random(len(day)) < share for share in (reviewed, flagged * analysts))
    by_review = drawn | picked
    rows = pl.DataFrame(
        {
            "id": np.arange(len(day)).astype(str),
            "day": np.datetime64(START) + day,
            "hour": random.integers(0, 24, len(day)).astype(np.int8),
            "card": np.append(card, 10**6 + np.arange(600 * days)),
            "amount": random.lognormal(4, 0.8, len(day)).round(2),
            "declined": declined,
            "propensity": np.where(flagged, approved, 1.0),
            "production": (3 * flagged).astype(np.int8),
            "score:champion": ours,
            "score:challenger": theirs,
            "segment:channel": random.choice(["web", "app", "pos"], len(day), p=[0.6, 0.3, 0.1]),
            "fraud": fraud,
            "reviewed": reviewed,
            "drawn": drawn,
            "channel": np.where(by_review, "review", "chargeback"),
            "reported": np.where(by_review, day, np.where(fraud & ~declined, day + delay, np.inf)),
        }
    ).with_columns(final=False, currency=pl.lit("EUR"))
    return conform(rows, {**ROW, **rows.schema})


def evidence_of(rows, today=None, models=(CHAMPION, CHALLENGER), **more):
    """Give what is known at the end of a day, by default the last with traffic."""
    today = (rows["day"].max() - START).days if today is None else today
    facts = rows.drop("fraud", "reviewed", "drawn", "channel", "reported")
    policies, maturity = (
        {model.name: model.policy for model in models},
        more.pop("maturity", Maturity(MATURITY, on(today))),
    )
    rules = [model.policy for model in models if model.policy.rules]
    days = sorted(facts.partition_by("day", as_dict=True).items())
    labelled = rows.filter(pl.col("reported") <= today)
    return Evidence(
        list(models),
        [_digest(day, of_day, policies, maturity.field, rules) for (day,), of_day in days],
        labelled.with_columns(reported_on=pl.lit(START) + pl.duration(days=pl.col("reported").cast(pl.Int64))),
        maturity,
        reviews=rows.filter(pl.col("reviewed") > 0)["id", "day", "reviewed", "drawn"],
        **more,
    )


def _digest(day, rows, policies, coverage_field, rules):
    """Many tests look at the same world, and digesting it takes longer than most of them do."""
    key = day, str(rows.schema), rows.hash_rows().to_numpy().tobytes(), repr((policies, coverage_field, rules))
    _digests[key] = _digests.pop(key, None) or digest(day, rows, policies, ["channel"], coverage_field, rules)
    if len(_digests) > DIGESTS_KEPT:
        del _digests[next(iter(_digests))]
    return _digests[key]


def week(evidence, ended=0):
    """Give the seven days that ended so many days before the traffic does."""
    last = evidence.digests[-1].day - timedelta(ended)
    return Period.of(evidence).between(last - timedelta(6), last)


def figures(period, model=CHAMPION, costs=None):
    return Scorecard.of(period, model).over(period, costs)


def truth(rows, period, model=CHAMPION):
    rows = period.within(rows)
    fraud, flagged = rows["fraud"], rows[f"score:{model.name}"] >= model.threshold
    return {"precision": fraud.filter(flagged).mean(), "recall": flagged.filter(fraud).mean(), "frauds": fraud.sum()}


def comparison(evidence, review=None, costs=None):
    period = Period.of(evidence)
    return compare(period, period, period.cells(), evidence.models[1], review or Review(), costs)
