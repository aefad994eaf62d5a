"""Changes the champion, on the record, and tells the deployment pipeline."""

import json
from dataclasses import asdict, replace
from datetime import UTC, datetime, timedelta

from sqlalchemy import Connection, Engine

from shadow.analysis.ramp.result import ArmComparison
from shadow.analysis.report.content import Report
from shadow.config import Settings
from shadow.domain.window import Window
from shadow.errors import InputError, ShadowError
from shadow.masking import mask
from shadow.options import Option
from shadow.reports.promotion import record_formats
from shadow.reports.render import render
from shadow.reports.wording import printable
from shadow.services.stored import stored_report
from shadow.store.db.locks import lock
from shadow.store.models.catalog import latest_versions, read_versions, register_version
from shadow.store.models.policies import publish
from shadow.store.models.roles import (
    Promotion,
    keep_record,
    policy_in_file,
    read_deployments,
    read_promotions,
    read_record,
    record_deployments,
    record_promotion,
    standing,
    with_roles,
)
from shadow.store.monitoring.outbox import announce

# A threshold that matches fewer flags than this is noise, and one that ties take this far beyond them was not judged.
FEWEST_FLAGS, MOST_GROWTH_BY_TIES = 20, 1.5
LONGEST_REASON = 2000


def promote(engine: Engine, settings: Settings, name: str, by: str, reason: str | None) -> Promotion:
    """Ship the model as it was judged. Raises ShadowError unless it is the best winner, or there is a reason."""
    reason = _for_the_record(reason)
    if name == settings.champion:
        raise InputError(f"{name} is the champion already.")
    if settings.model(name).sample < 1:
        raise InputError(f"The champion has to score everything. Remove sample from [models.{name}] first.")
    report = stored_report(engine, settings, Window())
    if not reason and (against := objection(report, name)):
        way_out = f"To promote {name} all the same, say why with "
        raise ShadowError(f"{against} Nothing was changed. {way_out}", Option("reason"), ".")
    return _record(engine, settings, report, "promote", name, by, reason)


def _for_the_record(reason: str | None) -> str | None:
    reason = mask(printable((reason or "").strip()))
    if len(reason) > LONGEST_REASON:
        raise InputError(f"A reason can be {LONGEST_REASON:,} characters at most.")
    return reason or None


def objection(report: Report, name: str) -> str | None:
    """Say why promoting this challenger needs a reason, if it does."""
    verdict = report.comparisons[name].verdict
    if arm := ramp_arm(report, name):
        # A random split needs fewer assumptions than the verdict, so it has the last word once it has one.
        if arm.advice.decision in ("roll_back", "invalid"):
            return f"The advice of the ramp on {name} is {arm.advice.decision}. {arm.advice.reason}"
        if arm.advice.decision == "advance":
            failed = [gate.name for gate in verdict.gates if gate.status == "fail"]
            return f"The ramp confirms the gain of {name}, but it fails {', '.join(failed)}." if failed else None
    if verdict.outcome != "promote":
        return f"The verdict on {name} is {verdict.outcome}. {verdict.reason}"
    if (best := report.winners[0]) != name:
        return f"{name} beats {report.champion}, but {best} ranks first. {report.comparisons[best].verdict.reason}"
    has_threshold = report.models[name].model.threshold is not None
    if has_threshold and report.comparisons[name].at_equal_volume and _judged_threshold(report, name) is None:
        return f"So many scores of {name} are tied that no threshold gives the number of flags at which it was judged."
    return None


def ramp_arm(report: Report, name: str) -> ArmComparison | None:
    """Give the model's result in a ramp against today's champion."""
    return report.ramp.comparisons.get(name) if report.ramp and report.ramp.champion == report.champion else None


def _judged_threshold(report: Report, name: str) -> float | None:
    """A model with an arm has been running at its own threshold, and goes on so."""
    comparison = report.comparisons[name]
    if (arm := ramp_arm(report, name)) and (arm.position.state != "stopped" or arm.advice.decision == "advance"):
        return report.models[name].model.threshold
    volume, judged = comparison.equal_volume, comparison.at_equal_volume
    if not volume or not judged or (volume.flags < FEWEST_FLAGS and comparison.verdict.outcome != "promote"):
        return None
    flags = judged.judged.get(name, judged.window)["flagged"].value or 0
    return judged.threshold if flags <= MOST_GROWTH_BY_TIES * volume.flags else None


def roll_back(engine: Engine, settings: Settings, by: str, reason: str | None) -> Promotion:
    """Undo the latest promotion that has not been undone."""
    reason = _for_the_record(reason)
    with engine.begin() as connection:
        promotions = standing(read_promotions(connection))
    if not promotions or promotions[-1].model != settings.champion:
        raise InputError(f"{settings.champion} is the champion by the settings file, so there is nothing to roll back.")
    name = promotions[-1].previous
    if name not in settings.models:
        raise InputError(f"{name}, the earlier champion, is no longer in the settings. Put it back first.")
    report = stored_report(engine, settings, Window())
    return _record(engine, settings, report, "rollback", name, by, reason)


def promotion_record(connection: Connection, number: int | None, format: str) -> str:
    """Give a promotion's record as it was stored: "html", "markdown", "json" or "text". None asks for the latest."""
    numbers = [promotion.number for promotion in read_promotions(connection)]
    if not numbers:
        raise InputError("No model has been promoted, so there is no record.")
    if (number := number or numbers[-1]) is None or number not in numbers:
        raise InputError(f"There is no promotion {number}. `shadow promote --history` lists them.")
    if (record := read_record(connection, number, format)) is None:
        raise InputError(
            f"Promotion {number} was made before records were kept. Its evidence is in the table shadow.promotions."
        )
    return record


def describe(promotion: Promotion) -> str:
    done = "promoted" if promotion.action == "promote" else "rolled back to"
    verdict = (promotion.evidence or {}).get("comparison", {}).get("verdict")
    arm = (promotion.evidence or {}).get("ramp", {}).get("comparisons", {}).get(promotion.model)
    policy = "by its rules" if promotion.threshold is None else f"threshold {promotion.threshold!r}"
    return (
        f"{promotion.made_at.astimezone(UTC):%Y-%m-%d %H:%M} UTC: {promotion.made_by} {done} {promotion.model} "
        f"(version {promotion.version or 'unknown'}, {policy}) in place of "
        f"{promotion.previous}, from {promotion.first_day}. The verdict was {verdict}."
        + (f" The advice of its ramp was {arm['advice']}." if arm else "")
        + (f" Reason: {promotion.reason}" if promotion.reason else "")
    )


def _record(
    engine: Engine, settings: Settings, report: Report, action: str, name: str, by: str, reason: str | None
) -> Promotion:
    shown, now = json.loads(render(report, "json")), datetime.now(UTC)
    evidence = {key: shown[key] for key in ("window", "labels", "models")} | {"comparison": shown["comparisons"][name]}
    if "ramp" in shown:
        evidence["ramp"] = {key: part for key, part in shown["ramp"].items() if key != "days"}
    # Rules are promoted as they are written.
    ships_threshold = action == "promote" and not settings.models[name].rules
    judged = _judged_threshold(report, name) if ships_threshold else None
    with engine.begin() as connection:
        lock(connection, "roles")
        if with_roles(connection, settings).champion != settings.champion:
            raise ShadowError("The champion changed meanwhile, so nothing was done. See `shadow promote --history`.")
        promotion = Promotion(
            action=action,
            model=name,
            version=report.models[name].model.version,
            threshold=settings.models[name].threshold if judged is None else judged,
            previous=settings.champion,
            champion_in_settings=settings.champion_in_file,
            first_day=(report.last or now.date()) + timedelta(1),
            made_by=by,
            made_at=now,
            reason=reason,
            evidence=evidence,
            overruled=policy_in_file(settings, name) if ships_threshold else None,
        )
        # A what-if that no consumer has seen yet goes on record first, as the past stays as it was judged.
        _publish_roles(connection, settings)
        promotion = record_promotion(connection, promotion)
        overruled = objection(report, name) if action == "promote" else None
        keep_record(connection, promotion, record_formats(promotion, report, settings, overruled))
        roles = with_roles(connection, settings)
        _publish_roles(connection, roles)
        _keep_deployments(connection, settings, roles)
        volume = report.comparisons[name].equal_volume
        data = asdict(promotion) | {"equal_volume_threshold": volume.threshold if volume else None}
        event = "model.promoted" if action == "promote" else "model.rolled_back"
        title, key = f"{name} is the champion", f"{event} {now.isoformat()}"
        announce(connection, settings, key, title, describe(promotion), event=event, data=data)
    return promotion


def _keep_deployments(connection: Connection, before: Settings, after: Settings) -> None:
    """Production goes on declining by the same model and threshold, until `shadow deployed` says otherwise."""
    for each in read_deployments(connection, before):
        moved = each.model in before.models and each.policy(before) != each.policy(after)
        record_deployments(connection, replace(each, threshold=each.policy(before).threshold) if moved else each)


def _publish_roles(connection: Connection, settings: Settings) -> None:
    for name, version in latest_versions(read_versions(connection)).items():
        if name in settings.models:
            register_version(connection, settings, name, version.version, {})
    publish(connection, settings)
