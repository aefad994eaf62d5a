"""The guards of a live ramp, which need no labels and see the unfinished day."""

from collections.abc import Iterator

from shadow.alerts.wording import plain
from shadow.analysis.period import Period
from shadow.analysis.ramp.result import RunningRamp
from shadow.config import Settings
from shadow.store.monitoring.incidents import Incident

TITLES = {
    "ramp_approvals": "The arm of {model} is losing approvals: roll it back",
    "ramp_plan": "The share of {model} is off its plan",
    "ramp_split": "The arm of {model} is no random share of the cards",
    "ramp_cards": "Cards are both in the arm of {model} and in another",
    "ramp_policy": "Production does not decide the ramp of {model} as the settings say",
    "ramp_arm": "Some payments have an arm that names no model",
}


def ramp_guards(period: Period, settings: Settings) -> Iterator[Incident]:
    """What went wrong between two arms is over once one of them has stopped. Only the plan can still be missed."""
    if not (settings.ramp and period.evidence.arms):
        return
    ramp = RunningRamp(period, period.evidence.arms, settings.ramp)
    guards = ramp.other_guards()
    for name in ramp.challengers:
        is_running = ramp.position(name).state == "running"
        guards += [guard for guard in ramp.guards_of(name) if is_running or guard.name == "ramp_plan"]
    for guard in guards:
        if not guard.passed:
            message = f"{plain(guard.found, 600)}\nNext: {guard.next_step}"
            yield Incident(
                guard.name, guard.model, period.span[1], TITLES[guard.name].format(model=guard.model), message
            )
