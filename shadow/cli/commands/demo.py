"""The demo, which runs the other commands on simulated payments."""

import sys
from argparse import Namespace
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING

from shadow.cli.arguments import command, option, port
from shadow.errors import InputError

if TYPE_CHECKING:
    from shadow.simulation.world import World

CREEP_DAYS = 14
MAX_DAYS = 1000
MAX_PAYMENTS = 10_000_000
JOBS = ("join-labels", "digest-days", "drift", "alerts", "daily-report", "weekly-report")


@command(
    option("--dir", type=Path, default=Path("shadow-demo"), help="default: %(default)s"),
    option("--kafka", metavar="HOST:PORT", help="go through this broker, on new topics"),
    option("--days", type=int, default=150, help="days up to yesterday (default: %(default)s)"),
    option("--per-day", type=int, default=4000, help="payments a day (default: %(default)s)"),
    option("--seed", type=int, default=0, help="default: %(default)s"),
    option("--ramp", action="store_true", help="let the challenger decide a share of the cards, in a live ramp"),
    option("--serve", action="store_true", help="then serve the dashboard, until Ctrl-C"),
    option("--port", type=port, metavar="N", help="for --serve (default: 8050)"),
    option(
        "--feed",
        action="store_true",
        help="for docker compose: only send the data to the topics transactions and chargebacks on --kafka",
    ),
)
def demo(args: Namespace) -> None:
    """Run simulated payments through the whole product.

    Trains two models, scores months of payments, joins their late chargebacks and prints the verdict.
    Leaves a working shadow.toml in DIR. Uses an embedded database, whatever the environment says.
    """
    world = _world(args)
    if not args.feed:
        _demonstrate(world, args.dir, args.kafka)
        if args.serve:
            _serve(args.dir, args.port)
    elif args.kafka:
        from shadow.simulation.feed import feed

        payments, chargebacks = feed(args.kafka, world)
        print(f"Sent {payments:,} simulated payments and {chargebacks:,} chargebacks that were not there yet.")
    else:
        raise InputError("--feed needs the broker, as --kafka HOST:PORT.")


def _serve(folder: Path, number: int | None) -> None:
    from shadow.cli.script import commands_on

    sys.stdout.flush()
    with commands_on(folder / "shadow.toml") as shadow:
        shadow("serve", *([] if number is None else ["--port", number]))


def _world(args: Namespace) -> "World":
    from shadow.simulation.world import World

    if not 1 <= args.days <= MAX_DAYS:
        raise InputError(f"--days must be from 1 to {MAX_DAYS:,}.")
    if not 50 <= args.per_day <= MAX_PAYMENTS // args.days:
        raise InputError(f"--per-day must be from 50 to {MAX_PAYMENTS // args.days:,} for {args.days} days.")
    if args.seed < 0:
        raise InputError("--seed must not be negative.")
    yesterday = datetime.now(UTC).date() - timedelta(1)
    if args.ramp and args.feed:
        raise InputError("--ramp does not go with --feed, whose settings have no ramp.")
    world = World(last_day=yesterday, days=args.days, per_day=args.per_day, seed=args.seed, creep_days=CREEP_DAYS)
    return replace(world, ramp_days=args.days - args.days // 5) if args.ramp else world


def _demonstrate(world: "World", folder: Path, broker: str | None) -> None:
    from shadow.cli.script import commands_on
    from shadow.config import load_settings
    from shadow.domain.window import Window
    from shadow.reports.render import render
    from shadow.services.disagreements import report_with_traits
    from shadow.simulation.ending import last_screen
    from shadow.simulation.folder import CHARGEBACKS, PAYMENTS, check_folder, write_folder
    from shadow.simulation.producer import scratch_topics, send
    from shadow.simulation.production import play
    from shadow.store.database import open_database

    check_folder(folder)
    kafka = scratch_topics(broker, "shadow-demo") if broker else None
    print(f"Training two models and simulating {world.days} days of payments.", file=sys.stderr)
    scenario = play(world)
    settings_file = write_folder(folder, scenario, kafka)
    with commands_on(settings_file) as shadow:
        if kafka:
            send(kafka, kafka.transactions_topic, scenario.payments)
            send(kafka, str(kafka.labels_topic), scenario.chargebacks)
            shadow("consume", "--drain")
        else:
            shadow("ingest", folder / PAYMENTS)
            complete = ("--complete-from", world.first_day, "--complete-through", world.last_day)
            shadow("labels", folder / CHARGEBACKS, *complete)
        for job in JOBS:
            shadow("run", job)
        settings = load_settings(settings_file)
        with open_database(settings) as engine:
            report = report_with_traits(engine, settings, Window())
    (folder / "report.html").write_text(render(report, "html"), encoding="utf-8")
    print(last_screen(report, scenario, folder / "report.html", settings_file))
