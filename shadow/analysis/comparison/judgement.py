"""From the days of a trial to a verdict: pairs the models, reads the interval, and checks the evidence."""

from dataclasses import dataclass
from functools import cached_property

import polars as pl

from shadow.analysis.cells import is_flagged, transactions_in
from shadow.analysis.comparison.checks import checked
from shadow.analysis.comparison.checks.symptom import Case
from shadow.analysis.comparison.equal_volume import equal_volume
from shadow.analysis.comparison.pairing import Pairing
from shadow.analysis.comparison.running import FEWEST_DAYS, RunningTrial
from shadow.analysis.comparison.single import SingleLook
from shadow.analysis.comparison.verdict import Verdict, too_early
from shadow.analysis.period import Period
from shadow.config.review import Costs, Review
from shadow.domain.columns import action
from shadow.domain.model import Model
from shadow.domain.policy import PARTIAL


@dataclass(frozen=True)
class Judgement:
    trial: Period
    """The days on which both models scored."""
    judge: RunningTrial | SingleLook
    case: Case
    unchecked: Verdict
    """What the interval says, with the settings taken on trust."""

    @cached_property
    def verdict(self) -> Verdict:
        return checked(self.unchecked, self.case)


def judge(
    offered: Period, cells: pl.DataFrame, challenger: Model, review: Review, costs: Costs | None, challengers: int
) -> Judgement | Verdict:
    """Give a bare verdict if there is nothing to judge. So many `challengers` share the chance of a false one."""
    champion = offered.evidence.champion
    trial = fair_days(offered, champion, challenger).scored_by(champion, challenger)
    pairing = Pairing.over(trial, champion, challenger)
    both = pairing.paired(trial.within(cells))
    if both.is_empty():
        trained = " after the end of its training" if challenger.trained_through else ""
        return too_early(f"No transaction{trained} was scored by both models.")
    trial = trial.only(both["day"].unique().to_list())
    # Rules have no threshold to move, and a challenge is no decline, so neither can be brought to equal volume.
    if challenger.policy.rules or both[action(champion.name)].is_in(PARTIAL).any():
        trial_cells = pairing.with_gain(both)
    elif flags := transactions_in(both.filter(is_flagged(champion))):
        pairing, trial_cells = equal_volume(trial, pairing, flags)
    else:
        return too_early("The champion flagged nothing, so there is no flag volume to compare at.")
    method = SingleLook if trial.evidence.labelled_only else RunningTrial
    judged = method(trial, pairing, trial_cells, review, costs)
    verdict, lead = judged.verdict(challengers)
    return Judgement(trial, judged, Case(offered, judged.trial, pairing, trial_cells, lead), verdict)


def fair_days(period: Period, *models: Model) -> Period:
    """Leave out the days that a model was trained on, and those that it may have been once enough others are in."""
    period = period.between(max(model.first_judged_day for model in models))
    surely_fair = period.between(max(model.first_day_seen for model in models))
    return surely_fair if len(surely_fair.digests) >= FEWEST_DAYS else period
