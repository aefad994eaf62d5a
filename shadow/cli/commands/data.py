"""Commands that load and delete data, and draw the samples that come back as labels."""

import getpass
import json
import sys
from argparse import Namespace
from pathlib import Path

from shadow import limits
from shadow.cli.arguments import DAYS, command, day, one_of, option, output, positive
from shadow.cli.wiring import emit, opened
from shadow.errors import InputError


@command(option("files", nargs="+", type=Path, metavar="FILE"))
def ingest(args: Namespace) -> None:
    """Score and store transactions from CSV, JSON Lines, Parquet or xlsx files, or folders of them.

    Bad rows are set aside and counted on standard error; the rest load. Loading a file again only fills in
    what its payments lack.
    """
    from shadow.ingest.file_source import ingest_files
    from shadow.ingest.pipeline import Pipeline
    from shadow.scoring.panel import open_panel
    from shadow.store.transactions.reconcile import reconcile

    with opened(args) as (settings, engine), open_panel(settings) as panel:
        for path, outcome in ingest_files(Pipeline(settings, engine, panel), args.files):
            print(f"{path}: {outcome}")
        for sentence in reconcile(engine, settings).sentences():
            print(sentence)


_RANGE = (
    option("--from", dest="first", type=day, required=True, metavar="DATE", help="the first day"),
    option("--to", dest="last", type=day, required=True, metavar="DATE", help="the last day"),
)


def _check_range(args: Namespace) -> None:
    if args.first > args.last:
        raise InputError("--from is after --to.")


@command(*_RANGE)
def reread(args: Namespace) -> None:
    """Read some days' payments from Kafka again, to fill in what they lack or after `shadow delete`.

    The consumers may keep running, and their positions stay as they are.
    """
    from shadow.ingest.kafka.reread import reread_days
    from shadow.ingest.pipeline import Pipeline
    from shadow.scoring.panel import open_panel
    from shadow.store.transactions.reconcile import reconcile

    _check_range(args)
    with opened(args) as (settings, engine), open_panel(settings) as panel:
        outcome = reread_days(Pipeline(settings, engine, panel), args.first, args.last)
        print(outcome, *reconcile(engine, settings).sentences(), sep="\n")


@command(*_RANGE, option("--yes", action="store_true", help="do not ask"))
def delete(args: Namespace) -> None:
    """Delete some days' payments, so that they can be loaded again.

    Their chargebacks and reviews stay, and wait for them. Make sure first that Kafka or your files still hold the days.
    """
    from shadow.domain.figure import counted
    from shadow.store.transactions.deletion import count_deletable, delete_days

    _check_range(args)
    with opened(args) as (settings, engine):
        with engine.begin() as connection:
            count = count_deletable(connection, settings.timezone, args.first, args.last)
        days = f"from {args.first} to {args.last} ({settings.timezone})"
        if not args.yes:
            print(
                f"Delete {counted(count, 'transaction')} {days} for good? Type yes: ",
                end="",
                file=sys.stderr,
                flush=True,
            )
            if sys.stdin.readline().strip().lower() != "yes":
                raise InputError("Nothing was deleted. Answer yes, or pass --yes.")
        deleted = delete_days(engine, settings, args.first, args.last)
    print(f"Deleted {counted(deleted, 'transaction')} {days}. Load them with `shadow reread` or `shadow ingest`.")


@command(
    option("files", nargs="*", type=Path, metavar="FILE"),
    option("--source", metavar="NAME", help="a source in labels.covers, for a part of the traffic"),
    option("--complete-from", type=day, metavar="DATE"),
    option("--complete-through", type=day, metavar="DATE"),
)
def labels(args: Namespace) -> None:
    """Load chargebacks, fraud warnings and review sheets from files, which are known by their columns.

    The dates say that nothing reported between them, both included, is missing. Without them, a file is taken as
    complete from its first report to the day before its last.
    """
    from shadow.ingest.load_labels import load_label_files

    if not (args.files or args.complete_from or args.complete_through):
        raise InputError("Give a file of labels, or the dates for which those already loaded are complete.")
    if args.complete_from and args.complete_through and args.complete_from > args.complete_through:
        raise InputError("--complete-from is after --complete-through.")
    with opened(args) as (settings, engine):
        files = dict.fromkeys(args.files, args.source)
        for line in load_label_files(engine, settings, files, args.complete_from, args.complete_through, args.source):
            print(line)


@command(
    one_of(
        option("--replay", action="store_true", help="send them through the pipeline again"),
        option("--discard", action="store_true", help="delete them all"),
    ),
    option("--limit", type=positive, default=10, metavar="N", help="how many to list (default: 10)"),
    output("text", "json"),
)
def rejects(args: Namespace) -> None:
    """List, replay or discard the messages and rows that were set aside.

    After the settings are mended, --replay fetches them from their topics and files, loads those that can now be read
    and leaves the others.
    """
    from shadow.reports.operations import render_rejects
    from shadow.store.transactions.rejects import all_rejects, count_causes, delete_rejects, latest_rejects

    with opened(args) as (settings, engine):
        if args.replay:
            from shadow.ingest.pipeline import Pipeline
            from shadow.ingest.replay import GONE, replay
            from shadow.scoring.panel import open_panel

            with open_panel(settings) as panel:
                outcomes = replay(Pipeline(settings, engine, panel), all_rejects(engine))
            text = ", ".join(f"{count:,} {outcome}" for outcome, count in outcomes.items()) or "Nothing is set aside"
            if outcomes[GONE]:
                text += ": the message has expired, or the file has moved or changed. Load it anew, then use --discard"
            emit((json.dumps(outcomes) if args.format == "json" else text + ".") + "\n", args)
            return
        with engine.begin() as connection:
            if args.discard:
                print(f"Discarded {delete_rejects(connection):,}.")
                return
            causes, latest = count_causes(connection, args.limit), latest_rejects(connection, args.limit)
    emit(render_rejects(causes, latest, args.format), args)


@command(
    option(
        "--lost-key",
        action="store_true",
        help="instead, forget a card key that is lost for good: cards stored so far can never be matched or erased",
    )
)
def erase(args: Namespace) -> None:
    """Erase one card's data.

    Reads the card, spelled as in the messages, from standard input, which keeps it out of the shell's history.
    Its transactions lose their card and features and stay in the figures. Its rejects are deleted.
    """
    import polars as pl

    from shadow.readers.cards import hash_cards
    from shadow.store.transactions.erasure import erase_card
    from shadow.store.transactions.keys import card_key, forget_card_key

    with opened(args) as (settings, engine):
        if args.lost_key:
            with engine.begin() as connection:
                forget_card_key(connection, settings)
            print("The next key that is used becomes this database's.")
            return
        card = (getpass.getpass("Card: ") if sys.stdin.isatty() else sys.stdin.readline()).strip()
        if not card:
            raise InputError("No card was given on standard input.")
        with engine.begin() as connection:
            hashed = hash_cards(pl.Series([card]), card_key(connection, settings))[0]
        print(f"Erased the card from {erase_card(engine, settings, hashed):,} transactions.")


@command(
    option(
        "--budget", type=positive, metavar="N", help="rows in all (default: 50 for each day, or 30 for an incident)"
    ),
    *DAYS,
    option("--incident", type=positive, metavar="N", help="draw from this incident's extra flags, to settle its cause"),
    option("--output", type=Path, metavar="FILE", help="a new .xlsx or .csv (default: review-DATE-N.xlsx)"),
    option("--seed", type=positive, metavar="N", help="for a draw that can be repeated"),
)
def review(args: Namespace) -> None:
    """Draw a random sample for analysts, mostly where the models disagree.

    It writes a spreadsheet. Filled in, wholly or in part, that goes back through `shadow labels`, and each answer
    counts for the transactions that it stands for. With no dates it covers the days since the last sample, up to a
    week. With --incident it draws from a rise in flags instead, and the answers say only whether that is fraud.
    """
    from shadow.services.review import WRITERS, draw_for_incident, draw_sample

    if args.incident and (args.first or args.last):
        raise InputError("--incident has days of its own. Leave out --from and --to.")
    if (args.budget or 0) > limits.REVIEW_BUDGET:
        raise InputError(f"--budget can be {limits.REVIEW_BUDGET:,} at most.")
    if args.output and args.output.suffix.lower() not in WRITERS:
        raise InputError(f"--output has to end in {' or '.join(WRITERS)}.")
    if args.output and args.output.exists():
        raise InputError(f"{args.output} exists, and may hold an analyst's work. Name another file.")
    with opened(args) as (settings, engine):
        if args.incident:
            print(draw_for_incident(engine, settings, args.incident, args.budget, args.output, args.seed))
        else:
            print(draw_sample(engine, settings, args.first, args.last, args.budget, args.output, args.seed))
