"""Simulated card payments: who pays when, where and how, and which of them are fraud."""

import numpy as np
import polars as pl

from shadow.simulation.features import CHANNELS, GOOD, SCHEMES, draw_features
from shadow.simulation.world import World

DAY = 86_400
COUNTRIES = {"DE": 0.34, "FR": 0.24, "ES": 0.16, "IT": 0.14, "NL": 0.12}
CARD_BRANDS = {"visa": 0.55, "mastercard": 0.45}
WEEKDAYS = np.array([0.92, 0.93, 0.96, 1.0, 1.16, 1.19, 0.84])
HOURS = np.array([3, 2, 1, 1, 1, 2, 4, 8, 12, 15, 17, 19, 22, 21, 19, 19, 20, 23, 24, 22, 18, 14, 9, 5])
FRAUDS_PER_RUN = 2.2
HOURS_BETWEEN_FRAUDS = 5
CARDS_PER_DAILY_PAYMENT = 8


def simulate(world: World) -> pl.DataFrame:
    """Return the payments in order of time, with their features and the truth in `is_fraud`."""
    cards = world.per_day * CARDS_PER_DAILY_PAYMENT
    payments = pl.concat([_good(world, cards), _frauds(world, cards)]).sort("second", maintain_order=True)
    home = world.random("countries").choice(len(COUNTRIES), cards, p=list(COUNTRIES.values()))
    brand = world.random("brands").choice(len(CARD_BRANDS), cards, p=list(CARD_BRANDS.values()))
    return payments.select(
        transaction_id=pl.format("sim-{}", pl.int_range(1, pl.len() + 1)),
        timestamp=pl.lit(world.start) + pl.duration(seconds="second"),
        currency=pl.lit("EUR"),
        card_id=pl.format("card-{}", "card"),
        country=pl.Series(list(COUNTRIES)).gather(home[payments["card"].to_numpy()]),
        card_brand=pl.Series(list(CARD_BRANDS)).gather(brand[payments["card"].to_numpy()]),
        channel=pl.Series(CHANNELS).gather(payments["channel"]),
        is_fraud=pl.col("scheme") >= 0,
    ).hstack(_features(world, payments))


def _good(world: World, cards: int) -> pl.DataFrame:
    random = world.random("good")
    weekday = (world.first_day.weekday() + np.arange(world.days)) % 7
    expected = world.per_day * (1 - world.fraud_rate) * WEEKDAYS[weekday]
    second = _times(random, expected * random.lognormal(0, 0.03, world.days), HOURS)
    activity = random.gamma(2, size=cards)
    return pl.DataFrame(
        {
            "second": second,
            "card": random.choice(cards, len(second), p=activity / activity.sum()),
            "channel": random.choice(len(CHANNELS), len(second), p=GOOD.channels),
            "scheme": np.full(len(second), -1),
        }
    )


def _frauds(world: World, cards: int) -> pl.DataFrame:
    """A run is one stolen card, used by one scheme in one channel. Fraud keeps later hours than shoppers."""
    random = world.random("frauds")
    expected = world.per_day * world.fraud_rate / FRAUDS_PER_RUN * random.gamma(25, 1 / 25, world.days)
    starts = _times(random, expected, HOURS + HOURS.mean())
    schemes = random.integers(len(SCHEMES), size=len(starts))
    shares = np.cumsum([scheme.channels for scheme in SCHEMES], axis=1)[schemes, :-1]
    runs = pl.DataFrame(
        {
            "second": starts,
            "card": random.integers(cards, size=len(starts)),
            "channel": (random.random((len(starts), 1)) > shares).sum(axis=1),
            "scheme": schemes,
        }
    )
    run = np.repeat(np.arange(len(starts)), random.geometric(1 / FRAUDS_PER_RUN, len(starts)))
    elapsed = random.exponential(HOURS_BETWEEN_FRAUDS * 3600, len(run)).astype(np.int64).cumsum()
    since_start = elapsed - elapsed[np.searchsorted(run, run)]
    frauds = runs[run].with_columns(pl.col("second") + pl.Series(since_start))
    return frauds.filter(pl.col("second") < world.days * DAY)


def _times(random: np.random.Generator, expected: np.ndarray, hours: np.ndarray) -> np.ndarray:
    """Draw seconds from the start, given the count expected on each day and the weight of each hour."""
    day = np.repeat(np.arange(len(expected)), random.poisson(expected))
    hour = random.choice(24, len(day), p=hours / hours.sum())
    return day * DAY + hour * 3600 + random.integers(3600, size=len(day))


def _features(world: World, payments: pl.DataFrame) -> pl.DataFrame:
    creeping = payments.select(
        (pl.col("second") >= (world.days - world.creep_days) * DAY)
        & (pl.col("channel") == CHANNELS.index(world.creep_channel))
        & (pl.col("scheme") < 0)
    )
    return draw_features(world.random("features"), payments["scheme"].to_numpy(), creeping.to_series().to_numpy())
