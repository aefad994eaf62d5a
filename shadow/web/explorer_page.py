"""The threshold explorer's page, and its form. An empty box takes the value that it shows in grey."""

from dataclasses import dataclass
from typing import Any, get_args

from litestar import get
from litestar.di import NamedDependency

from shadow.analysis.thresholds.explorer import Explorer
from shadow.analysis.thresholds.options import CAPACITIES
from shadow.analysis.thresholds.request import MOST_CAPACITY, ThresholdRequest
from shadow.config import Settings
from shadow.config.review import Costs
from shadow.reports.document import Section
from shadow.web import explorer
from shadow.web.cache import QueryCache
from shadow.web.database import Database
from shadow.web.forms import Form
from shadow.web.guard import AnyRequest
from shadow.web.layout import Page, page
from shadow.web.queries import ExplorersQuery

# A cost's slider reaches to this many times the cost in the settings, and at least this far.
COST_RANGE, LEAST_REACH = 4, 100


@dataclass(frozen=True)
class Control:
    """A box with a slider."""

    name: str
    label: str
    usual: float | None
    low: float
    high: float
    step: float | str = 1


@get("/thresholds", sync_to_thread=True)
def thresholds(database: NamedDependency[Database], cache: NamedDependency[QueryCache], request: AnyRequest) -> Page:
    form, settings = Form(request.query_params), database.settings
    days = form.days(database.latest_day())
    # With wrong days, the controls are still set out by the usual ones.
    explorers, current = cache.latest(ExplorersQuery())
    if any(days) and not form.faults:
        with form.blaming("from"):
            explorers, current = cache.latest(ExplorersQuery(*days))
    chosen = explorers[form.choice("model", list(explorers)) or next(iter(explorers))]
    mode: explorer.Mode = form.choice("by", get_args(explorer.Mode)) or "threshold"
    return page(
        request,
        "thresholds.html",
        "Threshold explorer",
        current=current,
        form=form,
        sections=_answer(form, chosen, settings, mode),
        controls=_controls(chosen, settings),
        mode=mode,
        models={name: name + " (the champion)" * each.model.champion for name, each in explorers.items()},
        traffic=database.traffic(),
    )


def _answer(form: Form, chosen: Explorer, settings: Settings, mode: explorer.Mode) -> list[Section]:
    threshold, capacity = form.number("threshold"), form.number("capacity", 0, MOST_CAPACITY)
    if capacity == 0:
        form.refuse("capacity", "Type a number above 0.")
    goal = form.choice("limit", CAPACITIES) or "peak_capacity"
    costs: dict[str, Any] = {
        control.name: form.number(control.name, 0, explorer.MOST_COST) for control in _costs(settings.costs)
    }
    if settings.costs is None and (mode == "cost" or any(map(form.text, costs))):
        for name in costs:
            if not form.text(name):
                form.refuse(name, "Type this cost, or 0 if there is none.")
    if form.faults:
        return [Section("", ["No figures are shown until the marked box is corrected."], tone="note")]
    request = ThresholdRequest({goal: [capacity] if capacity else []}, **costs)
    return explorer.sections(explorer.explore(chosen, settings, request, goal, threshold), mode)


def _controls(chosen: Explorer, settings: Settings) -> dict[explorer.Mode, list[Control]]:
    side = "from" if chosen.model.policy.higher_is_riskier else "up to"
    capacity = explorer.usual_capacity(chosen, settings)
    return {
        "threshold": [
            Control("threshold", f"Flag scores {side}", chosen.first_threshold, *chosen.threshold_range, "any")
        ],
        "capacity": [Control("capacity", "Most flags a day", capacity, 1, max(chosen.most_flags_a_day, capacity))],
        "cost": _costs(settings.costs),
    }


def _costs(costs: Costs | None) -> list[Control]:
    boxes = [("false_positive_cost", "Cost of stopping a good payment", costs.false_positive if costs else None)]
    if costs and costs.missed_fraud_cost is not None:
        boxes.append(("missed_fraud_cost", "Cost of a missed fraud", costs.missed_fraud_cost))
    else:
        fee = costs.missed_fraud_fee if costs else None
        boxes.append(("missed_fraud_fee", "Fee for a missed fraud, besides its amount", fee))
    return [Control(name, label, usual, 0, max(COST_RANGE * (usual or 0), LEAST_REACH)) for name, label, usual in boxes]
