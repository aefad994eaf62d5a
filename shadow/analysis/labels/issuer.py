"""Allows for declined frauds that the issuer would have stopped anyway.

Where production declines before the issuer is asked, a holdout's chargebacks stand only for the frauds that would have
gone through. The other declined frauds must not be taken for good customers, so they are left out like those that the
issuer did stop. The holdout says how many there are, without labels: it meets the issuer, and the issuer's refusals
beyond its usual share are fraud.
"""

import numpy as np
import polars as pl

from shadow.analysis.digest import ALL
from shadow.analysis.evidence import Evidence
from shadow.domain.columns import Floats, Ints, day_numbers, ratio, sums_by
from shadow.domain.outcome import APPROVED, DECLINED, ELSEWHERE

_OUTCOMES = APPROVED, DECLINED, ELSEWHERE


class Holdout:
    """Its counts by day, where `days` are the numbers of the evidence's."""

    def __init__(self, evidence: Evidence, days: Ints) -> None:
        totals = evidence.totals_with_elsewhere.filter(segment=ALL)
        places, count = days.searchsorted(day_numbers(totals["day"])), totals["transactions"].to_numpy()
        chance, is_eligible = _chances(totals)
        approved, declined, refused = (count * (totals["outcome"] == each).to_numpy() for each in _OUTCOMES)
        # But for chance, the first is 0 if the holdout is drawn before the issuer answers, and else the second is.
        among_all = ((approved + refused) * (1 - chance) - declined * chance) @ is_eligible
        among_answered = (approved * (1 - chance) - declined * chance) @ is_eligible
        self.comes_first = bool(abs(among_all) < abs(among_answered))
        """Whether production declines before the issuer is asked."""
        columns = declined * is_eligible, refused * is_eligible * (1 / chance - 1), refused, approved + refused
        self._by_day = np.stack([sums_by(places, each, len(days)) for each in columns])

    def stopped_anyway(self, days: Ints, frauds: pl.DataFrame, weights: Floats) -> Floats:
        """Share these days' out over their weighted frauds, so that any threshold or segment has its part."""
        declined, would_be_refused, refused, asked = self._by_day[:, days].sum(1)
        chance, is_eligible = _chances(frauds)
        among_declined, usual = weights * (1 - chance) * is_eligible, min(float(ratio(refused, asked)), 0.99)
        stopped = max(would_be_refused - usual * (declined - among_declined.sum()), 0) / (1 - usual)
        # A sampled review finds a declined fraud whatever the issuer would have done, so its part is counted already.
        reviewed = frauds["reviewed"].to_numpy()
        by_holdout = 1 - ratio(reviewed, reviewed + (1 - reviewed) * chance)
        return np.asarray(stopped * ratio(among_declined, among_declined.sum()) * by_holdout)


def _chances(rows: pl.DataFrame) -> tuple[Floats, Floats]:
    """Give each row's chance of being let through, and 1 where that was left to the holdout."""
    stated = rows["propensity"].fill_null(1).to_numpy()
    is_eligible = (stated > 0) & (stated < 1)
    return np.where(is_eligible, stated, 1.0), is_eligible.astype(np.float64)
