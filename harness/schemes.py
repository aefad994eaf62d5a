"""Simulated sales and disputes whose future is known, for the forecast of the card schemes' ratios."""

from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
import polars as pl

from harness import START
from shadow.analysis.digest import ALL, Digest
from shadow.analysis.evidence import Evidence
from shadow.analysis.schemes.ratios import Disputes, scheme_ratios
from shadow.config.schemes import Schemes
from shadow.domain.label import Maturity

MATURITY, TODAY, AHEAD = 120, 330, 100
WEEKDAYS = np.array([0.92, 0.93, 0.96, 1.0, 1.16, 1.19, 0.84])
FRAUDS_PER_CARD = 2.2


@dataclass(frozen=True)
class Merchant:
    sales: int = 10_000
    """A day."""
    fraud: float = 0.003
    others: float = 0.002
    """The shares of the sales that are disputed for fraud, and for another reason."""
    stored_days: int = 200
    """Of payments and of disputes. The merchant traded before that too."""
    wander: float = 0.0
    """By what share the rate of fraud steps each week."""
    attack: tuple[int, float] = (0, 1.0)
    """So many days ago, fraud was multiplied by this."""
    growth: float = 0.0
    """Of sales, a month."""


class Ledger:
    """Fraud is reported about 12 days on, and 70% of it is charged back later. Other disputes take about 40 days."""

    def __init__(self, merchant, seed):
        random = np.random.default_rng(seed)
        self.merchant, self.now = merchant, TODAY + int(random.integers(30))
        days = np.arange(self.now + AHEAD)
        trend = (1 + merchant.growth) ** ((days - self.now) / 30)
        self.sales = random.poisson(merchant.sales * trend * WEEKDAYS[days % 7] * random.lognormal(0, 0.03, len(days)))
        walk = random.normal(0, merchant.wander / 7**0.5, len(days)).cumsum()
        rate = merchant.fraud * np.exp(walk - walk[self.now]) * random.gamma(25, 1 / 25, len(days))
        rate *= np.where(days > self.now - merchant.attack[0], merchant.attack[1], 1)
        card_days = np.repeat(days, random.poisson(self.sales * rate / FRAUDS_PER_CARD))
        card = np.repeat(np.arange(len(card_days)), random.geometric(1 / FRAUDS_PER_CARD, len(card_days)))
        warned = card_days + random.gamma(2, 6, len(card_days)) % 60
        charged_back = warned + np.where(random.random(len(warned)) < 0.7, random.gamma(3, 5, len(warned)) % 60, np.nan)
        others = np.repeat(days, random.poisson(self.sales * merchant.others))
        numbers = {
            "day": np.append(card_days[card], others),
            "warned_on": np.append(warned[card], np.full(len(others), np.nan)),
            "disputed_on": np.append(charged_back[card], others + random.weibull(1.8, len(others)) * 45 % MATURITY),
        }
        self.payments = pl.DataFrame(numbers, nan_to_null=True).select(
            *((pl.lit(START) + pl.duration(days=pl.col(name).cast(pl.Int64))).alias(name) for name in numbers),
            id=pl.int_range(pl.len()).cast(pl.String),
            card=np.append(card, len(card_days) + np.arange(len(others))),
            fraud=pl.when(pl.col("disputed_on").is_not_null()).then(pl.col("warned_on").is_not_null()),
            reason=pl.lit(None, pl.String),
            value=pl.lit(None, pl.String),
        )

    def ratios(self, days_ago=0, settings=None, feed_lag=0, missing=()):
        """Give what shadow says, with chargebacks that end `feed_lag` days early and without the `missing` days."""
        today = self.now - days_ago
        stored = [day for day in range(self.now - self.merchant.stored_days + 1, today + 1) if day not in missing]
        digests = [self._digest(day) for day in stored]
        evidence = Evidence([], digests, pl.DataFrame(), Maturity(MATURITY, _date(today - feed_lag)))
        reported = pl.col("warned_on", "disputed_on")
        payments = self.payments.with_columns(
            pl.when(reported.is_between(digests[0].day, _date(today - feed_lag))).then(reported),
            pl.when(pl.col("day").is_in([digest.day for digest in digests])).then(pl.col("day", "card")),
        )
        return scheme_ratios(evidence, Disputes(payments, digests[0].day, settings or Schemes()), _date(today))

    def truth(self, scheme, first, last):
        """Give the ratio of these days, as the scheme will find it."""
        warned, disputed = (self.payments[name].is_between(first, last).sum() for name in ("warned_on", "disputed_on"))
        if scheme == "mastercard":
            warned, last = 0, first - timedelta(1)
            first = last.replace(day=1)
        return (warned + disputed) / self.sales[(first - START).days : (last - START).days + 1].sum()

    def _digest(self, day):
        count = int(self.sales[day])
        totals = pl.DataFrame({"segment": ALL, "value": ALL, "declined": False, "transactions": count})
        return Digest(_date(day), count, totals, pl.DataFrame(), {}, [], lambda _: pl.DataFrame())


def _date(day) -> date:
    return START + timedelta(day)
