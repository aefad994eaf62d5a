"""Draws a sample of the stored traffic or of an incident's flags for analysts, and writes their sheet."""

from collections.abc import Sequence
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl
from sqlalchemy import Engine

from shadow.analysis.labels.sampling import candidates, draw
from shadow.analysis.monitoring.creep.counts import count
from shadow.analysis.monitoring.creep.excess import excesses
from shadow.analysis.monitoring.creep.pools import Split, all_flags, splits
from shadow.analysis.monitoring.creep.reviews import REVIEWS, allotted, density
from shadow.analysis.period import Period
from shadow.config import Settings
from shadow.domain.columns import segment
from shadow.domain.figure import counted
from shadow.domain.outcome import APPROVED
from shadow.domain.window import Window
from shadow.errors import InputError
from shadow.reports.sheet import as_csv, as_workbook, revealing_segments, sheet
from shadow.reports.wording import span
from shadow.services.extra_flags import shared_by_extra
from shadow.services.stored import fill_window, fresh_evidence
from shadow.store.db.locks import lock
from shadow.store.labels.reviews import (
    keep_incident_sample,
    keep_sample,
    last_sampled_day,
    read_candidates,
    read_drawn,
)
from shadow.store.models.changes import read_changes
from shadow.store.monitoring.incidents import Incident, read_incident

DAILY_BUDGET = 50
CAUGHT_UP_DAYS = 7
WRITERS = {".xlsx": as_workbook, ".csv": as_csv}


def draw_sample(
    engine: Engine,
    settings: Settings,
    first: date | None,
    last: date | None,
    budget: int | None,
    path: Path | None,
    seed: int | None = None,
) -> str:
    """With no dates, draw from the whole days since the last sample. The sample is kept only if its sheet is."""
    with engine.begin() as connection:
        last = fill_window(connection, settings, Window(None, first, last)).last or date.min
        sampled = last_sampled_day(connection) or last
    if first is None:
        first = min(max(sampled + timedelta(1), last - timedelta(CAUGHT_UP_DAYS - 1)), last)
    with fresh_evidence(engine, settings, last) as evidence:
        period = Period.of(evidence).between(first, last)
        if not period.digests:
            raise InputError(f"There is no traffic from {first} to {last} to draw from.")
        rows, has_curve = candidates(period), evidence.delays.complete
    with engine.begin() as connection:
        lock(connection, "reviews")
        earlier = read_candidates(connection, first, last)
        rows = draw(rows, earlier, budget or DAILY_BUDGET * len(period.digests), has_curve, np.random.default_rng(seed))
        drawn = rows.filter(pl.col("place") > 0)
        if drawn.is_empty():
            return f"Nothing that a model flagged from {first} to {last} is left to review. No sheet was written."
        number = keep_sample(connection, first, last, rows)
        path = path or Path(f"review-{last}-{number}.xlsx")
        instructions = _write_sheet(settings, path, number, drawn, revealing_segments(rows, settings))
    disputed = int(drawn["stratum"].str.starts_with("disputed").sum())
    return (
        f"Drew {drawn.height:,} of {counted(rows.height, 'flagged transaction')} from {first} to {last}; "
        f"the models disagree on {disputed:,} of them.\n{instructions}"
    )


def draw_for_incident(
    engine: Engine, settings: Settings, number: int, budget: int | None, path: Path | None, seed: int | None = None
) -> str:
    """Draw from the incident's latest flags, mostly where the extra ones are."""
    with engine.begin() as connection:
        incident = read_incident(connection, number)
    options, random = _splits(engine, settings, incident), np.random.default_rng(seed)
    [everything], split = options[0], max(options, key=lambda split: density([flags.pool for flags in split]))
    pools = [flags.pool for flags in split]
    with engine.begin() as connection:
        lock(connection, "reviews")
        earlier = read_drawn(connection).drop_nulls("incident")

        def some(rows: pl.DataFrame, among: pl.DataFrame, size: int) -> pl.DataFrame:
            rows = among.join(rows, on=["id", "time"], how="semi").join(earlier, on="id", how="anti").sort("time", "id")
            return rows[random.permutation(len(rows))[:size]]

        parts = []
        for pool, (flags, size) in enumerate(zip(split, allotted(pools, budget or REVIEWS), strict=True)):
            extra = some(flags.rows, everything.rows, size)
            controls = some(flags.usual_rows, everything.on_like_days, flags.pool.controls(len(extra)))
            parts += [rows.with_columns(pool=pool, is_control=rows is controls) for rows in (extra, controls)]
        if (drawn := pl.concat(parts)).is_empty():
            return f"No flag of incident {number} is left to review. No sheet was written."
        drawn = drawn.with_columns(place=pl.Series(random.permutation(len(drawn)) + 1, dtype=pl.Int32))
        days = everything.rows.select(first=pl.col("day").min(), last=pl.col("day").max()).row(0)
        sample = keep_incident_sample(connection, number, incident.model or "", days, pools, drawn)
        hidden = revealing_segments(everything.rows.with_columns(declined=pl.col("outcome") != APPROVED), settings)
        path = path or Path(f"review-incident-{number}-{sample}.xlsx")
        instructions = _write_sheet(settings, path, sample, drawn, hidden)
    usual = int(drawn["is_control"].sum())
    mixed_in = f" {usual:,} from before it are mixed in, as too few of the usual flags have a label."
    return (
        f"Drew {counted(len(drawn) - usual, 'flag')} of incident {number} from {span(*days)}, mostly where its extra "
        f"flags are.{mixed_in * bool(usual)}\n{instructions}"
    )


def _splits(engine: Engine, settings: Settings, incident: Incident) -> list[Split]:
    """List the ways to split the incident's flags. The first leaves them whole."""
    if incident.rule != "excess_flags":
        raise InputError(
            f"Incident {incident.id} is of the rule {incident.rule}, and only one of excess_flags has extra flags to "
            "draw. For a sample of some days' flags, use --from and --to."
        )
    with engine.begin() as connection:
        last = fill_window(connection, settings, Window(None, None, None)).last
    with fresh_evidence(engine, settings, last) as evidence:
        period = Period.of(evidence)
        for model in (each for each in evidence.models if each.name == incident.model and period.digests):
            with engine.begin() as connection:
                restarts = read_changes(connection, settings, evidence)[model.name].restarts
            counts = count(period, settings.transactions.segments)
            for excess in excesses(period, model, counts, restarts):
                if excess.opened == incident.opened_on:
                    flags = all_flags(period, model, excess)
                    by_traits = [each.split for each in shared_by_extra(engine, settings, flags)]
                    return splits(period, model, counts, excess, flags, by_traits)
    raise InputError(
        f"Later traffic or settings have changed incident {incident.id}. Run `shadow alerts` for those that stand now."
    )


def _write_sheet(settings: Settings, path: Path, sample: int, drawn: pl.DataFrame, hidden: Sequence[str]) -> str:
    """Write it without the `hidden` segments, and say what to do with it."""
    shown = drawn.drop(map(segment, hidden), strict=False).with_columns(sample=sample)
    content = WRITERS[path.suffix.lower()](sheet(shown, settings.timezone))
    with path.open("xb") as file:
        file.write(content)
    left_out = f"The sheet leaves out what would give production's action away: {', '.join(hidden)}.\n"
    return (
        f"{left_out * bool(hidden)}"
        f"Fill in the label column of {path} from the top, without skipping rows, and load it with `shadow labels`."
    )
