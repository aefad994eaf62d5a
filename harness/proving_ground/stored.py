"""What shadow would have stored of a world, as the evidence that its analysis reads."""

from dataclasses import replace
from datetime import date, timedelta
from functools import partial

import numpy as np
import polars as pl

from harness.proving_ground.scores import good_scores
from harness.proving_ground.world import MATURITY, World
from shadow.analysis.digest import ALL, Digest
from shadow.analysis.evidence import Evidence
from shadow.config.fields import Declines
from shadow.domain.columns import day_number, score, segment, version
from shadow.domain.label import Maturity
from shadow.domain.model import Model
from shadow.domain.outcome import OutcomeWords
from shadow.domain.policy import Policy, Rule

START = date(2026, 6, 1)
SHOP, SHOPS = segment("shop"), pl.Series(["north", "south", "kiosk"])
DECISIONS = pl.Series(["approved", "declined", "do_not_honour", "in_review", "?"])
WORDS = OutcomeWords.of(Declines(by="field", field="status", held=("in_review",), elsewhere=("do_not_honour",)))


def on(day: int) -> date:
    return START + timedelta(int(day))


def dates(days: np.ndarray) -> pl.Series:
    return pl.Series(days + day_number(START)).cast(pl.Int32).cast(pl.Date)


class Stored:
    def __init__(self, world: World) -> None:
        self.world, rows = world, world.rows
        self.models = [self._model(number) for number in range(len(world.cuts))]
        is_row = world.is_stored & (rows.count == 1)
        self._frame = self._facts()
        self._top_rows = self._frame.filter(is_row)
        self.digests = self._digests(rows.day[is_row])

    def evidence(self, today: int, last_day: int | None = None) -> Evidence:
        """Give what is known at the end of a day. Reviews are in by the next."""
        world, rows = self.world, self.world.rows
        answered = (world.asked & ~world.unsure | world.picked_by_analysts) & (rows.day < today)
        by_review = np.where(answered & world.called_fraud, rows.day + 1, np.inf)
        charged_back, is_known = world.charged_back <= today, world.is_stored & world.id_matches
        by_chargeback = np.where(charged_back & is_known, world.charged_back, np.inf)
        first = np.minimum(by_review, by_chargeback)
        chosen = np.flatnonzero(world.is_stored & (answered | np.isfinite(first)))
        fraud = np.isfinite(first[chosen])
        labelled = self._frame[chosen].with_columns(
            fraud=fraud,
            channel=pl.Series(["review", "chargeback"]).gather((by_chargeback < by_review)[chosen].astype(np.int64)),
            reported_on=dates(np.where(fraud, first[chosen], rows.day[chosen] + 1)),
        )
        earlier = charged_back & (rows.day < world.first_day) & world.has_older_disputes
        unmatched = charged_back & ~is_known & ~earlier & (world.charged_back >= world.first_day)
        last = on(today if last_day is None else last_day)
        return Evidence(
            self.models,
            [digest for digest in self.digests if digest.day <= last],
            labelled,
            Maturity(MATURITY, on(today)),
            outcome_words=WORDS,
            production_changes=[on(day) for day in world.production_changes if day <= today],
            reviews=self._reviews(today, charged_back & is_known),
            earlier_frauds=pl.DataFrame(
                {"day": dates(rows.day[earlier]), "reported_on": dates(world.charged_back[earlier])}
            ),
            unmatched_reports=dates(world.charged_back[unmatched]),
            actions=world.actions,
        )

    def _reviews(self, today: int, charged_back: np.ndarray) -> pl.DataFrame:
        world = self.world
        chosen = np.flatnonzero((world.reviewed > 0) & (world.rows.day < today))
        if not len(chosen):
            return pl.DataFrame()
        answered, asked = (world.asked & ~world.unsure)[chosen], world.asked[chosen]
        chances, stratum = np.unique(world.reviewed[chosen], return_inverse=True)
        filled = np.bincount(stratum, answered) / np.maximum(np.bincount(stratum, asked), 1)
        return self._frame["id", "day"][chosen].with_columns(
            reviewed=(chances * filled)[stratum],
            drawn=answered,
            labelled_before=False,
            recognised=answered & world.called_fraud[chosen],
            charged_back=asked & charged_back[chosen],
        )

    def _model(self, number: int) -> Model:
        name, settings = f"challenger {number}" if number else "champion", dict(self.world.settings[number])
        policy = Policy(float(settings.pop("threshold")))
        if rules := self.world.rules.get(number):
            policy = Policy(
                None, rules=tuple(Rule(f"rule {n}", action) for n, (_, action) in enumerate(rules)), model=name
            )
        days = {key: on(day) for key, day in settings.items() if key in ("last_day_before_seen", "trained_through")}
        return replace(Model(name, number == 0, policy), **(settings | days))

    def _facts(self) -> pl.DataFrame:
        world, rows = self.world, self.world.rows
        columns = {
            "id": np.arange(world.size),
            "day": dates(rows.day),
            "time": pl.Series((rows.day * 86_400 + rows.second) * 10**6).cast(pl.Datetime("us", "UTC")),
            "amount": rows.amount,
            "card": rows.card if world.has_cards else pl.Series(dtype=pl.Int64).clear(world.size),
            "decision": DECISIONS.gather(world.decision),
            "decided_by": world.version,
            "production": world.action.astype(np.int8),
            "propensity": world.propensity,
            SHOP: SHOPS.gather(rows.shop),
        }
        for number, model in enumerate(self.models):
            columns[score(model.name)] = np.where((rows.day >= 0) | model.champion, rows.scores[:, number], np.nan)
            columns[version(model.name)] = np.full(world.size, -number, np.int32) if number else world.version
            if rules := world.rules.get(number):
                fired = np.select([matches for matches, _ in rules], range(1, len(rules) + 1))
                columns[model.policy.fired] = fired.astype(np.int16)
        return pl.DataFrame(columns, nan_to_null=True).with_columns(final=False)

    def _digests(self, top_days: np.ndarray) -> list[Digest]:
        world, rows, names = self.world, self.world.rows, [model.name for model in self.models]
        scored = [pl.col(score(name)).is_not_null() for name in names]
        stored = self._frame.with_columns(transactions=rows.count, amount=rows.amount * rows.count).filter(
            world.is_stored
        )
        keys = ["day", "decision", "final", "propensity", *map(score, names)]
        by_shop = stored.with_columns(scored).group_by(*keys, value=SHOP).agg(pl.col("transactions", "amount").sum())
        whole = by_shop.group_by(*keys, value=pl.lit(ALL)).agg(pl.col("transactions", "amount").sum())
        totals = pl.concat(
            [by_shop.with_columns(segment=pl.lit("shop")), whole.with_columns(segment=pl.lit(ALL))]
        ).sort("day")
        days = np.unique(rows.day[world.is_stored])
        total_days, totals = totals["day"].to_physical().to_numpy() - day_number(START), totals.drop("day")
        traffic = np.bincount(days.searchsorted(rows.day[world.is_stored]), rows.count[world.is_stored]).astype(int)
        top_ends, total_ends = (each.searchsorted([*days, days[-1] + 1]).tolist() for each in (top_days, total_days))
        typical = np.linspace(-1.6, 1.6, 10)
        return [
            Digest(
                on(day),
                int(traffic[n]),
                totals.slice(total_ends[n], total_ends[n + 1] - total_ends[n]),
                self._top_rows.slice(top_ends[n], top_ends[n + 1] - top_ends[n]),
                {name: world.floor + shift for name, shift in there},
                list(map(score, names)),
                partial(self._bulk_scores, day, traffic[n] - top_ends[n + 1] + top_ends[n]),
                {name: (typical + shift).tolist() for name, shift in there},
            )
            for n, day in enumerate(days)
            for there in [
                list(zip(names, world.shifts[day + world.plan.history], strict=True))[: None if day >= 0 else 1]
            ]
        ]

    def _bulk_scores(self, day: int, count: int, columns: list[str]) -> pl.DataFrame:
        world, start = self.world, day % 10 * 150_000
        low = good_scores(len(self.models), world.floor)[1][start : start + count]
        return pl.DataFrame(low + world.shifts[day + world.plan.history], [score(m.name) for m in self.models])[columns]
