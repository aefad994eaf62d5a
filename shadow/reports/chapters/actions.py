"""For models with rules: what each action and each rule does, and what a challenger would handle differently."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from shadow.analysis.report.actions import ActionMove
from shadow.analysis.report.content import ModelReport, Report
from shadow.reports.document import Row, Section, cell, signed, why_unknown

LEAD = (
    "Frauds are all those sent to an action, whether or not it stopped them. Its cost is the fraud that gets through, "
    "the good payments that it stops, and its handling. Money is summed over this report's days."
)


def sections(report: Report) -> Iterator[Section]:
    """The frauds and costs of a young week are nearly all guesswork, so they are folded away behind the verdict."""
    folded = report.too_young and report.verdict_has_other_days
    for section in _sections(report) if report.transactions else ():
        yield replace(section, depth="folded" if section.title else "more") if folded else section


def _sections(report: Report) -> Iterator[Section]:
    unit = f", {report.currency}" if report.currency else ""
    if any(result.by_action for result in report.models.values()):
        yield Section("", [LEAD])
    for name, result in report.models.items():
        if result.by_action:
            yield _actions(name, result, unit)
        if result.rules:
            yield _rules(name, result, unit)
    for name, moves in report.action_moves.items():
        if changed := [move for move in moves if move.champion != move.challenger]:
            yield _moves(report.champion, name, changed, unit)


def _actions(name: str, result: ModelReport, unit: str) -> Section:
    used = {word: handled for word, handled in result.by_action.items() if handled.transactions}
    table: list[Row] = [["Action", "Transactions", "Share", "Frauds", f"Cost{unit}"]]
    for word, each in used.items():
        share = f"{each.transactions / result.count('scored'):.2%}"
        table.append([word, f"{each.transactions:,}", share, cell("count", each.frauds), cell("count", each.cost)])
    unknowns = why_unknown((word, figure) for word, each in used.items() for figure in (each.frauds, each.cost))
    return Section(f"What {name} {'does' if result.model.champion else 'would do'}", table=table, footnotes=unknowns)


def _rules(name: str, result: ModelReport, unit: str) -> Section:
    table: list[Row] = [["Rule", "Action", "Hits", "Frauds", f"Saves{unit}"]]
    unknowns = []
    for number, rule in enumerate(result.rules, 1):
        figures = [cell("count", rule.frauds), signed("count", rule.saving)] if rule.hits else ["", ""]
        table.append([f"{number}. {rule.when}", rule.action, f"{rule.hits:,}", *figures])
        unknowns += [(f"rule {number}", figure) for figure in (rule.frauds, rule.saving) if rule.hits]
    note = (
        "Today's rules, on all these days. A payment is a hit of the first rule that it matches. The saving is against "
        "approving the hits, or, for a rule that approves, against declining them."
    )
    return Section(f"The rules of {name}", table=table, footnotes=[note, *why_unknown(unknowns)])


def _moves(champion: str, name: str, moves: Sequence[ActionMove], unit: str) -> Section:
    table: list[Row] = [[f"From ({champion})", f"To ({name})", "Transactions", "Frauds", f"Saves{unit}"]]
    for move in moves:
        figures = cell("count", move.frauds), signed("count", move.saving)
        table.append([move.champion, move.challenger, f"{move.transactions:,}", *figures])
    unknowns = ((f"{move.champion} to {move.challenger}", f) for move in moves for f in (move.frauds, move.saving))
    return Section(f"What {name} would handle differently", table=table, footnotes=why_unknown(unknowns))
