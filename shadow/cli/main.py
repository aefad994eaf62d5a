"""The `shadow` command. Its subcommands are in `commands/`, a module for each subject."""

import argparse
import atexit
import gc
import importlib
import io
import os
import pkgutil
import sys
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from shadow.cli import commands
from shadow.cli.arguments import Command
from shadow.errors import ShadowError
from shadow.masking import mask


@cache
def parser() -> argparse.ArgumentParser:
    root = argparse.ArgumentParser(
        prog="shadow", description="Score payments with a champion and its challengers, and compare them."
    )
    config_help = "the settings file (default: $SHADOW_CONFIG, then ./shadow.toml)"
    root.add_argument("-c", "--config", type=Path, metavar="FILE", help=config_help)
    subcommands = root.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, command in sorted(_commands()):
        description = command.run.__doc__ or ""
        subparser = subcommands.add_parser(name, help=description.split("\n")[0], description=description)
        subparser.add_argument("-c", "--config", type=Path, metavar="FILE", default=argparse.SUPPRESS, help=config_help)
        subparser.set_defaults(run=command.run)
        for argument in command.arguments:
            argument(subparser)
    return root


def _commands() -> Iterator[tuple[str, Command]]:
    for subject in pkgutil.iter_modules(commands.__path__):
        module = importlib.import_module(f"{commands.__name__}.{subject.name}")
        yield from ((name, value) for name, value in vars(module).items() if isinstance(value, Command))


def main(argv: Sequence[str] | None = None) -> int:
    if argv is None:
        # Imports make most of a command's objects. Searching those for cycles, also at exit, is a fifth of a short run.
        gc.set_threshold(20_000)
        atexit.register(gc.freeze)
    args = parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A terminal that cannot show a user's text must not fail a command whose work is already committed.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        code: int = args.run(args) or 0
        sys.stdout.flush()
    except ShadowError as error:
        print(mask(f"shadow: {error}"), file=sys.stderr)
        return error.exit_code
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # The reader left early, as `head` does. Keep the exit from writing to it again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except OSError as error:
        print(f"shadow: {error}", file=sys.stderr)
        return 2 if error.filename else 1
    return code
