"""A database with simulated payments and chargebacks."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from sqlalchemy import Engine

from shadow.cli.main import main
from shadow.config import Settings, load_settings
from shadow.ingest.labels import store_disputes
from shadow.ingest.load_labels import read_label_file
from shadow.store.database import open_database
from shadow.store.labels.join import join_labels

DAY_ZERO = datetime(2026, 1, 1, tzinfo=UTC)
LONGEST_DELAY = 35
SETTINGS = """
declines = { by = "nobody" }
models.prod = { role = "champion", field = "score", threshold = 0.9 }
"""


def payments(days: range, daily: int) -> pl.DataFrame:
    number = pl.int_range(days.start * daily, days.stop * daily)
    return pl.select(
        transaction_id=_id(number),
        timestamp=DAY_ZERO + pl.duration(microseconds=number * (86_400_000_000 // daily)),
        score=number.hash(2) % 1000 / 1000,
    )


def chargebacks(day: int, daily: int, count: int, unmatched: float) -> pl.DataFrame:
    """Those reported on one day, which are the same whatever the length of the history."""
    chance = np.random.default_rng(day % 2**32)
    delays = chance.lognormal(np.log(15), 0.6, count).clip(1, LONGEST_DELAY)
    numbers = ((day - delays) * daily).astype(np.int64) + (chance.random(count) < unmatched) * 2**50
    return pl.select(
        transaction_id=_id(pl.lit(pl.Series(numbers))),
        reported_at=DAY_ZERO + timedelta(day),
        reason_code=pl.Series(chance.choice(["10.4", "4837", "13.1"], count)),
    )


def _id(number: pl.Expr) -> pl.Expr:
    """In no order, as real ids are."""
    return number.hash(1).cast(pl.String).str.pad_start(21, "t")


@dataclass(frozen=True)
class Site:
    settings: Settings
    engine: Engine

    def run(self, command: str, rows: pl.DataFrame) -> tuple[float, str]:
        """Run the command on a CSV of the rows. Give its seconds and its output."""
        rows.write_csv(path := self.settings.folder / "rows.csv")
        started = time.perf_counter()
        with redirect_stdout(StringIO()) as output:
            if main(["-c", str(self.settings.folder / "shadow.toml"), command, str(path)]):
                raise SystemExit(f"shadow {command} failed.")
        return time.perf_counter() - started, output.getvalue()

    def join(self, labels: pl.DataFrame) -> float:
        """Log the labels, and give the seconds of the join alone."""
        labels.write_csv(path := self.settings.folder / "labels.csv")
        found = read_label_file(path, self.settings)
        with self.engine.begin() as connection:
            store_disputes(connection, self.settings, found.source, found.name, found.disputes)
        started = time.perf_counter()
        join_labels(self.engine, self.settings)
        return time.perf_counter() - started

    def settle(self) -> None:
        """Do what autovacuum would have done while the history grew."""
        with self.engine.execution_options(isolation_level="AUTOCOMMIT").connect() as connection:
            connection.exec_driver_sql("VACUUM ANALYZE")


@contextmanager
def open_site() -> Iterator[Site]:
    # The embedded server's watcher may touch its lock file while the folder is being removed.
    with TemporaryDirectory(prefix="shadow-labels-") as folder:
        (config := Path(folder) / "shadow.toml").write_text(SETTINGS, encoding="utf-8")
        settings = load_settings(config)
        with open_database(settings) as engine:
            yield Site(settings, engine)
