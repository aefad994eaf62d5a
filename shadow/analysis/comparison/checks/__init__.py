"""Named checks on the evidence. They test what the verdict would otherwise take on trust from the settings.

Each check looks for one symptom, and says which model it flatters and by how much. It fails if that could have made
the verdict, which is then held back. docs/checks.md describes each one.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from shadow.analysis.comparison.checks import labels, last_days, models, production, ranking
from shadow.analysis.comparison.checks.symptom import Case, Finding, Symptom
from shadow.analysis.comparison.verdict import Check, Verdict
from shadow.config.review import CheckName
from shadow.domain.figure import unknown
from shadow.options import Phrase

# In the order in which a failure is reported: a fault that would also trip later checks comes before them.
CHECKS: Mapping[CheckName, Callable[[Case], Finding]] = {
    "direction": ranking.direction,
    "training_days": models.training_days,
    "still_works": last_days.still_works,
    "failures": models.failures,
    "labels_reach": labels.labels_reach,
    "holdout": production.holdout,
    "analysts": labels.analysts,
    "issuer": production.issuer,
    "jump": ranking.jump,
    "repeat_attempts": production.repeat_attempts,
    "reporting_speed": labels.reporting_speed,
    "equal_volume": models.equal_volume,
}


def checked(verdict: Verdict, case: Case) -> Verdict:
    """Run every check, and hold the verdict back if one fails."""
    waived = case.trial.evidence.waived_checks
    findings = dict(_findings(case))
    symptoms = {name: each for name, each in findings.items() if isinstance(each, Symptom) and name not in waived}
    failed = _failed(verdict, case, symptoms)
    checks = [_check(name, finding, name in failed, name in waived) for name, finding in findings.items()]
    if not failed:
        return replace(verdict, checks=checks, tipping_point=case.lead.tipping_point(*case.models))
    lasting = [name for name in failed if not symptoms[name].passes_with_time]
    first = symptoms[(lasting or failed)[0]]
    in_doubt = unknown(first.seen)
    return Verdict(
        "unknowable" if lasting or verdict.outcome == "unknowable" else "not_yet",
        Phrase(first.seen, " ", first.cause),
        in_doubt,
        first.next_step,
        cost_saving=verdict.cost_saving and in_doubt,
        monthly_saving=in_doubt,
        checks=checks,
        tipping_point=case.lead.tipping_point(*case.models),
    )


def _findings(case: Case) -> Iterator[tuple[CheckName, Symptom | str]]:
    for name, check in CHECKS.items():
        if finding := check(case):
            yield name, finding
        # The flags of a score that points the wrong way would trip other checks, whose advice would mislead.
        if name == "direction" and isinstance(finding, Symptom) and name not in case.trial.evidence.waived_checks:
            return


def _failed(verdict: Verdict, case: Case, symptoms: Mapping[CheckName, Symptom]) -> Sequence[CheckName]:
    """Choose the symptoms that could have made the verdict; or, while it is open, that could make one."""
    lead, (champion, challenger) = case.lead, case.models
    if verdict.outcome not in ("promote", "keep"):
        return [name for name, symptom in symptoms.items() if symptom.size > max(lead.margin, lead.half_width)]
    winner = challenger if verdict.outcome == "promote" else champion
    against = [name for name, each in symptoms.items() if each.flatters in (winner, None) or each.taints]
    # Together they must leave the whole interval beyond the margin.
    return against if sum(symptoms[name].size for name in against) >= lead.clearance else []


def _check(name: CheckName, finding: Symptom | str, failed: bool, waived: bool) -> Check:
    if isinstance(finding, str):
        return Check(name, True, finding)
    if failed:
        return Check(name, False, finding.seen, finding.cause, finding.next_step, finding.taints)
    why = "The settings waive this check." if waived else "That cannot have made the verdict."
    return Check(name, True, Phrase(finding.seen, " ", why))
