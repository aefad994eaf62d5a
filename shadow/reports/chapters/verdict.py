"""The verdict on each challenger: what a switch is worth, what that rests on, and what would settle an open one."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta

from shadow.analysis.comparison.compare import Comparison
from shadow.analysis.comparison.verdict import Gate
from shadow.analysis.metrics.definitions import NO_COSTS
from shadow.analysis.report.content import Report
from shadow.analysis.report.switch import DailyLoad, Switch
from shadow.domain.figure import counted
from shadow.reports.chapters import checks
from shadow.reports.chapters.head_to_head import as_judged, judged_table, live_title, tile, tiles, what_flags_are
from shadow.reports.chapters.saving import money_headline, saving_sentence, split_sentence, weak_spots_sentence
from shadow.reports.chapters.trust import share_reported
from shadow.reports.charts import Axis, Chart, Series
from shadow.reports.document import Cell, Row, Section, Tile, cell, in_points, signed, why_unknown
from shadow.reports.wording import dated, number

HEADLINES = {
    "promote": "Promote {challenger}: it is better than {champion}.",
    "keep": "Keep {champion} as champion: {challenger} should not replace it.",
    "not_yet": "Not yet: the evidence does not decide between {champion} and {challenger}.",
    "unknowable": "Unknowable: the labels and settings cannot decide between {champion} and {challenger}.",
}
GATES = {
    "max_fpr": ("False-positive rate", "fpr"),
    "min_precision": ("Precision", "precision"),
    "min_recall": ("Recall", "recall"),
    "daily_capacity": ("Flags a day", "tenths"),
    "min_coverage": ("Share scored", "small_share"),
    "max_latency_ms": ("Latency, p99 in ms", "milliseconds"),
}
LEADS = {
    "recall_difference": ("Extra fraud caught, in points", "points"),
    "cost_saving": ("Cost saved, in points", "points"),
    "monthly_saving": ("Saved in 30 days", "count"),
}
STATUS = {"pass": "passes", "fail": "fails", "open": "open"}
MOST_TILES = 4


def sections(report: Report) -> Iterator[Section]:
    if not report.transactions:
        step = "Nothing is stored for these days. `shadow status` shows whether traffic is arriving."
        yield Section("No data.", [step] if report.trust else [], tone="warning")
    if not report.comparisons:
        yield Section(f"There is no challenger to compare {report.champion} with.", tone="not_yet")
    if len(report.winners) > 1:
        yield _ranking(report)
    for name, verdict in verdicts(report).items():
        comparison = report.comparisons[name]
        yield verdict
        if switch := report.switches.get(name):
            grounds = _grounds(report, name, switch)
            # Beside a winner, the others' figures would only push the rest of the page down.
            yield replace(grounds, depth="charted") if report.winners and name not in report.winners else grounds
        for section in judged_table(report, name) if report.verdict_has_other_days else ():
            yield replace(section, title=f"All the figures behind the verdict on {name}", tone="", depth="folded")
        if gates := comparison.verdict.gates:
            table = [["Gate", "Result", name, "Limit"], *map(_gate, gates)]
            footnotes = why_unknown((gate.name, gate.figure) for gate in gates)
            if any(gate.where for gate in gates):
                footnotes.append("A segment fails only when all of its interval is below the limit.")
            yield Section(
                f"Gates for {name}, as it would be promoted", table=table, footnotes=footnotes, tone="compact"
            )
    if early := _early_days(report):
        yield Section("These are early days.", early, tone="note")
    if report.transactions and not report.switches:
        columns = {name: result.figures for name, result in report.models.items()}
        yield Section(live_title(report), tiles=tiles(report, columns))


def verdicts(report: Report) -> dict[str, Section]:
    """Word the verdict on each challenger, the winners first."""
    return {name: _verdict(report, name, report.comparisons[name]) for name in [*report.winners, *report.comparisons]}


def _ranking(report: Report) -> Section:
    label, style = LEADS[report.ranked_by]
    table: list[Row] = [["Challenger", "Rank", label]]
    table += [[name, str(rank), signed(style, report.lead(name))] for rank, name in enumerate(report.winners, 1)]
    footnote = "The order goes by the estimates: where intervals overlap, it may be chance."
    title = f"{len(report.winners)} challengers are better than {report.champion}, and {report.winners[0]} ranks first."
    return Section(title, table=table, footnotes=[footnote], tone="promote")


def _verdict(report: Report, name: str, comparison: Comparison) -> Section:
    verdict, switch = comparison.verdict, report.switches.get(name)
    headline = HEADLINES[verdict.outcome].format(challenger=name, champion=report.champion)
    in_money = money_headline(verdict, switch, name, report.champion)
    if name in report.winners[1:]:
        headline, in_money = f"{name} is better than {report.champion} too, but ranks below {report.winners[0]}.", None
    # Where money says it all, the statistical finding is the small print. An estimate in it would read as a promise.
    saving = verdict.monthly_saving
    is_too_wide = saving.low is not None and saving.high is not None and saving.low <= 0 <= saving.high
    money_says_it = in_money or (switch and is_too_wide and verdict.outcome == "not_yet" and not verdict.failed_checks)
    paragraphs, footnotes = ([], [verdict.reason]) if money_says_it else ([verdict.reason], [])
    if switch:
        paragraphs += ["" if in_money else saving_sentence(verdict, switch), split_sentence(verdict, switch)]
        paragraphs += [weak_spots_sentence(switch.weak_spots, name, report.champion)] if switch.weak_spots else []
    if verdict.next_step:
        paragraphs.append(f"Next: {verdict.next_step}{_until(report, verdict.days_left)}")
    if saving.reason == NO_COSTS:
        footnotes.append("Set [costs] in the settings to see what a switch is worth in money.")
    elif saving.low is None and report.trust and verdict.outcome in ("promote", "keep"):
        footnotes.append(f"What a switch is worth in money is unknown. {saving.reason}")
    charts = _interval(report, name, comparison, switch if money_says_it else None)
    return Section(in_money or headline, list(filter(None, paragraphs)), (), footnotes, charts, tone=verdict.outcome)


def _until(report: Report, days_left: int | None) -> str:
    """Count from the labels' date, as a report on past days has the chargebacks that came since."""
    if not (report.last and days_left):
        return ""
    through = (report.trust and report.trust.labels_through) or report.last
    end = through + timedelta(days_left)
    return f" That is until {end}." if through >= report.last else f" That is until the chargebacks reach {end}."


def _grounds(report: Report, name: str, switch: Switch) -> Section:
    comparison, grounds = report.comparisons[name], switch.grounds
    days = f"{counted(grounds.days, 'day')}, " if comparison.first else ""
    payments = counted(grounds.transactions, "payment") + " that both scored" * (
        comparison.paired < report.transactions
    )
    sentences = [f"{days}{payments} and {counted(grounds.frauds, 'known fraud')}."]
    if report.trust and (share := grounds.labels_in) != 1:
        rest = "" if share is None else ", and the rest is estimated"
        sentences.append(f"{share_reported(share)} of their fraud has been reported so far{rest}.")
    through = report.trust and report.trust.labels_through
    if through and comparison.last and through < comparison.last:
        sentences.append(f"The chargebacks reach only {through}.")
    if comparison.verdict.checks:
        sentences.append(f"The evidence {checks.tally(comparison.verdict)}.")
    notes = what_flags_are(report)
    if (volume := comparison.equal_volume) and comparison.at_equal_volume:
        tie = f", counting {volume.tie_share:.1%} of the scores tied there" if volume.tie_share < 1 else ""
        flags, threshold = counted(volume.flags, "flag"), comparison.at_equal_volume.threshold
        notes.append(
            f"{name} matches the {flags} of {report.champion} at threshold = {threshold!r}{tie}, so the approval rate "
            "does not change."
        )
    elif switch.workloads and not any(load.reviews.peak for load in switch.workloads.values()):
        notes.append("Neither model sends a payment to review.")
    if comparison.as_they_stand:
        notes.append("The approval rate includes fraud, so stopping more of it lowers the rate.")
    caught, *other_rates = tiles(report, as_judged(report, name))
    operations = list(_operations(report, name, switch))
    shown = [caught, *other_rates[: MOST_TILES - 1 - len(operations)], *operations]
    title = f"What the verdict{f' on {name}' * (len(report.comparisons) > 1)} rests on"
    title = dated(title, comparison.first, comparison.last)
    return Section(title, [" ".join(sentences)], tiles=shown, footnotes=[" ".join(notes)] if notes else [])


def _operations(report: Report, name: str, switch: Switch) -> Iterator[Tile]:
    comparison, workloads = report.comparisons[name], switch.workloads
    if comparison.as_they_stand and (approvals := comparison.approval_rate_difference).basis != "unknown":
        yield tile(report, "Change in approval rate, points", {name: signed("small_points", approvals)})
    if any(load.reviews.peak for load in workloads.values()):
        yield tile(report, "Review queue, a day", {model: _load(load.reviews) for model, load in workloads.items()})
    elif workloads:
        yield tile(report, "Flags a day", {model: _load(load.flags) for model, load in workloads.items()})
    if any(load.challenged_share for load in workloads.values()):
        shares = {model: Cell(number("small_share", load.challenged_share)) for model, load in workloads.items()}
        yield tile(report, "Challenged (3-D Secure)", shares)


def _load(load: DailyLoad) -> Cell:
    peak = f"peak day {load.peak:,.0f}" if load.peak_day else ""
    return Cell(number("tenths" if 0 < load.mean < 10 else "count", load.mean), peak)


def _interval(report: Report, name: str, comparison: Comparison, in_money: Switch | None) -> list[Chart]:
    verdict = comparison.verdict
    figure = verdict.monthly_saving if in_money else verdict.cost_saving or verdict.recall_difference
    if figure.low is None or figure.high is None:
        return []
    reach = 1.1 * max(abs(figure.low), abs(figure.high))
    if in_money:
        title = f"Saved by {name} a month" + f", in {in_money.currency}" * bool(in_money.currency)
        x = Axis("number", min(-reach / 4, 1.1 * figure.low), max(reach / 4, 1.1 * figure.high), "more is better")
    else:
        title = f"Extra fraud caught by {name}, in points"
        title = f"Saved by {name}, in % of all fraud's worth" if verdict.cost_saving else title
        reach = min(max(reach, 2.2 * report.margin, 0.011), 1)
        x = Axis("points", -reach, reach, "worse   |   better")
    band = [(figure.low, 0.3, 0.7), (figure.high, 0.3, 0.7)]
    dots = [(figure.value, 0.5)] if figure.value is not None else []
    series = Series("", list(report.models).index(name), dots=dots, band=band)
    return [Chart(title, x, Axis("none", 0, 1), [series], marks=[(0, "no difference")], height=150)]


def _gate(gate: Gate) -> Row:
    result = Cell(STATUS[gate.status], tone=gate.status)
    if gate.name not in GATES:
        title = f"Recall gained in the worst segment{f' ({gate.where})' if gate.where else ''}, in points"
        return [title, result, in_points(gate.figure), f"at least {-100 * gate.limit:+.1f}"]
    title, metric = GATES[gate.name]
    side = "at least" if gate.name.startswith("min_") else "at most"
    return [title, result, cell(metric, gate.figure), f"{side} {number(metric, gate.limit)}"]


def _early_days(report: Report) -> list[str]:
    trust = report.trust
    if not trust or trust.delay_curve or not report.labels["pending"]:
        return []
    known = "Flag volumes and agreement are exact already, and the false-positive rate has bounds."
    start = (
        "No chargebacks are loaded yet" if trust.labels_through is None else "It is not yet known how late labels come"
    )
    day = trust.knows_more_on
    if day and day > (trust.labels_through or day - timedelta(1)):
        wait = f"With chargebacks up to {day}, precision and recall can be estimated."
    else:
        wait = "Too few frauds have a label to learn it from."
    sooner = "A reviewed sample (`shadow review`), older disputes or labels.delay_curve would tell sooner."
    return [f"{start}. {known} {wait} {sooner}"]
