"""The payments that only one model flags."""

from collections.abc import Iterator, Mapping, Sequence

from shadow.analysis.comparison.disagreement import Disagreement, Example
from shadow.analysis.report.content import Report
from shadow.analysis.shared_traits import Trait
from shadow.domain.figure import Figure, counted
from shadow.domain.label import STATES
from shadow.reports.document import Cell, Row, Section, money

STATE_NAMES = {"fraud": "known fraud", "legitimate": "good", "pending": "pending", "unobservable": "declined, no label"}
DECLINES_HIDE_FRAUD = "Known fraud understates the model whose flags were declined, as those get no label."


def sections(report: Report) -> Iterator[Section]:
    champion = report.champion
    for name, comparison in report.comparisons.items():
        disagreement, longer = report.disagreements[name], report.longer_disagreements.get(name)
        if not comparison.paired:
            continue
        apart = sum(comparison.agreement[cell]["transactions"] for cell in ("champion_only", "challenger_only"))
        lead = (
            f"{champion} and {name} disagree on {apart:,} of the {counted(comparison.paired, 'payment')} that both "
            "scored: one flags them, and the other approves."
        )
        lead += _good_payments(comparison.differences.get("fpr"), name)
        yield Section("", [lead], _table(report, name, disagreement))
        yield from traits_section(report.traits.get(name, {}))
        if longer and any(counts["fraud"] for counts in longer.agreement.values()):
            title = f"Since {longer.first}, where more labels are in"
            notes = [DECLINES_HIDE_FRAUD] if any(counts["unobservable"] for counts in longer.agreement.values()) else []
            yield Section(title, table=_table(report, name, longer), footnotes=notes, depth="more")
            disagreement = longer
        if disagreement.examples:
            title = f"The largest payments that only one of {champion} and {name} flags"
            folded = len(report.models) > 2
            yield Section(title, table=_examples(disagreement.examples), depth="folded" if folded else "more")


def traits_section(traits: Mapping[str, Sequence[Trait]]) -> Iterator[Section]:
    """`traits` are by the model that alone flags the payments. Without any entry, none were looked for."""
    rows = [
        [f"Only {model}", trait.rule, f"{trait.share:.0%}", f"{trait.share_of_others:.0%}"]
        for model, of_model in traits.items()
        for trait in of_model
    ]
    if rows:
        table = [["Flagged by", "Often have", "Share of them", "Share of the other flags"], *rows]
        note = (
            "From a sample of the last 7 of these days. A rule describes the payments, and does not say who is right."
        )
        yield Section("What the disagreements share", table=table, footnotes=[note], tone="prose")
    elif traits:
        yield Section("", ["No short rule sets the disagreements apart from the other flags."])


def _good_payments(fpr: Figure | None, name: str) -> str:
    """Word the difference in the false-positive rate, if it is beyond doubt."""
    if fpr is None or fpr.value is None or (fpr.low or 0) <= 0 <= (fpr.high or 0):
        return ""
    direction = "more" if fpr.value > 0 else "fewer"
    return f" {name} flags about {float(f'{10_000 * abs(fpr.value):.2g}'):,g} {direction} good payments in 10,000."


def _table(report: Report, name: str, disagreement: Disagreement) -> list[Row]:
    who = {"both": "Both", "champion_only": f"Only {report.champion}", "challenger_only": f"Only {name}"}
    cells = disagreement.agreement
    states = [state for state in STATES if state == "fraud" or any(counts[state] for counts in cells.values())]
    sums = ["Amount", "Of it known fraud"] if disagreement.money else []
    table: list[Row] = [["Flagged by", "Payments", *(STATE_NAMES[state].capitalize() for state in states), *sums]]
    for cell, counts in cells.items():
        row = [who.get(cell, "Neither"), *(f"{counts[key]:,}" for key in ("transactions", *states))]
        if disagreement.money:
            row.append(", ".join(money(total.amount, total.currency) for total in disagreement.money[cell]))
            row.append(", ".join(money(total.labelled_fraud, total.currency) for total in disagreement.money[cell]))
        table.append(row)
    return table


def _examples(examples: Sequence[Example]) -> list[Row]:
    rows: list[Row] = [["Flagged only by", "Payment", "Day", "Amount", "Label"]]
    rows[0] = [*rows[0], *(f"Score of {name}" for name in examples[0].scores)]
    for example in examples:
        facts = str(example.day or ""), money(example.amount, example.currency), STATE_NAMES[example.state]
        scores = (f"{value:.4g}" for value in example.scores.values())
        rows.append([example.flagged_by, Cell(example.id or "", tone="payment"), *facts, *scores])
    filled = [place for place in range(len(rows[0])) if any(str(row[place]) for row in rows[1:])]
    return [[row[place] for place in filled] for row in rows]
