"""Sets a challenger's threshold so that it flags as many transactions as the champion."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from shadow.analysis.cells import Split, transactions_in
from shadow.analysis.comparison.pairing import Pairing
from shadow.analysis.metrics.tally import Tally
from shadow.analysis.period import Period
from shadow.domain.columns import Floats, action, risk
from shadow.domain.policy import Action, just_above


@dataclass(frozen=True)
class EqualVolume:
    """The challenger's threshold at which it flags as many transactions as the champion."""

    flags: int
    threshold: float
    tie_share: float
    """How much of a flag a score of exactly the threshold is worth, so that the volumes are equal."""


@dataclass(frozen=True)
class EqualPairing(Pairing):
    """The challenger declines from the threshold of the equal volume."""

    volume: EqualVolume

    @property
    def splits(self) -> list[Split]:
        """The challenger's level is 1 for a score that is tied at the threshold, and 2 for one beyond it."""
        cut = self.challenger.policy.risk(self.volume.threshold)
        return [Split(self.champion), Split(self.challenger, [cut, just_above(cut)])]

    def _by_level(self, by_action: Floats) -> Floats:
        approve, decline = by_action[[Action.APPROVE, Action.DECLINE]]
        return np.array([approve, approve + self.volume.tie_share * (decline - approve), decline])

    def _challenger_tallies(self, period: Period, cells: pl.DataFrame) -> list[Tally]:
        """Flag every tied score; and then, if that is another thing, count each as a part of a flag."""

        def from_level(level: int) -> Tally:
            flagged = self._level(self.challenger) >= level
            return self._tally(period, cells, self.challenger, flagged * Action.DECLINE)

        with_ties, share = from_level(1), self.volume.tie_share
        return [with_ties, from_level(2).blend(with_ties, share)] if share < 1 else [with_ties]


def equal_volume(period: Period, pair: Pairing, flags: int) -> tuple[EqualPairing, pl.DataFrame]:
    """Pair the models at the champion's number of flags, which is at least one, and give their cells too."""
    challenger = pair.challenger
    threshold = challenger.policy.risk(risk_of_rank(period, pair, flags))
    pairing = EqualPairing(
        pair.champion, challenger, EqualVolume(flags, threshold, 1.0), failure_days=pair.failure_days
    )
    cells = pairing.cells(period)
    tied, beyond = (transactions_in(cells.filter(pl.col(action(challenger.name)) == n)) for n in (1, 2))
    pairing = replace(pairing, volume=EqualVolume(flags, threshold, min((flags - beyond) / tied, 1.0)))
    return pairing, pairing.with_gain(cells)


def risk_of_rank(period: Period, pairing: Pairing, rank: int) -> float:
    """Find the challenger's risk of this rank. The top rows bound it, so that few days are read in full."""
    champion, challenger = pairing.champion, pairing.challenger
    period, columns = period.scored_by(champion, challenger), ["day", risk(champion.name), risk(challenger.name)]

    def highest(rows: pl.DataFrame, so_far: Floats) -> Floats:
        risks = np.append(pairing.comparable(rows)[columns[-1]].to_numpy(), so_far)
        return np.partition(risks, -rank)[-rank:] if len(risks) > rank else risks

    top_rows = period.evidence.top_rows[columns]
    among_top = highest(period.within(top_rows), np.empty(0))
    cuts = {challenger.name: float(among_top.min()) if len(among_top) == rank else -np.inf}
    served = period.only([digest.day for digest in period.digests if digest.covers(cuts)])
    risks = highest(served.within(top_rows), np.empty(0))
    for digest in period.digests:
        if not digest.covers(cuts):
            risks = highest(period.evidence.rows(digest, columns), risks)
    return float(risks.min())
