"""Simulated payments of which production splits the cards between the models, as a store's evidence or as files."""

from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta

import numpy as np
import polars as pl

from harness import START
from shadow.analysis.digest import digest
from shadow.analysis.evidence import Evidence
from shadow.analysis.period import Period
from shadow.analysis.ramp.result import ramp_result
from shadow.config.fields import Declines
from shadow.config.ramp import Ramp
from shadow.config.review import Costs
from shadow.domain.columns import ROW, conform, score, version, with_day
from shadow.domain.label import Maturity
from shadow.domain.model import Model
from shadow.domain.outcome import OutcomeWords
from shadow.domain.policy import Policy
from shadow.domain.ramp import ARM, arm_action

CUT, MATURITY = 2.0, 30
MODELS = ("prod", "v2", "v3")
COSTS = Costs(missed_fraud_fee=25, false_positive=15)
WORDS = OutcomeWords.of(Declines(by="field", field="status", held=("in_review",), elsewhere=("do_not_honour",)))
MIDNIGHT = datetime.combine(START, time(), UTC)
NO_DISPUTES = pl.DataFrame(
    schema={name: ROW[name] for name in ("day", "hour", "card")} | {ARM: pl.String}
).with_columns(disputed_on=pl.col("day"))


def traffic(days=40, daily=1500, stolen=40, skills=(2.3, 3.1, 2.3), seed=0):
    """Good cards come back every few weeks. A stolen one makes two frauds on average, which are reported together."""
    random = np.random.default_rng(seed)
    stolen_on = np.repeat(np.arange(days), random.poisson(stolen, days))
    card = np.repeat(np.arange(len(stolen_on)), random.geometric(0.5, len(stolen_on)))
    good, customers = days * daily, 20 * daily
    fraud, owner = np.arange(good + len(card)) >= good, np.r_[random.integers(customers, size=good), customers + card]
    size, cards = len(fraud), customers + len(stolen_on)
    shared = 0.7 * random.normal(size=size)
    rows = pl.DataFrame(
        {
            "at": np.r_[np.arange(good) // daily, stolen_on[card]] + random.random(size),
            "card": random.integers(2**62, size=cards)[owner],
            "lot": random.random(cards)[owner],
            "chance": random.random(size),
            "fraud": fraud,
            "delay": (random.gamma(2, 5, cards) % MATURITY)[owner],
            "amount": random.lognormal(3.8, 0.6, size).round(2),
            **{m: shared + 0.714 * random.normal(size=size) + s * fraud for m, s in zip(MODELS, skills, strict=True)},
        }
    )
    return rows.sort("at").with_columns(id=pl.format("t{}", pl.int_range(pl.len())), propensity=1.0)


def split(rows, shares=0.5, model="v2"):
    """`shares` is one number, or the share from each moment, in days. Before the first no payment has an arm."""
    share = pl.lit(None, pl.Float64)
    for start, each in (shares if isinstance(shares, dict) else {0: shares}).items():
        share = pl.when(pl.col("at") >= start).then(each).otherwise(share)
    arm = pl.when(pl.col("lot") < share).then(pl.lit(model)).when(share.is_not_null()).then(pl.lit("prod"))
    return decided(rows.with_columns(arm=arm))


def decided(rows, **cuts):
    """Decline what the arm's model flags, but for each payment's `propensity`."""
    arm = pl.col("arm").str.to_lowercase()
    flagged = pl.coalesce(
        *(pl.when(arm == name).then(pl.col(name) >= cuts.get(name, CUT)) for name in MODELS), pl.col("prod") >= CUT
    )
    held_out = (pl.col("propensity") < 1) & (pl.col("chance") < pl.col("propensity"))
    return rows.with_columns(
        status=pl.when(flagged & ~held_out).then(pl.lit("declined")).otherwise(pl.lit("approved")),
        propensity=pl.when(flagged).then("propensity").otherwise(1.0),
    )


def more_fraud_through(rows, model="v2"):
    """The truth, per payment."""
    through = (pl.col("fraud") & (pl.col(name) < CUT) for name in (model, "prod"))
    return rows.select(next(through).mean() - next(through).mean()).item()


def covers(figure, truth):
    figure = figure if isinstance(figure, dict) else vars(figure)
    return figure["value"] is not None and figure["low"] <= truth <= figure["high"]


def _timed(rows):
    def instant(days):
        return pl.lit(MIDNIGHT) + pl.duration(seconds=(days * 86_400).cast(pl.Int64))

    return rows.with_columns(time=instant(pl.col("at")), reported_at=instant(pl.col("at") + pl.col("delay")))


def _charged_back(rows, through):
    return rows.filter("fraud", pl.col("at") + pl.col("delay") < through + 1, status="approved")


def evidence(rows, through=200, models=MODELS[:2], **more):
    """Give what a store would have, with the chargebacks of the days up to `through`."""
    policy, rows = Policy(CUT), with_day(_timed(rows), "UTC")
    facts = conform(rows.with_columns(decision="status", final=False, decided_by=0), ROW).with_columns(
        rows["arm"].alias(ARM),
        *(rows[name].alias(score(name)) for name in models),
        *(pl.lit(number, pl.Int32).alias(version(name)) for number, name in enumerate(models)),
        *(rows.select(policy.action(pl.col(name))).to_series().alias(arm_action(name)) for name in models),
    )
    facts = facts.with_columns(production=arm_action("prod"))
    reported = _charged_back(rows, through).select(
        "id", fraud=True, channel=pl.lit("chargeback"), reported_on=pl.col("reported_at").dt.date()
    )
    return Evidence(
        [Model(name, name == "prod", policy) for name in models],
        [
            digest(day, part, dict.fromkeys(models, policy), ())
            for (day,), part in facts.group_by("day", maintain_order=True)
        ],
        facts.join(reported, on="id"),
        Maturity(MATURITY, START + timedelta(through)),
        outcome_words=WORDS,
        **more,
    )


def judged(rows, through=200, costs=COSTS, settings=None, **more):
    known = Period.of(evidence(rows, through, **more))
    return ramp_result(known, Ramp(field="arm", **settings or {}), costs, NO_DISPUTES)


@dataclass
class Site:
    """Loads such payments into a project, with their days moved by `offset`."""

    project: object
    offset: int = 0

    SETTINGS = {  # noqa: RUF012
        "transactions": {"segments": None},
        "declines": {"by": "field", "field": "status", "elsewhere": ["do_not_honour"]},
        "labels": {"label": None, "maturity_days": MATURITY},
        "models.prod": {"threshold": CUT},
        "models.v2": {"threshold": CUT},
        "costs": {"missed_fraud_fee": 25.0, "false_positive": 15.0},
    }

    def day(self, number):
        return START + timedelta(number + self.offset)

    def write(self, rows, name="payments.parquet"):
        columns = [name for name in ("amount", "prod", "v2", "status", "arm") if name in rows.columns]
        timed = _timed(rows.with_columns(pl.col("at") + self.offset))
        timed.select(
            *columns, transaction_id="id", timestamp="time", card_id=pl.col("card").cast(pl.String)
        ).write_parquet(self.project.folder / name)
        return self.project.folder / name

    def write_chargebacks(self, rows, through):
        reported = _timed(_charged_back(rows, through).with_columns(pl.col("at") + self.offset))
        reported.select("reported_at", transaction_id="id").write_csv(path := self.project.folder / "chargebacks.csv")
        return path

    def ingest(self, rows):
        return self.project.run("ingest", self.write(rows))

    def chargebacks(self, rows, through):
        dates = "--complete-from", self.day(0), "--complete-through", self.day(through)
        self.project.run("labels", self.write_chargebacks(rows, through), *dates)
