"""The threshold explorer: what a threshold, a capacity or a cost would flag, catch and lose."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from math import ceil, isfinite
from typing import Literal

from shadow.analysis.digest import MISSING
from shadow.analysis.thresholds.explorer import Explorer
from shadow.analysis.thresholds.options import Capacity, Option, Target
from shadow.analysis.thresholds.points import OPERATING_RANGE, curve
from shadow.analysis.thresholds.request import ThresholdRequest
from shadow.analysis.thresholds.what_if import WhatIf
from shadow.config import Settings
from shadow.config.review import Costs
from shadow.domain.figure import counted
from shadow.errors import InputError
from shadow.reports.chapters.curves import Curve, charts, option_table
from shadow.reports.charts import Axis, Chart, Series
from shadow.reports.document import KEY, Cell, Section, Tile, cell
from shadow.reports.thresholds.text import describe_costs
from shadow.reports.wording import span

Mode = Literal["threshold", "capacity", "cost"]
MOST_COST = 1e12
# The title, the figure and its number format.
TILES = (
    ("Fraud caught", "recall", "recall"),
    ("Good customers flagged per 10,000", "fpr", "per_10k"),
    ("Fraud flagged", "caught_amount", "count"),
    ("Fraud not flagged", "missed_amount", "count"),
    ("Total cost", "cost", "count"),
)
# The colours of production, of a challenger as it is set, and of what is tried.
PRODUCTION, LIVE, TRIED = 0, -1, 1


@dataclass(frozen=True)
class Exploration:
    explorer: Explorer
    costs: Costs | None
    options: Mapping[str, Option]
    """The live threshold, and one for each `Mode`."""

    @property
    def days(self) -> tuple[date | None, date | None]:
        return self.explorer.period.span if self.explorer.period.digests else (None, None)


def explore(
    explorer: Explorer, settings: Settings, request: ThresholdRequest, goal: Capacity, threshold: float | None
) -> Exploration:
    """What is not given comes from the settings, and the capacity otherwise from the live threshold."""
    if threshold is not None and not isfinite(threshold):
        raise InputError("The threshold is a finite number.")
    if max(request.false_positive_cost or 0, request.missed_fraud_fee or 0) > MOST_COST:
        raise InputError(f"A cost is from 0 to {MOST_COST:,.0f}.")
    costs = request.costs(settings.costs)
    targets = {
        "live": Target.live(explorer.model),
        "threshold": Target("given", explorer.first_threshold if threshold is None else threshold),
        "capacity": next(iter(request.targets()), Target(goal, usual_capacity(explorer, settings))),
        "cost": Target("least_cost"),
    }
    options = explorer.options(tuple(targets.values()), costs)
    return Exploration(explorer, costs, dict(zip(targets, options, strict=True)))


def usual_capacity(explorer: Explorer, settings: Settings) -> int:
    return settings.review.daily_capacity or ceil(explorer.live_flags_a_day) or 1


def sections(exploration: Exploration, mode: Mode) -> list[Section]:
    explorer, live, option = exploration.explorer, exploration.options["live"].outcome, exploration.options[mode]
    name = explorer.model.name
    if live is None:
        return [Section("No data.", [f"{name} scored nothing on these days."], tone="note")]
    rows = [(name, each) for each in exploration.options.values()]
    compared, notes = [(PRODUCTION, f"{name} today", live)], []
    if not explorer.model.champion:
        champion, compared = explorer.champion, [(LIVE, f"{name} as it is set", live)]
        if production := explorer.production(exploration.costs):
            compared.insert(0, (PRODUCTION, f"{champion.name} today", production))
            as_set = Option(Target.live(champion), "met", replace(production, threshold=champion.threshold))
            rows.insert(0, (champion.name, as_set))
        else:
            notes.append(f"{champion.name} is not shown beside {name}, as the two did not score the same payments.")
    table = option_table("Side by side", rows)
    if (tried := option.outcome) is None:
        verdict = "cannot be met" if option.status == "unmet" else "is not known"
        return [Section(f'"{option.target.name}" {verdict}.', [option.reason or ""], tone="note"), table]

    compared.append((TRIED, f"{name} as tried", tried))
    reasons = dict.fromkeys(reason for _, figure, _ in TILES if (reason := tried.figures[figure].reason))
    footnotes = [*notes, *reasons, f"Money is the sum over all of these days. {KEY}"]
    threshold = f"at threshold = {tried.threshold!r}" if tried.threshold is not None else "flagging nothing"
    title, lead = f"{name} {threshold}, {span(*exploration.days)}", list(_lead(exploration, option.target, tried))
    summary = Section(title, lead, tiles=list(_tiles(compared, explorer.currency)), footnotes=footnotes)
    if drawn := _charts(exploration, live, tried):
        key = f"The orange dot is the threshold tried, and any other is {name} as it is set."
        key += " The curves are of one threshold in place of the rules." * (live.threshold is None)
        return [summary, Section(charts=drawn, footnotes=[key]), table]
    return [summary, table]


def _lead(exploration: Exploration, target: Target, tried: WhatIf) -> Iterator[str]:
    if not tried.flagged:
        yield "No score reaches this threshold." if target.goal == "given" else "It is cheapest to flag nothing."
    elif exploration.explorer.model.threshold is None:
        yield (
            "The threshold is tried in place of all of the rules, and declines all that it flags. "
            "So it can cost more than they do, even with as many flags."
        )
    if target.goal == "capacity" and (over := sum(flags > target.value for flags in tried.daily_flags)):
        days = counted(len(exploration.explorer.period.digests), "day")
        yield f"The limit holds only on average: it was passed on {over:,} of {days}."
    if exploration.costs:
        yield describe_costs(exploration.costs)


def _tiles(compared: Sequence[tuple[int, str, WhatIf]], currency: str | None) -> Iterator[Tile]:
    flags = [
        (colour, who, Cell(f"{each.flagged_per_day:,.1f}", f"{each.peak_per_day:,.0f} on the busiest day"))
        for colour, who, each in compared
    ]
    yield Tile("Flags a day, on average", flags)
    for title, name, style in TILES:
        unit = f", {currency}" if style == "count" and currency not in (None, MISSING) else ""
        yield Tile(title + unit, [(colour, who, cell(style, each.figures[name])) for colour, who, each in compared])


def _charts(exploration: Exploration, live: WhatIf, tried: WhatIf) -> list[Chart]:
    policy = exploration.explorer.model.policy
    marked = [what_if.threshold for what_if in (live, tried) if what_if.threshold is not None]
    points = curve(exploration.explorer.sweep, policy, sorted(marked, key=policy.risk), exploration.costs)
    colour = PRODUCTION if exploration.explorer.model.champion else LIVE
    drawn = charts({"live": Curve(colour, points, live.threshold), "tried": Curve(TRIED, points, tried.threshold)})[:2]
    per_day = max(
        (what_if.flagged_per_day / what_if.flagged for what_if in (live, tried) if what_if.flagged), default=0
    )
    points = [point for point in points if point.flagged <= OPERATING_RANGE * max(live.flagged, tried.flagged)]
    costs = [(point.flagged * per_day, point.cost) for point in points if point.cost is not None]
    if len(costs) > 1:
        dots = [[(what_if.flagged_per_day, what_if.figures["cost"].value)] for what_if in (live, tried)]
        x, y = Axis("number", 0, costs[-1][0], "Flags a day"), Axis("number", 0, max(cost for _, cost in costs))
        series = [Series("", colour, costs, dots[0]), Series("tried", TRIED, (), dots[1])]
        drawn.append(Chart("Cost, against flags", x, y, series, height=260))
    # Both thresholds lie on one curve, which is drawn once and needs no legend.
    return [
        replace(chart, series=[replace(chart.series[0], name=""), replace(chart.series[1], line=())]) for chart in drawn
    ]
