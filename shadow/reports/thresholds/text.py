"""What `shadow thresholds` prints in a terminal."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from shadow.analysis.metrics.definitions import METRICS, NO_COSTS
from shadow.analysis.report.thresholds import Thresholds
from shadow.analysis.thresholds.options import CAPACITIES, Option
from shadow.analysis.thresholds.study import Overview, Study
from shadow.analysis.thresholds.what_if import WhatIf
from shadow.config.review import Costs
from shadow.domain.figure import Figure, counted
from shadow.reports.document import Section
from shadow.reports.terminal import aligned, wrapped
from shadow.reports.thresholds.best_bands import band_sections
from shadow.reports.wording import number, printable, shown, span, threshold_text

COLUMNS = {"tp": "Caught", "fp": "False positives", "caught_amount": "Amount caught", "cost": "Cost"}
COLUMNS |= {"precision": "Precision", "recall": "Recall", "fpr": "FPR", "amount_recall": "Amount recall"}
COUNTS, RATES = list(COLUMNS)[:4], list(COLUMNS)[4:]
IN_SEGMENTS = ("tp", "precision", "recall", "fpr", "cost")
BASES = {
    "measured": "Measured on final labels. In brackets: a 95% interval.",
    "estimated": "Flags are counted. Frauds are estimated from the labels so far. In brackets: a 95% interval.",
    "unknown": "Flags are counted. Where labels are still to come, an earlier window will tell more.",
}
CHOSEN_HERE = "A threshold that was chosen on these labels will do a little worse on new traffic."


def as_text(thresholds: Thresholds) -> str:
    whole = thresholds.whole
    summary = f"{counted(whole.transactions, 'transaction')}. {describe_costs(thresholds.costs)}"
    summary += f" Labels as of {thresholds.as_of}." if thresholds.as_of else ""
    sections = [Section("Notes", thresholds.notes)] if thresholds.notes else []
    if whole.transactions:
        sections += [section for name, study in whole.models.items() for section in _options(name, study.overview)]
        sections += [section for each in thresholds.best_bands.items() for section in band_sections(*each)]
        sections += [_lift(whole), *_calibrations(whole), *_correlations(whole), *_segments(thresholds.segments)]
    days = f", {span(thresholds.first, thresholds.last)} ({thresholds.timezone})" if thresholds.first else ""
    blocks = [["Thresholds" + days, *wrapped([summary])]]
    for section in sections:
        title = printable(section.title)
        blocks.append([title, "-" * len(title), *wrapped(section.paragraphs), *aligned(section.table)])
        blocks += [list(wrapped(section.footnotes)), section.command.splitlines()]
    return "\n\n".join("\n".join(lines) for lines in blocks if lines) + "\n"


def describe_costs(costs: Costs | None) -> str:
    if costs is None:
        return NO_COSTS
    fixed = costs.missed_fraud_cost
    missed = f"its amount plus {costs.missed_fraud_fee:,.10g}" if fixed is None else f"{fixed:,.10g}"
    margin = f" plus {100 * costs.lost_margin:.6g}% of its amount" if costs.lost_margin else ""
    return f"A false positive costs {costs.false_positive:,.10g}{margin}, and a missed fraud {missed}."


def _options(model: str, overview: Overview) -> Iterator[Section]:
    met = [(option.target, option.outcome) for option in overview.options if option.outcome]
    outcomes = [outcome for _, outcome in met]
    daily = overview.days != 1
    counts, rates = _known(COUNTS, outcomes), _known(RATES, outcomes)
    table = [["", "Threshold", "Flagged", *["A day", "Peak"] * daily, *(COLUMNS[metric] for metric in counts)]]
    for target, outcome in met:
        threshold = threshold_text(outcome.threshold, target.goal == "rules")
        per_day = [f"{outcome.flagged_per_day:,.1f}", f"{outcome.peak_per_day:,.0f}"]
        volume = threshold, f"{outcome.flagged:,}", *per_day * daily
        table.append([target.name, *volume, *(_money_in_full(metric, outcome.figures[metric]) for metric in counts)])
    reasons = _reasons(overview.options)
    basis = [BASES[overview.basis]] if overview.scored else []
    yield Section(f"{model}: what each threshold would have done", basis, table if met else (), reasons)
    if not rates:
        return
    table = [["", *(COLUMNS[metric] for metric in rates)]]
    table += [[target.name, *(shown(metric, outcome.figures[metric]) for metric in rates)] for target, outcome in met]
    footnotes = [CHOSEN_HERE]
    if _known(["approval_rate"], outcomes):
        approved = ["Approval rate", *(_brief("approval_rate", each.figures["approval_rate"]) for each in outcomes)]
        table = [[*row, rate] for row, rate in zip(table, approved, strict=True)]
    if (nothing := outcomes[0].figures["accuracy_flagging_nothing"].value) is not None:
        accuracies = ["Accuracy", *(_brief("accuracy", outcome.figures["accuracy"]) for outcome in outcomes)]
        table = [[*row, accuracy] for row, accuracy in zip(table, accuracies, strict=True)]
        footnotes.insert(0, f"Flagging nothing has an accuracy of {nothing:.3%}.")
    yield Section(f"{model}: the same as rates", table=table, footnotes=footnotes)


def _reasons(options: Sequence[Option]) -> list[str]:
    """Give each reason once, with all that it explains."""
    unknown: dict[str, dict[str, None]] = {}
    for option in options:
        if option.status == "unknown":
            unknown.setdefault(option.reason or "", {})[option.target.name] = None
        for metric, title in COLUMNS.items():
            if option.outcome and (reason := option.outcome.figures[metric].reason) and reason != NO_COSTS:
                unknown.setdefault(reason, {})[title] = None
    unmet = [f"{option.target.name}: not met. {option.reason}" for option in options if option.status == "unmet"]
    return [*unmet, *(f"{reason} Unknown: {'; '.join(names)}." for reason, names in unknown.items())]


def _lift(whole: Study) -> Section:
    known = {name: study.lift.deciles for name, study in whole.models.items() if study.lift.deciles}
    table = [["Decile", *(f"{name} {figure}" for name in known for figure in ("lift", "gain"))]]
    for row in zip(*known.values(), strict=True):
        cells = (cell for decile in row for cell in (f"{decile.lift:.2f}", f"{decile.gain:.1%}"))
        table.append([str(row[0].decile), *cells])
    reasons = [f"{name}: unknown. {study.lift.reason}" for name, study in whole.models.items() if study.lift.reason]
    key = "Decile 1 has the highest scores. Lift is its fraud rate over the average; gain, the fraud caught so far."
    return Section("Lift by decile", reasons, table if known else (), [key] if known else ())


def _calibrations(whole: Study) -> Iterator[Section]:
    for name, study in whole.models.items():
        table = [["Scores", "Transactions", "Mean score", "Fraud rate"]]
        for band in study.calibration.bands:
            rates = f"{band.mean_score:.3%}", f"{band.fraud_rate:.3%}"
            table.append([f"{band.low:g} to {band.high:g}", f"{band.transactions:,}", *rates])
        reason = study.calibration.reason
        yield Section(f"{name}: calibration", [f"Unknown. {reason}"] if reason else (), () if reason else table)


def _correlations(whole: Study) -> Iterator[Section]:
    lines = [
        f"{pair.model} and {pair.other}: "
        + (f"unknown. {pair.reason}" if pair.reason else f"{pair.spearman:.3f}, on {pair.transactions:,} transactions.")
        for pair in whole.correlations
    ]
    if lines:
        yield Section("Rank correlation (Spearman)", lines)


def _segments(segments: Sequence[Study]) -> Iterator[Section]:
    for field, group in groupby(segments, lambda segment: segment.field):
        studies = list(group)
        for model in studies[0].models:
            for options in zip(*(segment.models[model].overview.options for segment in studies), strict=True):
                yield _segment(field, model, studies, options)


def _segment(field: str, model: str, studies: Sequence[Study], options: Sequence[Option]) -> Section:
    metrics = _known(IN_SEGMENTS, [option.outcome for option in options if option.outcome])
    table = [[field, "Transactions", "Threshold", "Flagged", *(COLUMNS[metric] for metric in metrics)]]
    for study, option in zip(studies, options, strict=True):
        cells = ["not met" if option.status == "unmet" else "unknown", *[""] * (1 + len(metrics))]
        if outcome := option.outcome:
            figures = (_brief(metric, outcome.figures[metric]) for metric in metrics)
            cells = [threshold_text(outcome.threshold, option.target.goal == "rules"), f"{outcome.flagged:,}", *figures]
        table.append([study.value, f"{study.transactions:,}", *cells])
    target = options[0].target
    name = f"The {target.goal.replace('_', ' ')}, shared by traffic" if target.goal in CAPACITIES else target.name
    reasons = [option.reason for option in options if option.status == "unknown"]
    reasons += [option.outcome.figures[metric].reason for option in options if option.outcome for metric in metrics]
    footnotes = [f"Unknown: {reason}" for reason in dict.fromkeys(reasons) if reason]
    return Section(f"{model} by {field}: {name}", table=table, footnotes=footnotes)


def _known(metrics: Sequence[str], outcomes: Sequence[WhatIf]) -> list[str]:
    """List those of which something is known, if only their bounds."""
    figures = {metric: [outcome.figures[metric] for outcome in outcomes] for metric in metrics}
    return [name for name in metrics if any(each.value is not None or each.low is not None for each in figures[name])]


def _money_in_full(metric: str, figure: Figure) -> str:
    return shown("count", figure) if METRICS[metric].in_money else _brief(metric, figure)


def _brief(metric: str, figure: Figure) -> str:
    return shown(metric, figure) if figure.value is None else number(metric, figure.value)
