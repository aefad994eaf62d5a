"""From decoded transactions to scored and stored ones. Kafka and files share all of it."""

from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass, replace
from operator import add

import polars as pl
from sqlalchemy import Connection, Engine

from shadow.config import Settings
from shadow.domain.events import EventRule, conflict_sentence
from shadow.domain.figure import counted
from shadow.errors import UnavailableError
from shadow.ingest import set_aside
from shadow.ingest.card_ids import CardIdGuard
from shadow.ingest.fields import plan_fields
from shadow.ingest.layouts import Layouts
from shadow.ingest.scored_chunk import Scored, score_chunk
from shadow.ingest.stored_rows import stored_rows
from shadow.readers.chunk import Chunk
from shadow.scoring.panel import Panel, Stopwatch
from shadow.store.db.locks import share
from shadow.store.models.roles import read_deployments
from shadow.store.monitoring.arrivals import record_arrival
from shadow.store.transactions.keys import card_key
from shadow.store.transactions.partitions import ensure_partitions
from shadow.store.transactions.rejects import store_rejects
from shadow.store.transactions.rows import day_start
from shadow.store.transactions.watermark import read_watermark
from shadow.store.transactions.writes import ScoredBatch, store_batch


@dataclass(frozen=True)
class Outcome:
    new: int = 0
    repeated: int = 0
    set_aside: int = 0
    passed_over: int = 0
    updates: int = 0
    """Those of the repeated that were later events."""
    filled: int = 0
    conflicts: int = 0

    def __add__(self, other: "Outcome") -> "Outcome":
        return Outcome(*map(add, astuple(self), astuple(other)))

    def __str__(self) -> str:
        counts = f"{self.new:,} stored, {self.repeated:,} already there, {self.set_aside:,} set aside"
        others = f", {self.passed_over:,} passed over by transactions.where" * bool(self.passed_over)
        updates = f" {counted(self.updates, 'later event')} reached a stored payment." * bool(self.updates)
        filled = f" Gaps were filled in {counted(self.filled, 'payment')}." * bool(self.filled)
        return f"{counts}{others}.{updates}{filled}" + f" {conflict_sentence(self.conflicts)}" * (self.conflicts > 0)


class Pipeline:
    """Making one records its models' versions as the ones in use."""

    def __init__(self, settings: Settings, engine: Engine, panel: Panel) -> None:
        self.settings, self.engine, self._panel = settings, engine, panel
        self.fields = plan_fields(settings, panel.models)
        self.id_guard = CardIdGuard("transactions")
        self._stopwatch = Stopwatch(panel)
        self._rule, self._expect_repeats = EventRule.of(settings), False
        with engine.begin() as connection:
            self._key = card_key(connection, settings) if settings.transactions.card else b""
            self._closed_before = read_watermark(connection, settings.timezone).closed_before
        self._layouts = Layouts(settings, engine, panel.models)

    def score(self, chunks: Sequence[Chunk], locate: set_aside.Locate) -> Scored:
        scored = score_chunk(
            self.settings, self._panel, self.fields, chunks, locate, self._closed_before, self._key, self._screen_ids
        )
        values = {name: each.values for name, each in scored.scores.items()}
        return replace(scored, milliseconds=self._stopwatch.sample(scored.inputs, values))

    def _screen_ids(self, ids: pl.Series) -> dict[int, str]:
        def history(id: str) -> dict[str, bool]:
            with self.engine.begin() as connection:
                return self.id_guard.stored_history(connection, id)

        return self.id_guard.causes(ids, history)

    def store(
        self, scored: Scored, also: Callable[[Connection], object] | None = None, *, read_once: bool = True
    ) -> Outcome:
        """Commit the transactions, the rejects and whatever `also` writes, all or nothing. Safe to repeat.

        Events that are passed over leave nothing to know them by, so they are counted only if they are `read_once`.
        """
        settings = self.settings
        times = scored.mapped[settings.transactions.time]
        ensure_partitions(self.engine, times.dt.date().unique().to_list())
        with self.engine.begin() as connection:
            layouts, layout = self._layouts.assign(connection, scored)
            # Retention and `shadow deployed` wait for this, so what is read of them here holds until the commit.
            share(connection, "traffic")
            closed = self._closed_before = read_watermark(connection, settings.timezone).closed_before
            if closed and (times < day_start(closed, settings.timezone)).any():
                raise UnavailableError(f"Retention closed the days before {closed} while this was loading.")
            deployments = read_deployments(connection, settings)
            rows = stored_rows(self._layouts.roles, scored, self.fields.kept, self._key, deployments)
            batch = ScoredBatch(
                rows.with_columns(layout=layout),
                layouts,
                {name: each.failures for name, each in scored.scores.items()},
                {name: each.seconds for name, each in scored.scores.items() if not settings.models[name].field},
                [name for name, model in settings.models.items() if model.latency_field],
                [name for name, model in settings.models.items() if model.version_field],
            )
            store_rejects(connection, scored.rejects)
            written = store_batch(connection, batch, self._rule, expect_repeats=self._expect_repeats)
            arrival = scored.arrival.of_new(written.new)
            record_arrival(connection, arrival if read_once else replace(arrival, passed_over=0))
            if also:
                also(connection)
        repeated = rows.height - written.new
        self._expect_repeats = bool(repeated or written.conflicts)
        unstored = len(scored.rejects), scored.arrival.passed_over
        return Outcome(written.new, repeated, *unstored, written.updates, written.filled, written.conflicts)
