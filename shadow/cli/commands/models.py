"""Commands that try a model or change its role."""

import math
import shlex
import sys
from argparse import Namespace
from datetime import UTC, datetime

from shadow.cli.arguments import AUTHOR, DAYS, WINDOW, command, one_of, option, output, positive
from shadow.cli.wiring import author, emit, opened
from shadow.errors import InputError


@command(
    one_of(
        option("model", nargs="?", metavar="MODEL", help="a challenger in the settings"),
        option("--rollback", action="store_true", help="bring back the champion before the last promotion"),
        option("--history", action="store_true", help="only list the promotions so far"),
        option(
            "--record", nargs="?", const=0, type=positive, metavar="N", help="only give a record (default: the latest)"
        ),
        required=True,
    ),
    option("--reason", metavar="TEXT", help="why; needed for any but the best challenger with a promote verdict"),
    AUTHOR,
    output("text", "html", "markdown", "json"),
)
def promote(args: Namespace) -> None:
    """Make a challenger the champion, or roll that back.

    It ships the threshold at which the challenger was judged, records who, when, why and on what evidence, and
    announces it through the alert channels. Reports change roles from the next day on. It does not change which model
    production declines by: record that with `shadow deployed`.

    Each change has a record for a validator to file. --record gives it, and so does --output with the change itself.
    """
    from shadow.services.promote import describe, promote, promotion_record, roll_back
    from shadow.store.models.roles import read_promotions, who_decides, with_roles

    with opened(args) as (settings, engine):
        if args.history:
            with engine.begin() as connection:
                lines = (f"{describe(each)} [record {each.number}]" for each in read_promotions(connection))
                print(*lines, who_decides(settings), sep="\n")
            return
        if args.record is not None:
            with engine.begin() as connection:
                emit(promotion_record(connection, args.record, args.format), args)
            return
        by = author(args)
        done = (
            roll_back(engine, settings, by, args.reason)
            if args.rollback
            else promote(engine, settings, args.model, by, args.reason)
        )
        with engine.begin() as connection:
            print(describe(done), who_decides(with_roles(connection, settings)), sep="\n")
            print(f"Its record: shadow promote --record {done.number} --output record.html", file=sys.stderr)
            if args.output:
                emit(promotion_record(connection, done.number, args.format), args)
    if settings.declines and settings.declines.by == "champion":
        print(f"When production declines by it, record that with `shadow deployed {done.model}`.", file=sys.stderr)


@command(
    option("model", metavar="MODEL", help="a model in the settings"),
    option(
        "--threshold", type=float, metavar="X", help="default: the one that it was promoted at, or else the settings'"
    ),
    option("--since", type=datetime.fromisoformat, metavar="TIME", help="such as 2026-03-01T09:30 (default: now)"),
    AUTHOR,
)
def deployed(args: Namespace) -> None:
    """Record which model production declines by, and since when.

    Only for declines.by = "champion". Transactions that are already stored from that time on are marked again.
    """
    from shadow.store.models.roles import BEGINNING, Deployment
    from shadow.store.transactions.rescoring import deploy

    if args.threshold is not None and not math.isfinite(args.threshold):
        raise InputError("--threshold should be a finite number.")
    with opened(args) as (settings, engine), engine.begin() as connection:
        if not settings.declines or settings.declines.by != "champion":
            raise InputError('There is nothing to record: declines follow a model only under by = "champion".')
        if settings.model(args.model).sample < 1:
            raise InputError(
                f"A model that declines has to score everything. Remove sample from [models.{args.model}]."
            )
        since = args.since or datetime.now(UTC)
        since = max(since if since.tzinfo else since.replace(tzinfo=settings.zone), BEGINNING)
        deployment = Deployment(since, args.model, args.threshold, author(args))
        changed = deploy(connection, settings, deployment)
    print(
        f"Production declines by {args.model} since {since:%Y-%m-%d %H:%M %Z}, with {deployment.policy(settings)}. "
        f"Marked {changed:,} transactions again."
    )


@command(
    option("model", metavar="MODEL", help="a model in the settings"),
    option("--threshold", type=float, metavar="X", help="report at this threshold; nothing is changed"),
    *WINDOW,
    output(),
)
def backtest(args: Namespace) -> None:
    """Score stored traffic with a model, or try a threshold or its rules on it, and report.

    It scores only what this version of the model has not scored yet, so it resumes where it stopped and also fills
    in what a model missed while it was down. Days up to the model's trained_through are left out of the verdict.
    """
    from shadow.domain.window import LONGEST_WINDOW, Window
    from shadow.reports.render import render
    from shadow.services.backtest import backtest
    from shadow.services.stored import evaluate_stored

    if args.threshold is not None and not math.isfinite(args.threshold):
        raise InputError("--threshold should be a finite number.")
    with opened(args) as (settings, engine):
        settings.model(args.model)
        result = backtest(engine, settings, args.model, args.first, args.last)
        print(f"{args.model} scored {result.scored:,} stored transactions.", file=sys.stderr)
        for reason, count in result.failures.items():
            print(f"It failed on {count:,}: {reason}.", file=sys.stderr)
        for feature, count in result.lacking.items():
            print(f"It passed over {count:,} that were stored without {feature}.", file=sys.stderr)
        what_if = {} if args.threshold is None else {args.model: args.threshold}
        tried = "" if args.threshold is None else f" --threshold={args.threshold!r}"
        command = f"shadow backtest {shlex.quote(args.model)}{tried}"
        window = Window("period", args.first, args.last, args.as_of)
        with evaluate_stored(engine, settings, window, LONGEST_WINDOW.days, what_if, command) as evaluation:
            report = evaluation.report()
    emit(render(report, args.format), args)


@command(*DAYS)
def restate(args: Namespace) -> None:
    """Apply today's champion and its threshold or rules to stored payments, for an edit that was a correction.

    An edit of the champion's policy counts only for the payments stored after it, as the earlier ones were decided by
    the old one. Use this if the settings were wrong, and production had in truth been working as they now say.
    In a ramp it does the same for what each arm's model did.
    """
    from shadow.store.transactions.rescoring import restate

    with opened(args) as (settings, engine), engine.begin() as connection:
        changed = restate(connection, settings, args.first, args.last)
    print(f"Restated {changed:,} transactions, as decided by {settings.champion} with today's settings.")
