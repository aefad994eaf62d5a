"""The result of a ramp as a value, and how it is put together from the evidence."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property, partial

import numpy as np
import polars as pl

from shadow.analysis.period import Period
from shadow.analysis.ramp import guards
from shadow.analysis.ramp.advice import STEPS, Advice, Position, State, advise
from shadow.analysis.ramp.contrast import CHALLENGER, CONTROL, Contrast
from shadow.analysis.ramp.effects import ArmEffects, LetThrough, currency_of
from shadow.analysis.ramp.guards import Guard
from shadow.analysis.ramp.holdout import MODEL
from shadow.analysis.ramp.prediction import Prediction, extra_declines, predict
from shadow.analysis.ramp.traffic import ArmTraffic, Step
from shadow.config.ramp import Ramp
from shadow.config.review import Costs
from shadow.domain.figure import Figure, counted, unknown
from shadow.domain.policy import Action
from shadow.domain.ramp import ARM

DAY = timedelta(1)


@dataclass(frozen=True)
class Arm:
    """The counts are plain. The rates weigh the days as the comparison does, and are per payment offered."""

    transactions: int
    share: float
    """Of the cards, today."""
    actions: Mapping[str, int]
    frauds: int
    """Those that were let through and have a label."""
    disputes: int
    approval_rate: Figure
    fraud_rate: Figure
    dispute_rate: Figure
    """Of any reason, and only those that have come so far."""
    cost: Figure
    """See `ArmEffects.monthly_cost`."""


@dataclass(frozen=True)
class ArmComparison:
    position: Position
    advice: Advice
    guards: Sequence[Guard]
    labels_in: float
    """The share of the fraud behind the figures that has been reported."""
    fraud_rate_difference: Figure
    approval_rate_difference: Figure
    good_lost_difference: Figure
    monthly_saving: Figure
    prediction: Prediction | None


@dataclass(frozen=True)
class ArmDay:
    day: date
    transactions: Mapping[str, int]
    approved: Mapping[str, int]

    def share(self, model: str) -> float:
        return self.transactions.get(model, 0) / max(sum(self.transactions.values()), 1)


@dataclass(frozen=True)
class RampResult:
    champion: str
    """While the ramp ran."""
    models: Sequence[str]
    """All that the settings have, in their order."""
    first: date | None
    last: date | None
    """None while no payment has an arm."""
    arms: Mapping[str, Arm]
    comparisons: Mapping[str, ArmComparison]
    steps: Sequence[Step]
    days: Sequence[ArmDay]
    guards: Sequence[Guard]
    """Those that belong to no challenger's arm."""
    notes: Sequence[str]
    currency: str | None


class RunningRamp:
    """The latest ramp of the known days. A change of champion ends one, and whatever follows is another."""

    def __init__(self, known: Period, traffic: ArmTraffic, settings: Ramp) -> None:
        self._known, self._settings, self._evidence = known, settings, known.evidence
        self._today = known.span[1]
        self.champion, first, last = self._reign(traffic.between(settings.since, self._today))
        self.traffic = traffic.between(max(first, settings.since or first), last)
        self._ended = last < self._today or self.champion != known.evidence.champion.name
        self.challengers = [
            name
            for name in traffic.models
            if name != self.champion and any(name in step.shares for step in self.traffic.steps)
        ]

    def position(self, name: str) -> Position:
        steps, share = self.traffic.steps, self._shares_now.get(name, 0.0)
        state: State = "stopped" if not share else "running" if self.champion in self._shares_now else "full"
        if self._ended:
            stands = self._evidence.champion.name != self.champion
            state = "promoted" if name == self._successor and stands else "stopped"
        planned = self._settings.shares.get(name, {}).values()
        # The champion's arm has to stay as large as this one.
        most = (share + self._shares_now.get(self.champion, 0)) / 2
        later = [each for each in (planned if len(planned) > 1 else STEPS) if each > 1.2 * share]
        next_share = min(*later, most) if later and most > 1.2 * share else None
        days = (steps[-1].last - steps[-1].first).days + (steps[-1].hour == 0) if steps else 0
        return Position(name, state, share, days, next_share)

    def guards_of(self, name: str) -> list[Guard]:
        """A loss of approvals is looked for since the arm last started, and the rest on all days that count."""
        model, settings = self._evidence.model(name), self._settings
        # The day of a release has both versions. It is left out of the figures, but has to be watched.
        watched = self.traffic.between(model.since - DAY, None) if model.since else self.traffic
        has_share = [name in step.shares for step in watched.steps]
        starts = [n for n, has in enumerate(has_share) if has and not (n and has_share[n - 1])]
        latest = watched[watched.step_strata[starts[-1]].start :] if starts else watched
        predicted = partial(extra_declines, self._before(name), self._evidence.model(self.champion), model)
        found = [
            guards.approvals(Contrast(latest, self.champion, [name]), name, settings.max_approval_loss, predicted),
            guards.split(watched, self.champion, name),
            guards.cards(watched, name),
            guards.policy(latest, self.champion, name),
            self._plan(name),
        ]
        return [guard for guard in found if guard]

    def other_guards(self) -> list[Guard]:
        """A challenger that the plan names may have no arm at all."""
        absent = (self._plan(name) for name in self._settings.shares if name not in (self.champion, *self.challengers))
        return [guards.arm_values(self.traffic, self._today), *(each for each in absent if each and not each.passed)]

    def effects(self, names: Sequence[str], costs: Costs | None) -> ArmEffects:
        since = min((self._evidence.model(name).since or date.min for name in names), default=None)
        traffic, tests = self.traffic.between(since, None), max(len(self.challengers), 1)
        return ArmEffects(self._evidence, traffic, self._let_through, (self.champion, names), costs, tests)

    def advice(self, name: str, effects: ArmEffects) -> tuple[Advice, list[Guard]]:
        found = self.guards_of(name)
        return advise(self.position(name), found, effects, self._settings.max_approval_loss), found

    def result(self, costs: Costs | None, disputes: pl.DataFrame, predicts: bool = True) -> RampResult:
        """`disputes` has a row for each disputed payment, with its `day`, `hour`, `card` and arm."""
        traffic, effects = self.traffic, {name: self.effects([name], costs) for name in self.challengers}
        together = effects[self.challengers[0]] if len(effects) == 1 else self.effects(self.challengers, costs)
        disputes = disputes.with_columns(traffic.names.number(pl.col(ARM)).alias(MODEL))
        arms = {self.champion: self._arm(self.champion, together, CONTROL, disputes)}
        arms |= {name: self._arm(name, each, CHALLENGER, disputes) for name, each in effects.items()}
        return RampResult(
            self.champion,
            traffic.models,
            traffic.day(0),
            traffic.day(-1),
            arms,
            {name: self._comparison(name, each, costs, predicts) for name, each in effects.items()},
            self.steps,
            list(self._days(list(arms))),
            self.other_guards(),
            list(self._notes()),
            currency_of(traffic.currencies["currency"], costs),
        )

    @property
    def steps(self) -> list[Step]:
        """From the first with a challenger, but for the odd hour in which a share changed."""
        steps, hours = self.traffic.steps, [self.traffic.hours[strata.start] for strata in self.traffic.step_strata]
        lasting = [step for step, length in zip(steps, [*np.diff(hours), 24], strict=False) if length > 1]
        return lasting[1:] if lasting and list(lasting[0].shares) == [self.champion] else lasting

    def _comparison(self, name: str, effects: ArmEffects, costs: Costs | None, predicts: bool) -> ArmComparison:
        advice, found = self.advice(name, effects)
        figures = [
            effects.fraud_rate_difference,
            effects.approval_rate_difference,
            effects.good_lost_difference,
            effects.monthly_saving,
        ]
        if any(guard.name == "ramp_split" and not guard.passed for guard in found):
            figures = [unknown("The split is not random, so the arms cannot be compared.")] * len(figures)
        models = map(self._evidence.model, (self.champion, name))
        prediction = predict(self._before(name), next(models), next(models), costs) if predicts else None
        fraud, approvals, good, saving = figures
        return ArmComparison(
            self.position(name), advice, found, effects.labels_in, fraud, approvals, good, saving, prediction
        )

    def _arm(self, name: str, effects: ArmEffects, side: int, disputes: pl.DataFrame) -> Arm:
        traffic = effects.contrast.traffic

        def of_arm(rows: pl.DataFrame) -> pl.DataFrame:
            rows = rows.filter(pl.col(MODEL) == traffic.models.index(name))
            return rows.with_columns(stratum=traffic.strata_of(rows)).filter(pl.col("stratum") >= 0)

        disputed = of_arm(disputes)
        return Arm(
            int(traffic.totals("transactions", name).sum()),
            self._shares_now.get(name, 0.0),
            {action.word: int(traffic.totals(action.word, name).sum()) for action in Action},
            of_arm(self._let_through.frauds).height,
            disputed.height,
            effects.approval_rate(side),
            effects.fraud_rate(side),
            effects.so_far(effects.counts_of(disputed), side),
            effects.monthly_cost(side),
        )

    def _days(self, names: Sequence[str]) -> Iterator[ArmDay]:
        _, starts, day = np.unique(self.traffic.days, return_index=True, return_inverse=True)
        offered, lost = (
            {name: np.bincount(day, self.traffic.totals(measure, name)).astype(int).tolist() for name in names}
            for measure in ("transactions", "not_approved")
        )
        for n, start in enumerate(starts):
            there = {name: offered[name][n] for name in names if offered[name][n]}
            yield ArmDay(self.traffic.day(start), there, {name: count - lost[name][n] for name, count in there.items()})

    def _notes(self) -> Iterator[str]:
        traffic, payments = self.traffic, self.traffic.sums["transactions"]
        if blank := int(traffic.unassigned.filter(pl.col(ARM).is_null())["transactions"].sum()):
            yield f"On the ramp's days, {counted(blank, 'payment')} had no arm. They are left out."
            if not traffic.totals("transactions", self.champion).any():
                yield f'If a blank means the champion, set arms = {{ "" = "{self.champion}" }} under [ramp].'
        if unnamed := int(traffic.unassigned.drop_nulls(ARM)["transactions"].sum()):
            yield f"The arm of {counted(unnamed, 'payment')} names no model. They are left out."
        if cardless := int(payments[traffic.cardless].sum()):
            yield (
                f"{counted(cardless, 'payment')} had no card. They are compared among themselves, and with wider "
                "intervals, as it is not known which belong together."
            )
        if unsettled := int(traffic.sums["unsettled"].sum()):
            yield f"Held or of unknown outcome, and so not counted as approved: {counted(unsettled, 'payment')}."
        for name in self.challengers:
            if (since := self._evidence.model(name).since) and since > traffic.day(0):
                yield f"{name} has a new version, so its figures start again on {since}."

    def _plan(self, name: str) -> Guard | None:
        is_live = self.traffic.steps and self._shares_now and not self._ended
        return guards.plan(self.traffic, self._settings, name) if is_live else None

    def _before(self, name: str) -> Period:
        """The days before the arm began."""
        start = next((step.first for step in self.traffic.steps if name in step.shares), self._today)
        return self._known.between(None, start - DAY)

    @cached_property
    def _let_through(self) -> LetThrough:
        return LetThrough.of(self._known.nowcast)

    @cached_property
    def _shares_now(self) -> Mapping[str, float]:
        """Empty once the payments have stopped naming an arm."""
        steps = self.traffic.steps
        return steps[-1].shares if steps and steps[-1].last >= self._today - DAY and not self._ended else {}

    @cached_property
    def _successor(self) -> str:
        last = self.traffic.day(-1)
        later = (name for day, name in self._evidence.champions.items() if day > last and name != self.champion)
        return next(later, self._evidence.champion.name)

    def _reign(self, traffic: ArmTraffic) -> tuple[str, date, date]:
        """Give the latest champion that had a challenger's arm beside it, with its first day and its last.

        The day on which the champion changed has payments of both, so it belongs to neither.
        """
        present, on_record = self._evidence.champion.name, self._evidence.champions
        reigns: list[tuple[str, date, date]] = []
        for day in self._known.days:
            name = on_record.get(day, present)
            if reigns and reigns[-1][0] != name:
                reigns[-1] = reigns[-1][0], reigns[-1][1], day - DAY
                reigns.append((name, day + DAY, date.max))
            reigns = reigns or [(name, date.min, date.max)]
        for name, first, last in reversed(reigns):
            steps = traffic.between(first, last).steps if len(reigns) > 1 else traffic.steps
            if name in traffic.models and any(step.shares.keys() - {name} for step in steps):
                return name, first, last
        return present, reigns[-1][1] if reigns else date.min, date.max


def ramp_result(
    known: Period, settings: Ramp, costs: Costs | None, disputes: pl.DataFrame, predicts: bool = True
) -> RampResult:
    """`disputes` has a row for each disputed or warned payment, as `Disputes.payments` does."""
    evidence = known.evidence
    ramp = RunningRamp(known, evidence.arms, settings) if evidence.arms and known.digests else None
    if ramp and ramp.traffic.steps:
        return ramp.result(costs, disputes.drop_nulls(["day", "disputed_on"]), predicts)
    models, found = [model.name for model in evidence.models], ramp.other_guards() if ramp else []
    return RampResult(evidence.champion.name, models, None, None, {}, {}, [], [], found, [], None)
