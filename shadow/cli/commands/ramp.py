"""The command that plans and judges a live ramp."""

import sys
from argparse import Namespace
from datetime import datetime
from typing import TYPE_CHECKING

from shadow.cli.arguments import WINDOW, command, option, output
from shadow.cli.commands.evaluation import share
from shadow.cli.wiring import emit, opened
from shadow.errors import InputError

if TYPE_CHECKING:
    from shadow.analysis.ramp.result import RampResult


@command(
    option("action", nargs="?", choices=("plan",), help="plan the ramp of MODEL, in place of judging one"),
    option("model", nargs="?", metavar="MODEL", help="a challenger in the settings"),
    option("--steps", type=share, nargs="+", default=[], metavar="SHARE", help="for plan (default: 5%% 25%% 50%%)"),
    *WINDOW,
    option("--require", choices=("safe", "advance"), help="exit 1 unless the next step is safe, or the gain confirmed"),
    option("--challenger", metavar="MODEL", help="whose arm --require means (default: every one)"),
    output("text", "json", "html", "markdown"),
)
def ramp(args: Namespace) -> int:
    """Judge a live A/B ramp, or plan one.

    Production splits the cards between the models, and names the one that decided each payment. This compares the arms
    up to the last payment that is stored, and advises: advance, hold, roll_back or invalid.
    """
    return _plan(args) if args.action else _judge(args)


def _plan(args: Namespace) -> int:
    from shadow.reports.ramp import render_plan
    from shadow.services.ramp import stored_plan

    if not args.model:
        raise InputError("Name the challenger: shadow ramp plan MODEL.")
    if args.first or args.last or args.as_of or args.require or args.challenger:
        raise InputError("A plan goes by today's traffic, and takes only --steps, --format and --output.")
    with opened(args) as (settings, engine):
        plan = stored_plan(engine, settings, args.model, args.steps)
    emit(render_plan(plan, args.format, datetime.now(settings.zone).date()), args)
    return 0


def _judge(args: Namespace) -> int:
    from shadow.reports.ramp import render_ramp
    from shadow.services.ramp import stored_ramp

    if args.steps:
        raise InputError("--steps belongs to `shadow ramp plan MODEL`.")
    if args.challenger and not args.require:
        raise InputError("--challenger says whose advice is required, so add --require.")
    with opened(args) as (settings, engine):
        if args.challenger:
            settings.model(args.challenger)
        result = stored_ramp(engine, settings, args.first, args.last, args.as_of)
    emit(render_ramp(result, args.format), args)
    if args.require and (unmet := _unmet(result, args.require, args.challenger)):
        print(f"shadow: {unmet}", file=sys.stderr)
        return 1
    return 0


def _unmet(result: "RampResult", required: str, challenger: str | None) -> str | None:
    """Without a challenger, the requirement is for each arm that has not been stopped."""
    running = [name for name, arm in result.comparisons.items() if arm.position.state != "stopped"]
    if not (names := [challenger] if challenger else running or list(result.comparisons)):
        return "no challenger has an arm."
    for name in names:
        if name not in result.comparisons:
            return f"{name} has no arm."
        advice = result.comparisons[name].advice
        if not (advice.next_step_safe if required == "safe" else advice.decision == "advance"):
            return f"the advice on {name} is {advice.decision}. {advice.next_step}"
    return None
