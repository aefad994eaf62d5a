"""How often the schemes' forecasts hold, and how often a challenger is wrongly named as worse, on simulated worlds."""

import argparse
from functools import partial

import numpy as np

from harness.proving_ground import hazards
from harness.proving_ground.stored import Stored, on
from harness.proving_ground.world import FIRST_UNTUNED_SEED, Plan, World
from harness.schemes import Ledger, Merchant
from shadow.analysis.period import Period
from shadow.analysis.report.switch import weighted_frauds
from shadow.analysis.report.weak_spots import weak_spots

MERCHANTS = {
    "Steady": Merchant(),
    "A tenth of the size": Merchant(sales=1000),
    "Fraud wanders by 10% a week": Merchant(wander=0.1),
    "The same at a fifth of the size": Merchant(sales=2000, wander=0.1),
    "Sales grow by 10% a month": Merchant(growth=0.1),
    "Installed 60 days ago": Merchant(stored_days=60),
    "Fraud tripled 21 days ago": Merchant(attack=(21, 3)),
    "Fraud tripled 7 days ago": Merchant(attack=(7, 3)),
}
EQUAL = partial(Plan, gaps=(0.0,), shops=(0.95, 0.04, 0.01))
PLANS = {
    "Equal": EQUAL(),
    "Equal, flags declined but for a 10% holdout": EQUAL(hazards=(hazards.declines(0.1),)),
    "Equal, flags declined, 50 sampled reviews a day": EQUAL(hazards=(hazards.declines(), hazards.reviews(0.25))),
    "Equal, campaigns": EQUAL(hazards=(hazards.campaigns(),)),
    "5 points worse": EQUAL(gaps=(-0.05,)),
}
LOOKS = range(27, 90, 7)


def forecasts(seeds):
    print("| | This month: error | Held | Next month: error | Held | Its width |\n" + "|---" * 6 + "|")
    for name, merchant in MERCHANTS.items():
        results = []
        for seed in seeds:
            ledger = Ledger(merchant, seed)
            for scheme, programme in ledger.ratios().programmes.items():
                months = programme.this_month, programme.next_month
                results.append([_against(each.ratio, ledger.truth(scheme, each.first, each.last)) for each in months])
        this, following = np.mean(results, 0)
        print(f"| {name} |", *(f"{share:.0%} |" for share in (*this[:2], *following)), flush=True)


def _against(figure, truth):
    low, high = (figure.value if end is None else end for end in (figure.low, figure.high))
    return abs(figure.value / truth - 1), low - 1e-12 <= truth <= high + 1e-12, (high - low) / truth


def naming(seeds):
    print("\n| The challenger is | Named as worse on day 90 | In any weekly review |\n|---|---|---|")
    for name, plan in PLANS.items():
        named = []
        for seed in seeds:
            stored = Stored(World(plan, seed))
            named.append([_is_named(stored, day) for day in LOOKS])
        print(f"| {name} | {np.mean(named, 0)[-1]:.1%} | {np.any(named, 1).mean():.1%} |", flush=True)


def _is_named(stored, today):
    """Each card's frauds get one of 12 dispute reasons at random, which with the shops makes 15 groups."""
    trial = Period.of(stored.evidence(today)).between(on(0))
    frauds = weighted_frauds(trial, stored.models[1])
    reasons = frauds.select("id", "day", reason=(frauds["card"] % 12).cast(str))
    return bool(weak_spots(trial, frauds, reasons).worse)


parser = argparse.ArgumentParser(prog="python -m benchmarks review", description=__doc__)
parser.add_argument("--worlds", type=int, default=100, help="for each row (default: %(default)s)")
parser.add_argument("--only", choices=("forecasts", "naming"))
args = parser.parse_args()
for table in (forecasts, naming):
    if args.only in (None, table.__name__):
        table(range(FIRST_UNTUNED_SEED, FIRST_UNTUNED_SEED + args.worlds))
