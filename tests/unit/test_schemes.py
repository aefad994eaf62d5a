from datetime import timedelta

import numpy as np
import pytest

from harness.schemes import Ledger, Merchant
from shadow.analysis.schemes.ratios import with_challengers
from shadow.config.schemes import Schemes
from shadow.domain.figure import Figure
from shadow.reports.chapters.schemes import outlook


@pytest.fixture(scope="module")
def steady():
    return Ledger(Merchant(), 2)


def test_the_past_is_counted_as_each_scheme_counts_it(steady):
    for scheme, programme in steady.ratios().programmes.items():
        for month in (programme.last_month, programme.so_far):
            assert month.ratio == Figure(pytest.approx(steady.truth(scheme, month.first, month.last)))


def test_the_forecast_holds_the_truth_and_says_something():
    merchants, results = [Merchant(2000), Merchant(2000, wander=0.1), Merchant(2000, stored_days=60)], []
    for ledger in (Ledger(merchant, seed) for seed, merchant in enumerate(merchants * 6)):
        for scheme, programme in ledger.ratios().programmes.items():
            assert programme.by_delay_curve == (ledger.merchant.stored_days > 120)
            month = programme.next_month
            truth = ledger.truth(scheme, month.first, month.last)
            results.append((month.ratio.low < truth < month.ratio.high, (month.ratio.high - month.ratio.low) / truth))
    held, width = np.mean(results, 0)
    assert held >= 0.85
    assert width < 1


def test_an_attack_is_forecast_to_cross_the_limit_before_any_month_has():
    ledger = Ledger(Merchant(attack=(14, 4)), 2)
    visa = ledger.ratios().programmes["visa"]
    assert visa.last_month.standing == "under"
    assert ledger.truth("visa", visa.next_month.first, visa.next_month.last) > 0.015
    assert visa.next_month.standing in ("over", "close")
    assert ledger.ratios(days_ago=14).programmes["visa"].next_month.standing == "under"


def test_a_ratio_alone_is_not_over_a_limit_but_is_told():
    ratios = Ledger(Merchant(1000, fraud=0.01), 0).ratios()
    assert ratios.programmes["visa"].next_month.standing == "under"
    assert "over 1.5%, but the programme begins only at 1,500 cases" in outlook(ratios)


def test_days_that_are_missing_do_not_inflate_the_ratio_and_too_many_make_it_unknown(steady):
    whole = steady.ratios().programmes["visa"].last_month
    first = steady.now - (steady.ratios().programmes["visa"].so_far.last - whole.first).days
    some, most = (steady.ratios(missing=range(first, first + n)).programmes["visa"].last_month for n in (10, 20))
    assert some.ratio.basis == "estimated"
    assert some.ratio.low < whole.ratio.value < some.ratio.high < 1.1 * whole.ratio.value
    assert (most.ratio.value, most.standing) == (None, "unknown")


def test_a_feed_that_has_stopped_or_only_just_begun_is_never_under_the_limit(steady):
    for ratios in (steady.ratios(feed_lag=40), Ledger(Merchant(stored_days=5), 2).ratios()):
        assert {programme.next_month.standing for programme in ratios.programmes.values()} == {"unknown"}
        assert "cannot be forecast" in outlook(ratios)
        assert "under" not in outlook(ratios)
    late = steady.ratios(feed_lag=1).programmes["visa"]
    assert late.so_far.last == steady.ratios().programmes["visa"].so_far.last - timedelta(1)


def test_a_challenger_changes_only_the_fraud_among_the_cases(steady):
    ratios = with_challengers(steady.ratios(), {"v2": (Figure(0.5, 0.4, 0.6), 1.0)}, 0.9)
    for programme, fraud_share in zip(ratios.programmes.values(), (5.1 / 7.1, 2.1 / 4.1), strict=True):
        factor = programme.with_challenger["v2"].ratio.value / programme.next_month.ratio.value
        assert factor == pytest.approx(1 - fraud_share / 2, abs=0.02)


def test_without_limits_there_is_nothing_to_say(steady):
    assert steady.ratios(settings=Schemes(visa={"limits": []}, mastercard={"limits": []})) is None
