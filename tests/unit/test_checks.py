"""The checks on the evidence, in the proving ground's worlds."""

import json
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl
import pytest

import shadow
from harness.proving_ground import rows
from harness.proving_ground.hazards import BAND_WIDTH
from harness.proving_ground.stored import Stored
from harness.proving_ground.trials import DECIDED, judgements, try_out
from harness.proving_ground.world import Hazard, Plan, Stage, World
from shadow.analysis.comparison.checks import CHECKS
from shadow.domain.window import Window
from shadow.errors import InputError
from shadow.reports.chapters.checks import QUESTIONS
from shadow.reports.render import render
from shadow.services.evaluate import Evaluation
from tests.support.worlds import BETTER, CUT, WORSE, comparison, evidence_of, payments

SEED, LAST_DAY = 7, Plan().days
OURS = pl.col("score:champion") >= CUT


def judged(row, gap, day=LAST_DAY):
    [judgement] = judgements(Stored(World(Plan(hazards=rows.switches(row, SEED), gaps=(gap,)), SEED)), day)
    return judgement


@pytest.mark.parametrize(
    ("check", "row", "gap", "unchecked"),
    [
        ("still_works", "The challenger's features broke", 0.2, "promote"),
        ("still_works", "The challenger has stopped flagging", 0.2, "promote"),
        ("labels_reach", "One processor's chargebacks are missing", 0.1, "promote"),
        ("labels_reach", "Two weeks of chargebacks are missing", -0.1, "keep"),
        ("labels_reach", "30% of ids do not match", 0.1, "promote"),
        ("holdout", "A holdout of 5% that is stated as 10%", 0.05, "promote"),
        ("analysts", "Analysts miss half of the frauds, with reviews", 0.0, "promote"),
        ("jump", "70% of flagged frauds cancelled unseen", 0.0, "promote"),
        ("jump", "An unstated step-up band", 0.0, "keep"),
        ("jump", "The challenger already declines half of its flags", 0.0, "keep"),
        ("issuer", "Issuer declines, with reviews", 0.0, "keep"),
        ("repeat_attempts", "Cards blocked after a flagged fraud", 0.02, "promote"),
        ("repeat_attempts", "Fraudsters retry after a flag", 0.0, "keep"),
    ],
)
def test_a_check_holds_back_a_verdict_that_its_hazard_could_have_made(check, row, gap, unchecked):
    judgement = judged(row, gap)
    verdict, failed = judgement.verdict, {each.name: each for each in judgement.verdict.failed_checks}
    assert judgement.unchecked.outcome == unchecked
    assert verdict.outcome not in DECIDED and check in failed
    assert failed[check].found and failed[check].cause and failed[check].next_step
    assert verdict.recall_difference.basis == verdict.monthly_saving.basis == "unknown"


def test_days_scored_in_hindsight_give_no_verdict_and_are_dropped_once_enough_live_ones_are_in():
    early, late = (judged("A backtest on unstated training days", 0.0, day) for day in (60, LAST_DAY))
    assert (early.unchecked.outcome, early.verdict.outcome) == ("promote", "unknowable")
    assert "trained_through" in early.verdict.next_step
    assert (len(late.trial.days), late.verdict.outcome, late.verdict.failed_checks) == (35, "not_yet", [])


@pytest.mark.parametrize(
    ("check", "row", "words"),
    [
        (
            "reporting_speed",
            "The challenger's frauds are reported sooner",
            "only challenger 1 flags are reported sooner",
        ),
        ("equal_volume", "The challenger's scale drifts", "less of the fraud than with one threshold"),
        ("failures", "The challenger fails on hard rows", "counted as not flagged"),
    ],
)
def test_a_symptom_that_cannot_have_made_the_verdict_is_named_and_passes(check, row, words):
    verdict = judged(row, -0.15).verdict
    [found] = [each for each in verdict.checks if each.name == check]
    assert verdict.outcome == "keep" and found.passed and words in found.found


@pytest.mark.parametrize("row", rows.SOUND)
def test_where_nothing_is_wrong_the_right_verdicts_stand(row):
    worse, equal, better = try_out(Plan(hazards=rows.switches(row, SEED)), SEED, [LAST_DAY])
    assert (worse.right, equal.wrong, better.right) == (True, False, True)


@pytest.mark.parametrize("row", [*rows.UNSOUND, *rows.MIXTURES])
def test_no_hazard_gives_a_wrong_verdict(row):
    assert not any(each.wrong for each in try_out(Plan(hazards=rows.switches(row, SEED)), SEED, [LAST_DAY]))


def test_two_worlds_with_opposite_truths_give_one_evidence_so_the_verdict_states_its_assumption():
    [row] = rows.AMBIGUOUS
    plan = Plan(hazards=rows.switches(row, SEED), gaps=(-0.02,))
    lossy, sound = World(plan, SEED), World(plan, SEED)
    # In the second, the payments that were never disputed were good, so no label is lost.
    sound.rows.fraud &= np.isfinite(sound.rows.delay)

    def only_caught_by(world, model):
        flags = world.action_of(model) > world.action_of(1 - model)
        return (flags & world.rows.fraud & (world.rows.day >= 0)).sum()

    assert only_caught_by(lossy, 1) < only_caught_by(lossy, 0) and only_caught_by(sound, 1) > only_caught_by(sound, 0)
    [first], [second] = (judgements(Stored(world), LAST_DAY) for world in (lossy, sound))
    assert first.trial.evidence.labels.equals(second.trial.evidence.labels) and first.verdict == second.verdict
    assert "reported alike" in first.verdict.tipping_point.sentence


def test_the_tipping_point_is_the_number_of_frauds_that_would_level_the_models():
    payment_rows = payments(days=40, skill=BETTER)
    result = comparison(evidence_of(payment_rows, today=200))
    theirs, frauds = pl.col("score:challenger") >= result.equal_volume.threshold, payment_rows.filter("fraud")
    only_ours, only_theirs = frauds.filter(OURS, ~theirs).height, frauds.filter(~OURS, theirs).height
    tipping = result.verdict.tipping_point
    assert (tipping.model, tipping.frauds) == ("champion", only_theirs - only_ours)
    assert tipping.share == pytest.approx(1 - only_ours / only_theirs)


def test_a_waived_check_is_still_shown_and_holds_nothing_back():
    unstated = payments(skill=WORSE, approved=0.2).with_columns(declined=False, propensity=1.0)
    evidence = evidence_of(unstated)
    assert "jump" in {check.name for check in comparison(evidence).verdict.failed_checks}
    verdict = comparison(replace(evidence, waived_checks=frozenset(CHECKS))).verdict
    [jump] = [check for check in verdict.checks if check.name == "jump"]
    assert verdict.outcome == "promote" and jump.found.endswith("The settings waive this check.")


def test_every_check_has_its_question_and_its_place_in_the_manual(request):
    page = (request.config.rootpath / "docs/checks.md").read_text()
    assert list(QUESTIONS) == list(CHECKS) and all(f"| `{name}` |" in page for name in CHECKS)


def test_a_check_that_doubts_the_counts_of_fraud_withdraws_the_figures_and_keeps_the_volumes():
    unstated = payments(skill=WORSE, approved=0).with_columns(declined=False, propensity=1.0)
    report = json.loads(render(Evaluation(evidence_of(unstated), Window("period")).report(curves=False), "json"))
    champion, comparison = report["models"]["champion"], report["comparisons"]["challenger"]
    assert [check["name"] for check in comparison["checks"] if not check["passed"]] == ["jump"]
    assert champion["precision"]["value"] is None and '"jump"' in champion["precision"]["reason"]
    assert champion["flagged"] == unstated.filter(OURS).height


def test_a_file_with_unstated_declines_gets_no_verdict_unless_the_check_is_waived():
    frame = payments(days=30, skill=WORSE, approved=0).select(
        is_fraud=pl.col("fraud") & ~pl.col("declined"), prod="score:champion", v2="score:challenger"
    )
    compare = partial(shadow.compare, frame, label="is_fraud", champion="prod", challengers="v2", threshold=CUT)
    [failed] = compare().checks.filter(passed=False).iter_rows(named=True)
    assert (failed["name"], compare().verdicts) == ("jump", {"v2": "unknowable"})
    assert "decision" in failed["next_step"] and "--" not in failed["next_step"]
    assert compare(waived_checks="jump").verdicts == {"v2": "promote"}
    with pytest.raises(InputError, match='"jmup" is no check'):
        compare(waived_checks="jmup")


@pytest.mark.parametrize(("is_attack", "outcome"), [(False, "promote"), (True, "not_yet")])
def test_the_champions_extra_flags_hold_a_promotion_back_unless_they_pass_their_challenges(is_attack, outcome):
    def more_in_the_band(world):
        extra = world.new_good(np.arange(LAST_DAY - 4, LAST_DAY).repeat(150))
        extra.scores[:], extra.scores[:, 0] = 0, world.cuts[0] + 0.2
        extra.fraud[:], extra.delay[:] = is_attack, 30 if is_attack else np.inf
        world.rows += extra

    plan = Plan(hazards=(*rows.STEP_UP_BAND, Hazard(Stage.TRAFFIC, more_in_the_band)), gaps=(0.15,))
    [judgement] = judgements(Stored(World(plan, SEED)), LAST_DAY)
    [check] = [each for each in judgement.verdict.checks if each.name == "still_works"]
    assert (judgement.unchecked.outcome, judgement.verdict.outcome) == ("promote", outcome)
    assert check.found.startswith("In the last 4 days") and check.passed != is_attack


def test_a_challenger_whose_band_holds_only_good_payments_is_refused_and_not_taken_for_lost_labels():
    def waves_the_bands_frauds_through(world):
        scores, cut = world.rows.scores, world.cuts[0]
        scores[:, 1] = np.where(world.rows.fraud & (scores[:, 0] < cut + BAND_WIDTH), 0, scores[:, 0])

    plan = Plan(hazards=(*rows.STEP_UP_BAND, Hazard(Stage.TRAFFIC, waves_the_bands_frauds_through)), gaps=(0.0,))
    [judgement] = judgements(Stored(World(plan, SEED)), LAST_DAY)
    [jump] = [each for each in judgement.verdict.checks if each.name == "jump"]
    assert judgement.verdict.outcome == "keep" and jump.found.endswith("cannot have made the verdict.")


def test_young_days_borrow_no_fraud_from_days_that_the_challenger_may_know_by_heart():
    judgement = judged("A backtest on unstated training days", 0.0)
    weighted = judgement.case.lead.frauds.filter(pl.col("weight") > 0)
    assert weighted["day"].min() == judgement.trial.days[0]
