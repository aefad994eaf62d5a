"""What the labels of some days can tell about a model, whatever its threshold."""

from dataclasses import dataclass

import polars as pl

from shadow.analysis.labels.reach import NOT_REACHED
from shadow.analysis.metrics.definitions import METRICS, NO_COSTS, NOTHING_SCORED, why_no_money
from shadow.analysis.metrics.intervals import TOLERATED, at_most_fraud, why_open
from shadow.analysis.metrics.scorecard import ALL_TRAFFIC, Groups, Scorecard
from shadow.analysis.metrics.tally import Tally
from shadow.analysis.period import Period
from shadow.config.review import Costs
from shadow.domain.columns import Floats, action
from shadow.domain.figure import Basis
from shadow.domain.model import Model


@dataclass(frozen=True)
class Knowledge:
    """Each reason is None where the labels can tell."""

    basis: Basis = "measured"
    no_counts: str | None = None
    """Why the number of frauds is unknown, and with it precision, FPR and cost."""
    no_shares: str | None = None
    """Why even the share of fraud that a threshold catches is unknown."""
    several_currencies: bool = False
    no_amounts: bool = False

    def why_unknown(self, name: str, costs: Costs | None) -> str | None:
        no_money = why_no_money(name, costs, self.several_currencies, self.no_amounts)
        no_labels = self.no_shares if METRICS[name].share_of_fraud else self.no_counts
        return NO_COSTS if no_money == NO_COSTS else no_labels or no_money


# A curve through fewer labelled frauds than this would mostly be that of the weeks before.
FEWEST_LABELS = 10


def knowledge(period: Period, model: Model, cells: pl.DataFrame, groups: Groups = ALL_TRAFFIC) -> list[Knowledge]:
    """Give it for each group. `cells` have the model's own actions, of which only being scored or not is used."""
    by_production = pl.when(pl.col(action(model.name)).is_not_null()).then("production")
    tally = Scorecard(period, model, cells, actions=by_production, groups=groups).tally(period)
    return [_of_group(tally.group(n)) for n in range(len(groups.values))]


def _of_group(tally: Tally) -> Knowledge:
    if not tally.transactions.any():
        return Knowledge("unknown", NOTHING_SCORED, NOTHING_SCORED)
    if tally.lacks_labels:
        return Knowledge("unknown", NOT_REACHED, NOT_REACHED)
    labelled = tally.labelled.sum()
    money = bool(tally.currencies[0] > 1), bool(0 < labelled <= tally.without_amount.sum())
    if not tally.open.any():
        return Knowledge("measured", None, None, *money)
    reason = why_open(tally.pending.sum(), tally.open.sum() - tally.pending.sum())

    def why(beyond_reach: Floats) -> str | None:
        could_be_fraud = at_most_fraud(beyond_reach[0], tally.disputed[0]) + beyond_reach[1:].sum()
        if could_be_fraud > TOLERATED * tally.frauds.sum():
            return reason
        return f"Too few frauds have a label yet: {reason}" if labelled < FEWEST_LABELS else None

    no_counts = why(tally.beyond_reach)
    return Knowledge("unknown" if no_counts else "estimated", no_counts, why(tally.beyond_reach - tally.early), *money)
