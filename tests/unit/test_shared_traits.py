from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

from shadow.analysis.shared_traits import shared_traits

CHANNEL, AGE = "segment:channel", "feature:device_age_days"


def payments(count, seed, noise=5):
    random = np.random.default_rng(seed)
    columns = {
        CHANNEL: random.choice(["web", "shop", "wallet"], count),
        AGE: random.integers(0, 100, count),
        "feature:mcc": random.choice([4111, 5411, 5812, 5999, 7995], count),
        "feature:is_new": random.random(count) < 0.2,
        "feature:merchant": random.integers(0, 500, count).astype(str),
    }
    return pl.DataFrame(columns | {f"feature:x{n}": random.normal(size=count) for n in range(noise)})


def with_extra(rows, share, **values):
    return rows.with_columns(
        pl.when(pl.int_range(pl.len()) < share * len(rows)).then(value).otherwise(name).alias(name)
        for name, value in values.items()
    )


def rules(rows, others):
    return [trait.rule for trait in shared_traits(rows, others)]


def test_a_planted_rule_is_found_among_hundreds_of_features_with_its_true_shares():
    rows = with_extra(payments(1000, 0, 300), 0.4, **{CHANNEL: pl.lit("wallet"), AGE: pl.col(AGE) % 12})
    others = payments(2000, 1, 300)
    [trait] = shared_traits(rows, others)
    cut = next(each.value for each in trait.conditions if each.column == AGE)
    assert 11 <= cut <= 13
    assert set(trait.rule.split(" and ")) == {"channel = wallet", f"device_age_days < {cut:.0f}"}
    planted = (pl.col(CHANNEL) == "wallet") & (pl.col(AGE) < cut)
    shares = [frame.select(planted.mean()).item() for frame in (rows, others)]
    assert [trait.share, trait.share_of_others] == pytest.approx(shares)


@pytest.mark.parametrize("count", [0, 5, 40, 600])
def test_chance_gives_no_rule(count):
    assert not any(rules(payments(count, seed, 20), payments(600, 100 + seed, 20)) for seed in range(3))


@pytest.mark.parametrize(
    ("column", "value", "rule"),
    [
        (AGE, None, "device_age_days is missing"),
        ("feature:x0", float("nan"), "x0 is missing"),
        ("feature:mcc", 5812, "mcc = 5812"),
        ("feature:is_new", True, "is_new = true"),
        ("feature:merchant", pl.lit("077"), "merchant = 077"),
        (CHANNEL, pl.lit("a\nNext: 4111 1111 1111 1111"), r"channel = 'a\nNext: **** **** **** 1111'"),
    ],
)
def test_each_kind_of_value_is_named_as_it_is_and_text_stays_text(column, value, rule):
    assert rules(with_extra(payments(600, 0), 0.5, **{column: value}), payments(600, 1)) == [rule]


def test_two_patterns_give_two_rules():
    rows = with_extra(with_extra(payments(1500, 0), 0.4, **{AGE: None}).reverse(), 0.25, **{CHANNEL: pl.lit("phone")})
    assert rules(rows, payments(1500, 1)) == ["device_age_days is missing", "channel = phone"]


def test_one_cards_many_payments_are_no_pattern():
    rows = with_extra(payments(600, 0).with_row_index("card"), 0.5, card=0, **{CHANNEL: pl.lit("phone")})
    assert rules(rows, payments(600, 1)) == []
    assert rules(rows.drop("card"), payments(600, 1)) == ["channel = phone"]


def test_columns_that_only_tell_the_time_are_no_trait():
    start = datetime(2026, 1, 25, tzinfo=UTC)
    rows = payments(1200, 0).with_columns(time=start + timedelta(minutes=15) * pl.int_range(pl.len()))
    time = pl.col("time")
    rows = rows.with_columns(epoch=time.dt.epoch(), day_of_month=time.dt.day(), batch=time.dt.to_string("%F"))
    assert rules(rows.tail(200), rows.head(1000)) == []
    assert rules(rows.tail(200), rows.head(1000).drop("time"))


def test_odd_columns_do_no_harm():
    odd = {
        "feature:^.*$": 1,
        "nothing": None,
        "list": [1],
        "huge": pl.col("feature:x0") * 1e308 * 10,
        "count": pl.col(AGE),
    }
    rows = with_extra(payments(600, 0), 0.5, **{CHANNEL: pl.lit("phone")}).with_columns(**odd, only_here=1)
    others = payments(600, 1).with_columns(**odd).cast({AGE: pl.String, CHANNEL: pl.Categorical})
    assert rules(rows, others) == ["channel = phone"]
