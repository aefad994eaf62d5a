"""Plans and judges a live ramp on the stored traffic, and tells of its course."""

from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from itertools import pairwise

from sqlalchemy import Connection, Engine

from shadow.analysis.evidence import Evidence
from shadow.analysis.period import Period
from shadow.analysis.ramp.advice import STEPS
from shadow.analysis.ramp.plan import RampPlan, plan_ramp
from shadow.analysis.ramp.result import RampResult, ramp_result
from shadow.analysis.ramp.summary import SMALLEST_CHANGE
from shadow.config import Settings
from shadow.config.ramp import Ramp
from shadow.domain.window import Window
from shadow.errors import InputError
from shadow.options import Option
from shadow.reports.chapters.ramp import headline, step_sentence
from shadow.reports.data import arm_comparison_data
from shadow.services.stored import evaluate_stored, fresh_evidence
from shadow.store.labels.disputes import read_disputes
from shadow.store.models.roles import with_roles
from shadow.store.monitoring.outbox import announce
from shadow.store.monitoring.ramp import replace_arm_status

NOT_SET = (
    "The settings have no [ramp]. Name the field that holds the arm there, or start with `shadow ramp plan MODEL`."
)
# What happened longer ago than this is history, which the channels do not hear of.
NEWS = timedelta(3)


def stored_ramp(
    engine: Engine, settings: Settings, first: date | None = None, last: date | None = None, as_of: date | None = None
) -> RampResult:
    """Judge the latest ramp, with the day that is not over yet."""
    if settings.ramp is None:
        raise InputError(NOT_SET)
    last = min(filter(None, (last, as_of)), default=None)
    if first and last and first > last:
        raise InputError(Option("first"), f" {first} is after the last day, {last}.")
    ramp = settings.ramp.model_copy(update={"since": first}) if first else settings.ramp
    with engine.begin() as connection:
        settings = with_roles(connection, settings, last)
    with fresh_evidence(engine, settings, last, as_of) as evidence, engine.begin() as connection:
        disputes = read_disputes(connection, settings, as_of)
        return ramp_result(Period.of(evidence), ramp, settings.costs, disputes.payments)


def stored_plan(engine: Engine, settings: Settings, name: str, shares: Sequence[float] = ()) -> RampPlan:
    """Without `shares`, the steps are those of the settings' plan by date, or else the usual ones."""
    settings.model(name)
    if name == settings.champion:
        raise InputError(f"{name} is the champion. Plan the ramp of a challenger.")
    ramp = settings.ramp or Ramp(field="arm")
    by_date = sorted({share for share in ramp.shares.get(name, {}).values() if 0 < share < 1})
    if shares and shares[-1] == 1:
        shares = shares[:-1] or [1]
    shares = shares or (by_date if len(by_date) > 1 else STEPS)
    if not all(low < high for low, high in pairwise([0, *shares, 1])):
        raise InputError(Option("steps"), " should rise, and lie between 0 and 100%, such as 5% 25% 50%.")
    with evaluate_stored(engine, settings, Window()) as evaluation:
        known = evaluation.known
        if not known.digests:
            raise InputError("There is no traffic to plan from. Load some with `shadow ingest` first.")
        return plan_ramp(known, known.evidence.model(name), shares, ramp, settings.review, settings.costs)


def follow_ramp(connection: Connection, settings: Settings, evidence: Evidence, today: date) -> None:
    """Keep the figures for the metrics, and announce each step, any final advice and the end. Safe to repeat."""
    ramp = None
    if settings.ramp and evidence.arms:
        disputes = read_disputes(connection, settings).payments
        ramp = ramp_result(Period.of(evidence), settings.ramp, settings.costs, disputes, predicts=False)
    replace_arm_status(connection, ramp if ramp and ramp.comparisons else None)
    if ramp is None or today - evidence.digests[-1].day > NEWS:
        return
    for name, comparison in ramp.comparisons.items():
        data = {"model": name, "champion": ramp.champion, **arm_comparison_data(comparison)}
        for key, event, title, body, more in _news(ramp, name, today):
            announce(connection, settings, f"{event} {name} {key}", title, body, event=event, data=data | more)


def _news(ramp: RampResult, name: str, today: date) -> Iterator[tuple[str, str, str, str, dict[str, object]]]:
    """Give each message's key, event, title, text and further data."""
    comparison, share, began, ended = ramp.comparisons[name], 0.0, date.min, date.min
    for step in ramp.steps:
        before, share = share, step.shares.get(name, 0.0)
        began, ended = step.first if share and not before else began, step.last if share else ended
        if share and abs(share - before) > SMALLEST_CHANGE * min(share, 1 - before) and today - step.first <= NEWS:
            # The hour and the share are estimates, which the next run may move.
            key = f"{step.first} {'all' if share == 1 else 'up' if share > before else 'down'}"
            yield key, "ramp.step", f"{name} decides {share:.0%} of the cards", step_sentence(step), {"step": step}
    advice, state = comparison.advice, comparison.position.state
    body = f"{advice.reason} {advice.next_step}"
    if advice.decision in ("advance", "roll_back") and state != "promoted":
        yield f"{began} {advice.decision}", "ramp.advice", headline(name, comparison, ramp.currency), body, {}
    if state in ("stopped", "promoted") and today - ended <= 2 * NEWS:
        title = f"The ramp of {name} has ended: it is {'the champion' if state == 'promoted' else 'stopped'}"
        yield f"{began} {state}", "ramp.ended", title, body, {}
