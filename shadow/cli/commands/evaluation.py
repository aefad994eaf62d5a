"""Commands that compare the models, on stored traffic or on a scored file."""

import sys
from argparse import Namespace
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from shadow.cli.arguments import WINDOW, command, option, output
from shadow.cli.scored_file import (
    COSTS,
    FILE_HELP,
    SEGMENT_HELP,
    add_file_arguments,
    open_file,
    parse_threshold,
)
from shadow.cli.wiring import emit, opened
from shadow.errors import InputError
from shadow.options import Option, as_flag

if TYPE_CHECKING:
    from shadow.analysis.report.thresholds import Thresholds
    from shadow.analysis.thresholds.options import Goal
    from shadow.analysis.thresholds.request import ThresholdRequest

SHARES: "dict[Goal, str]" = {
    "min_precision": "the best recall at this precision or more",
    "min_recall": "the best precision at this recall or more",
    "max_fpr": "the best recall at this false-positive rate or less",
    "max_fnr": "the fewest flags that miss this share of fraud or less",
}
CAPACITIES: "dict[Goal, str]" = {
    "capacity": "at most this many flags on the average day",
    "peak_capacity": "at most this many flags on any day",
}


@command(
    option("kind", nargs="?", choices=("daily", "weekly")),
    *WINDOW,
    option("--whole-trial", action="store_true", help="let the verdict also use the days before --from"),
    output(),
    option("--traits", action="store_true", help="add what the disagreements share; this reads stored features"),
    option("--require", choices=("promote",), help="exit 1 unless this is the verdict"),
    option("--challenger", metavar="MODEL", help="whose verdict --require means, if there are several"),
)
def report(args: Namespace) -> int:
    """Report on the stored traffic.

    With no dates it covers the week, or for `daily` the day, that ends on the last whole day of traffic.
    """
    from shadow.domain.window import Window
    from shadow.reports.render import render
    from shadow.services.disagreements import report_with_traits
    from shadow.services.stored import stored_report

    with opened(args) as (settings, engine):
        required = _required(args, [name for name in settings.models if name != settings.champion])
        window = Window(args.kind, args.first, args.last, args.as_of, whole_trial=args.whole_trial and bool(args.first))
        make_report = report_with_traits if args.traits else stored_report
        report = make_report(engine, settings, window, curves=args.format != "text")
    emit(render(report, args.format), args)
    if required and (outcome := report.comparisons[required].verdict.outcome) != args.require:
        print(f"shadow: the verdict on {required} is {outcome}, not {args.require}.", file=sys.stderr)
        return 1
    return 0


def _required(args: Namespace, challengers: list[str]) -> str | None:
    if not args.require:
        if args.challenger:
            raise InputError("--challenger says whose verdict is required, so add --require promote.")
        return None
    if not challengers:
        raise InputError("--require needs a challenger, and the settings have none.")
    name: str | None = args.challenger or (challengers[0] if len(challengers) == 1 else None)
    if name not in challengers:
        raise InputError(f"Say with --challenger whose verdict is required: {', '.join(challengers)}.")
    return name


@command(
    option("file", type=Path, metavar="FILE", help=FILE_HELP),
    partial(add_file_arguments, required=True),
    option("--threshold", action="append", default=[], metavar="[COL=]X", help="default: 0.5, for scores in 0..1"),
    option("--segment", action="append", default=[], metavar="COL", help=SEGMENT_HELP),
    option("--top-k", type=int, default=100, metavar="K", help="cards reviewed a day (default: 100)"),
    *COSTS,
    option("--waive-check", action="append", default=[], metavar="NAME", help="a failed check with a harmless cause"),
    output(),
)
def compare(args: Namespace) -> None:
    """Compare models on a scored file whose labels are final.

    Needs no settings file and no database.
    """
    from shadow.reports.render import render
    from shadow.services.scored_file import evaluate_table

    costs = args.missed_fraud_fee, args.false_positive_cost
    evaluation = evaluate_table(*open_file(args, _thresholds(args)), args.top_k, *costs, args.waive_check)
    emit(render(evaluation.report(curves=args.format != "text"), args.format), args)


def _thresholds(args: Namespace) -> dict[str, float]:
    models = [args.champion, *args.challenger]
    by_model: dict[str, float] = {}
    for text in args.threshold:
        model, value = parse_threshold(text, models)
        if by_model.setdefault(model, value) != value:
            raise InputError(f"--threshold {text}: another one is given too. Write COL=X, once per model.")
    return (dict.fromkeys(models, by_model.pop("")) if "" in by_model else {}) | by_model


def share(text: str) -> float:
    # An exponent moves the point exactly, where dividing by 100 would not.
    return float(text.strip().removesuffix("%").strip() + "e-2" if text.strip().endswith("%") else text)


@command(
    option("file", nargs="?", type=Path, metavar="FILE", help=f"{FILE_HELP} (default: the stored traffic)"),
    *(
        option(as_flag(Option(goal)), type=share, action="append", default=[], metavar="SHARE", help=meaning)
        for goal, meaning in SHARES.items()
    ),
    *(
        option(as_flag(Option(goal)), type=float, action="append", default=[], metavar="N", help=meaning)
        for goal, meaning in CAPACITIES.items()
    ),
    option("--review-capacity", type=float, metavar="N", help="for the best bands: at most this many reviews a day"),
    option("--threshold", action="append", default=[], metavar="[MODEL=]X", help="what this one would have done"),
    *COSTS,
    option("--missed-fraud-cost", type=float, metavar="X", help="a fixed cost of a missed fraud, whatever its amount"),
    option("--model", action="append", default=[], metavar="NAME", help="only this model; repeatable"),
    option("--segment", action="append", default=[], metavar="FIELD", help=SEGMENT_HELP),
    *WINDOW,
    output("text", "json", "csv"),
    partial(add_file_arguments, required=False),
)
def thresholds(args: Namespace) -> None:
    """Find the threshold for a target, and see what it would have flagged, caught and cost.

    Reads the stored traffic (by default its last 13 weeks), or a scored file whose labels are final. Each target
    can be repeated. A share is written 0.8 or 80%. The JSON and CSV formats also hold the curves.
    """
    from shadow.reports.thresholds.data import as_csv, as_json
    from shadow.reports.thresholds.text import as_text

    answer = _of_file(args) if args.file else _of_stored(args)
    emit({"text": as_text, "json": as_json, "csv": as_csv}[args.format](answer), args)


def _of_file(args: Namespace) -> "Thresholds":
    from shadow.services.scored_file import evaluate_table

    if args.label is None or args.champion is None:
        raise InputError(f"{args.file}: name its columns, with --label COL and --champion COL.")
    if args.first or args.last or args.as_of:
        raise InputError("--from, --to and --as-of choose stored traffic. A file is read whole, so leave them out.")
    request = _request(args, [args.champion, *args.challenger])
    return evaluate_table(*open_file(args, None)).thresholds(request)


def _of_stored(args: Namespace) -> "Thresholds":
    from shadow.domain.window import TREND_DAYS, Window
    from shadow.services.stored import evaluate_stored

    if flags := [each.option_strings[0] for each in args.file_arguments if getattr(args, each.dest) != each.default]:
        raise InputError(f"{flags[0]} describes a scored file. Name the file, or leave it out for stored traffic.")
    with opened(args) as (settings, engine):
        request, window = _request(args, list(settings.models)), Window(None, args.first, args.last, args.as_of)
        with evaluate_stored(engine, settings, window, TREND_DAYS) as evaluation:
            return evaluation.thresholds(request)


def _request(args: Namespace, models: Sequence[str]) -> "ThresholdRequest":
    from shadow.analysis.thresholds.request import ThresholdRequest

    return ThresholdRequest(
        {goal: getattr(args, goal) for goal in SHARES | CAPACITIES},
        [parse_threshold(text, models) for text in args.threshold],
        args.false_positive_cost,
        args.missed_fraud_fee,
        args.missed_fraud_cost,
        args.model,
        args.segment,
        args.review_capacity,
    )
