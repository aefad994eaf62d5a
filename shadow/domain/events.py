"""Which events with the same id are one payment, and whose word stands.

An event is an update if there is some earlier event that it can be an update of. More events can therefore only turn a
payment into an update, never the reverse, so merging as they arrive ends as merging them all at once would.
docs/operations.md states the rule for users, and its limits.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, Self

import polars as pl

from shadow.config import Settings
from shadow.domain.figure import counted
from shadow.domain.outcome import APPROVED, DECLINED, ELSEWHERE, HELD, UNKNOWN, OutcomeWords

# Card networks let an authorization stay open for up to 30 days.
USUAL_DAYS = 30
# Of words with the same time, the one that is furthest along stands.
PROGRESS = pl.Enum([HELD, UNKNOWN, APPROVED, ELSEWHERE, DECLINED])


@dataclass(frozen=True)
class EventRule:
    days: int
    """For how many UTC days after an event a later one can be its update."""
    ids_are_unique: bool
    """The user has said so. Otherwise ids may recur daily, and an event on another day needs more than its id."""
    words: OutcomeWords
    words_decide: bool

    @classmethod
    def of(cls, settings: Settings) -> Self:
        stated, declines = settings.transactions.update_days, settings.declines
        by_field = declines is not None and declines.by == "field"
        days = USUAL_DAYS * by_field if stated is None else stated
        return cls(days, stated is not None, OutcomeWords.of(declines), by_field)

    def number_payments(self, events: pl.DataFrame) -> pl.DataFrame:
        """Add `payment`, a number that the events of one payment share, and sort by it and by time.

        An event has `id`, `time`, `card`, `amount`, `score` and `decision`. `owner` is its card, or whatever stands
        in for one. Of events with the same time, the lowest `rank` comes first.
        """
        day, owner = pl.col("day"), pl.col("owner")
        # An event without a card is about the last payment before it, or else the next.
        is_recent = day - pl.when(owner.is_not_null()).then(day).forward_fill() <= self.days
        nearest_owner = pl.coalesce(pl.when(is_recent).then(owner.forward_fill()), owner.backward_fill())
        # An event that is nothing but a word must not tie two others together, so such events are placed last.
        is_bare = pl.all_horizontal(pl.col("owner", "amount", "score").is_null())
        events = events.with_columns(day=pl.col("time").dt.date().to_physical(), is_bare=is_bare)
        if events["is_bare"].sum() < events["owner"].null_count() < events.height:
            events = events.sort("id", "time", "owner", nulls_last=True)
            events = events.with_columns(owner=nearest_owner.over("id", "is_bare"))
        run = "id", "is_bare", "owner"
        events = events.sort(*run, "time", "rank").with_columns(run=pl.struct(run).rle_id())
        events = events.with_row_index("place").with_columns(gap=pl.when(pl.col("run").diff() == 0).then(day.diff()))
        # A day's events follow its first, and only that one can follow an event of an earlier day.
        leads = events.select(pl.when(pl.col("gap").ne_missing(0)).then("place").forward_fill()).to_series()
        for links in (self._links_across_days(events), *self._links_of_bare_words(events)):
            leads = leads.scatter(links["place"], links["lead"])
        while not (further := leads.gather(leads)).equals(leads):
            leads = further
        events = events.with_columns(payment=leads).drop("day", "is_bare", "owner", "run", "place", "gap")
        return events.sort("payment", "time", "rank")

    def standing_words(self, events: pl.DataFrame) -> pl.DataFrame:
        """Give the `word` of each `payment` that has one: that of its latest event.

        A blank is a word only if the settings list it, and gives way to any other word with the same time.
        """
        decision = pl.col("decision")
        worded = events if "" in dict(self.words.meanings) else events.drop_nulls("decision")
        worded = worded.sort("time", decision.is_not_null(), self.words.meaning(decision).cast(PROGRESS), decision)
        return worded.group_by("payment").agg(word=decision.last())

    def _links_across_days(self, events: pl.DataFrame) -> pl.DataFrame:
        """Give the `place` of each day's first event that is an update, and as `lead` the last one that it fits."""
        firsts = events.filter(pl.col("gap").is_between(1, self.days))
        if self.ids_are_unique or firsts.is_empty():
            return firsts.select("place", lead=pl.col("place") - 1)
        events = events.filter(pl.col("run").is_in(firsts["run"].implode()))
        links = []
        for is_later, is_earlier, equal in self._plain_updates(events["decision"]):
            keys = ["run", *equal]
            later = firsts.filter(is_later).select("place", "day", *keys).drop_nulls()
            earlier = events.filter(is_earlier).select("place", *keys, lead="place", earlier_day="day")
            links.append(
                later.join_asof(earlier, on="place", by=keys, allow_exact_matches=False, check_sortedness=False)
                .filter(pl.col("day") - pl.col("earlier_day") <= self.days)
                .select("place", "lead")
            )
        return pl.concat(links).group_by("place").agg(pl.col("lead").max())

    def _links_of_bare_words(self, events: pl.DataFrame) -> Iterator[pl.DataFrame]:
        """Link each to the next fuller event, and then, overruling that, to the last one before it."""
        if (words := events.filter("is_bare").select("id", "time", "day", "place").sort("time")).is_empty():
            return
        fuller = (
            events.filter(~pl.col("is_bare")).select("id", "time", lead_day="day", lead="place").sort("time", "lead")
        )
        reaches: dict[Literal["forward", "backward"], int] = {
            "forward": self.days * self.ids_are_unique,
            "backward": self.days,
        }
        for direction, reach in reaches.items():
            pairs = words.join_asof(fuller, on="time", by="id", strategy=direction, check_sortedness=False)
            yield pairs.filter((pl.col("day") - pl.col("lead_day")).abs() <= reach)

    def _plain_updates(self, decisions: pl.Series) -> Iterator[tuple[pl.Expr, pl.Expr, list[str]]]:
        """List the ways to tell an update from a new payment that happens to have an earlier one's id.

        Each is what the later event has to be, what the earlier has to be, and the columns that have to be equal.
        """
        has_card, has_amount, has_score = (pl.col(name).is_not_null() for name in ("card", "amount", "score"))
        yield has_card, has_card, ["amount"]
        yield has_score, has_score, ["amount", "score"]
        yield ~has_score, has_score, ["amount"]
        yield ~has_amount, has_amount, []
        yield ~has_amount & has_card, has_card, []
        yield ~has_amount & ~has_score, has_score, []
        # Such as "captured" after "authorized", which a tip or a part shipment gives another amount.
        words, word = decisions.drop_nulls().unique(), pl.col("decision")
        approvals = words.filter(self.words.meanings_of(words) == APPROVED)
        for approval in approvals:
            yield has_card & (word == approval), has_card & (word != approval) & word.is_in(approvals.implode()), []


def conflict_sentence(conflicts: int, when: str = "") -> str:
    return f"Conflicts{when}: {counted(conflicts, 'payment')} came with another payment's id. Both are kept."
