"""Prints the tables of docs/alerts.md, and exits 1 if a target is missed."""

import argparse
import sys
from dataclasses import replace

import numpy as np

from harness.alerts.trials import RULES, causes, detection, false_alarms, reviewed_causes, worsening
from harness.alerts.worlds import HAZARDS, Plan

# The rule's constants were chosen on lower seeds.
FIRST_SEED = 100_000
RISE = Plan(days=112 + 42, onset=112)
CAUSE = Plan(days=112 + 21, onset=112)
OWN_FPR = {"creep": 0.5, "confined": True, "of_segment": True}
MISSED = {"attack": 1, "attack_shared": 0.2}

# Each row ends with its target, if it has one.
QUIET = [
    ("100,000 a day, 8 segments", Plan(), 1),
    ("With lulls, peaks and seasons", Plan(hazards=HAZARDS[:3]), 1),
    ("With mix shifts and a new segment", Plan(hazards=("mix shifts", "new segment")), 1),
    ("With feed gaps and empty days", Plan(hazards=("feed gaps",), empty_share=0.05), 1),
    ("With a weekly pattern for each segment", Plan(hazards=("segment weekdays",)), 1),
    ("With all of those, and a lasting fall in traffic", Plan(hazards=HAZARDS), 1),
    ("Precision 78%, with lulls and peaks", Plan(fpr=0.0004, hazards=HAZARDS[:2]), 1),
    ("Precision 78%, with seasons too", Plan(fpr=0.0004, hazards=HAZARDS[:3]), None),
    ("53 segments", Plan(merchants=50), None),
    ("4,000 a day", Plan(per_day=4000), None),
    ("A new install's first 56 days", Plan(days=56), None),
]
RISES = [
    ("FPR +50%", replace(RISE, creep=0.5), 3),
    ("FPR +25%", replace(RISE, creep=0.25), 7),
    ("FPR +50%, all of it in one segment", replace(RISE, creep=0.5, confined=True), 2),
    ("FPR +25%, all of it in one segment", replace(RISE, creep=0.25, confined=True), 4),
    ("FPR +2% more each day", replace(RISE, ramp=0.02), None),
    ("One segment's own FPR +100%", replace(RISE, creep=1, confined=True, of_segment=True), None),
    ("One segment's own FPR +50%", replace(RISE, **OWN_FPR), 7),
    ("The same, with lulls, peaks and seasons", replace(RISE, **OWN_FPR, hazards=HAZARDS[:3]), None),
    ("FPR +50% while good traffic is 40% down", replace(RISE, creep=0.5, good_traffic=0.6), None),
]
LULLS = [
    ("Good traffic -40%", replace(CAUSE, good_traffic=0.6)),
    ("Good traffic -15%", replace(CAUSE, good_traffic=0.85)),
    ("Good traffic -40%, precision 78%", replace(CAUSE, good_traffic=0.6, fpr=0.0004)),
    ("Good traffic doubles", replace(CAUSE, good_traffic=2)),
]
WORSE = [
    ("FPR +40% for two weeks, then +200%", replace(RISE, creep=0.4, worse_from=112 + 14)),
    ("The same, the +40% in one segment", replace(RISE, creep=0.4, confined=True, worse_from=112 + 14)),
]
# Each with the right cause.
REVIEWED = [
    ("Fraud +100%", replace(CAUSE, attack=1), {}, "attack", 0.9),
    ("Fraud +100%, of which the second model sees 20%", replace(CAUSE, **MISSED), {}, "attack", 0.9),
    ("FPR +50%", replace(CAUSE, creep=0.5), {}, "creep", 0.9),
    ("One segment's own FPR +50%", replace(CAUSE, **OWN_FPR), {}, "creep", 0.9),
    ("FPR +50%, in both models", replace(CAUSE, creep=0.5, creep_shared=0.85), {}, "creep", None),
    ("The attack that it mostly misses, no labels", replace(CAUSE, **MISSED), {"labels": False}, "attack", None),
    ("FPR +50%, no labels", replace(CAUSE, creep=0.5), {"labels": False}, "creep", None),
    ("Fraud +100%, no second model", replace(CAUSE, attack=1), {"witness": False}, "attack", None),
    ("FPR +50%, no second model", replace(CAUSE, creep=0.5), {"witness": False}, "creep", None),
    ("Fraud +100%, analysts miss one fraud in five", replace(CAUSE, attack=1), {"recognised": 0.8}, "attack", None),
    ("Fraud +100% and FPR +50%", replace(CAUSE, attack=1, creep=0.5), {}, "both", None),
    ("The same, 120 reviews", replace(CAUSE, attack=1, creep=0.5), {"size": 120}, "both", None),
]
CAUSES = [
    ("Fraud +100%", replace(CAUSE, attack=1), {}, 0.05),
    ("Fraud +50%, in one segment", replace(CAUSE, attack=0.5, confined=True), {}, 0.05),
    ("Fraud +100%, no second model", replace(CAUSE, attack=1), {"witness": False}, 0.05),
    ("Fraud +100%, of which the second model sees 50%", replace(CAUSE, attack=1, attack_shared=0.5), {}, None),
    ("Fraud +100%, of which the second model sees 20%", replace(CAUSE, **MISSED), {}, None),
    ("FPR +50%", replace(CAUSE, creep=0.5), {}, None),
    ("FPR +50%, no labels", replace(CAUSE, creep=0.5), {"labels": False}, None),
    ("FPR +50%, no second model", replace(CAUSE, creep=0.5), {"witness": False}, None),
    ("FPR +50%, in both models", replace(CAUSE, creep=0.5, creep_shared=0.85), {}, None),
    ("Fraud +100% and FPR +50%", replace(CAUSE, attack=1, creep=0.5), {}, None),
]

parser = argparse.ArgumentParser(prog="python -m benchmarks alerts", description=__doc__)
parser.add_argument("--worlds", type=int, default=400, help="per row (default: %(default)s)")
parser.add_argument("--first-seed", type=int, default=FIRST_SEED, help="default: %(default)s")
args = parser.parse_args()
seeds, missed = range(args.first_seed, args.first_seed + args.worlds), []


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*cells: str) -> None:
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


def median(days: np.ndarray) -> float:
    return float(np.quantile(days, 0.5, method="higher"))


print(f"{args.worlds} simulated worlds per row.")
header("False incidents a year", *RULES)
for name, plan, target in QUIET:
    rates = false_alarms(plan, seeds)
    errors = {rule: 1.96 * own.std() / np.sqrt(len(own)) for rule, own in rates.items()}
    row(name, *(f"{rates[rule].mean():.2f} ± {errors[rule]:.2f}" if rule in rates else "" for rule in RULES))
    missed += [name] if target and rates[RULES[0]].mean() > target else []

header("Median day found (found in 42 days)", *RULES, "Placed right")
for name, plan, target in RISES:
    found = detection(plan, seeds)
    cells = [f"{median(days):.0f} ({np.isfinite(days).mean():.0%})" for days in found.days.values()]
    row(name, *(cell.replace("inf", "none") for cell in cells), f"{found.placed:.0%}")
    missed += [name] if target and (median(found.days[RULES[0]]) > target or found.placed < 0.9 * plan.confined) else []

header("A change in traffic alone, 21 days", "An incident opened", "Called an attack or creep")
for name, plan in LULLS:
    told = causes(plan, seeds)
    row(name, f"{told.found:.1%}", f"{told.named:.1%}")
    missed += [name] if told.named > 0.05 else []

header("An open incident gets worse", "Median day of the new one", "By day 5")
for name, plan in WORSE:
    days = worsening(plan, seeds)
    row(name, f"{median(days):.0f}", f"{(days <= 5).mean():.0%}")

last = ("creep", "attack", "both", "pending")
header("Cause", "Found", "Ever called creep", *(f"Day 21: {cause}" for cause in last))
for name, plan, options, target in CAUSES:
    told = causes(plan, seeds, **options)
    row(name, *(f"{share:.1%}" for share in (told.found, told.ever["creep"], *(told.last[cause] for cause in last))))
    missed += [name] if target and told.ever["creep"] > target else []

header("After 30 reviews", *last, "Settled as creep", "Settled as fraud")
for name, plan, options, right, target in REVIEWED:
    shares = reviewed_causes(plan, seeds, **options)
    cells = (f"**{shares[cause]:.1%}**" if cause == right else f"{shares[cause]:.1%}" for cause in last)
    row(name, *cells, f"{shares['settled creep']:.1%}", f"{shares['settled attack'] + shares['settled both']:.1%}")
    missed += [name] if target and shares[right] < target else []

sys.exit(f"Missed the target: {'; '.join(missed)}" if missed else 0)
