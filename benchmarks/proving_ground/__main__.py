"""Holds the verdict and the estimates to a planted truth, in simulated worlds."""

import argparse
import os
import re
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from typing import Any, NamedTuple

import numpy as np

from benchmarks.proving_ground import estimates, production, ramp, verdicts
from harness.proving_ground.trials import Outcome
from harness.proving_ground.world import FIRST_UNTUNED_SEED


class Table(NamedTuple):
    header: Sequence[str]
    rows: Sequence[str]
    run: Callable[[str, int], Any]
    cells: Callable[[list[Any]], list[str]]


def verdict_cells(runs: list[list[Outcome]]) -> list[str]:
    """Shares are in percent, of a challenger that is 10 points worse / equal / 10 points better."""

    def shares(name: str, places: Sequence[int] = (0, 1, 2)) -> str:
        return " / ".join(f"{100 * np.mean([getattr(run[n], name) for run in runs]):.3g}" for n in places)

    right = [outcome.right for run in runs for outcome in run if outcome.right_unchecked]
    held_back = f"{100 * (1 - np.mean(right)):.1f}" if right else ""
    return [*map(shares, ("wrong", "wrong_unchecked", "wrong_as_usual")), shares("right", (0, 2)), held_back]


def day_cells(days: list[float]) -> list[str]:
    return [f"{np.isfinite(days).mean():.0%}", f"{np.median(days):.0f}"]


def estimate_cells(runs: list[dict[str, float]]) -> list[str]:
    def mean(key: str) -> float:
        values = [run[key] for run in runs if not np.isnan(run[key])]
        return 100 * float(np.mean(values)) if values else np.nan

    pairs = [f"{mean(f'precision {kind}'):.1f} / {mean(f'recall {kind}'):.1f}" for kind in ("error", "usual", "width")]
    return [*pairs, " / ".join(f"{mean(f'{name} held'):.0f}" for name in estimates.FIGURES)]


def production_cells(runs: list[dict[str, float]]) -> list[str]:
    def share(key: str) -> float:
        return float(np.mean([run[key] for run in runs]))

    def held(name: str) -> str:
        unknown = share(f"{name} unknown")
        return f"{100 * share(f'{name} held'):.0f}" + f" ({unknown:.0%} unknown)" * (unknown > 0)

    return [" / ".join(map(held, production.FIGURES)), f"{share('promoted'):.0%}"]


VERDICTS = ["Wrong, %", "Without the checks", "By McNemar's test", "Right by day 90, %", "Right ones held back, %"]
TABLES = {
    "large": Table(["200 frauds a day", *VERDICTS], verdicts.ROWS, verdicts.large, verdict_cells),
    "small": Table(["40 frauds a day", *VERDICTS], verdicts.ROWS, verdicts.small, verdict_cells),
    "real": Table(["Real scores", *VERDICTS], verdicts.ON_REAL_SCORES, verdicts.real, verdict_cells),
    "days": Table(["5 points better", "Promoted", "Median day"], verdicts.TIMED, verdicts.day_of_promotion, day_cells),
    "estimates": Table(
        ["Precision / recall, points", "Error", "Usual error", "Width", f"Held, %: {' / '.join(estimates.FIGURES)}"],
        list(estimates.ROWS),
        estimates.run,
        estimate_cells,
    ),
    "production": Table(
        ["Production has", f"Held, %: {' / '.join(production.FIGURES)}", "10 points better: promoted"],
        list(production.ROWS),
        production.run,
        production_cells,
    ),
    "ramp": Table(
        ["The arm", "Advance, %", "Roll back, %", "Invalid, %", "Held, %: fraud / approvals / saving", "Median day"],
        list(ramp.ADVICE),
        ramp.advice,
        ramp.advice_cells,
    ),
    "ramp_faults": Table(
        ["Declines double: rolled back, %", "By its scores", "In production alone"],
        list(ramp.FAULTS),
        ramp.fault,
        ramp.fault_cells,
    ),
    "ramp_holdout": Table(
        ["The challenger", "Promote, %", "Keep, %", "A check fails, %", "Saving held, %"],
        list(ramp.HOLDOUTS),
        ramp.as_holdout,
        ramp.holdout_cells,
    ),
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks proving_ground", description=__doc__)
    parser.add_argument("--table", action="append", choices=TABLES, help="run only this one; can be repeated")
    parser.add_argument("--worlds", type=int, default=200, help="per row (default: %(default)s)")
    parser.add_argument("--only", default="", metavar="REGEX", help="run the rows whose name matches")
    parser.add_argument("--tuning", action="store_true", help="use the worlds on which the constants were chosen")
    parser.add_argument("--processes", type=int, default=os.cpu_count())
    args = parser.parse_args()
    first = 0 if args.tuning else FIRST_UNTUNED_SEED
    os.environ |= dict.fromkeys(("POLARS_MAX_THREADS", "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"), "1")
    with ProcessPoolExecutor(args.processes, get_context("spawn")) as pool:
        for name in args.table or TABLES:
            header, rows, run, cells = TABLES[name]
            if name == "real" and not os.environ.get("SHADOW_TEST_DATA"):
                print("\nReal scores are left out: set SHADOW_TEST_DATA, as CONTRIBUTING.md describes.")
                continue
            if rows := [row for row in rows if re.search(args.only, row)]:
                print(f"\n| {' | '.join(header)} |\n{'|---' * len(header)}|")
            for row in rows:
                runs = list(pool.map(partial(run, row), range(first, first + args.worlds), chunksize=5))
                print(f"| {' | '.join([row, *cells(runs)])} |", flush=True)


if __name__ == "__main__":
    main()
