"""This module decides which attempts of a turn are judged, measured and merged, and which become the turn's work.

An attempt is one of several calls of an agent, and a candidate is an attempt or a merge of several. The best
attempt is taken first. Every other attempt that made progress is then merged onto the work so far, and stays
only if the merge is better than that work. So if two attempts conflict, or fail only when combined, just the
attempt that was added later is dropped.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

from shearpin.core import events as ev
from shearpin.core.attempts.candidates import focus_on, get_candidate, list_numbers
from shearpin.core.attempts.comparison import compute_gain, rank_attempts
from shearpin.core.attempts.descriptions import name_attempts
from shearpin.core.decisions.keep_or_revert import keep_or_revert_turn
from shearpin.core.decisions.kinds import (
    AttemptDecision,
    Decision,
    EndAttempts,
    JudgeAttempt,
    KeepOrRevertTurn,
    MergeAttempts,
    RecordForAttempts,
    RecordMeasurement,
    TakePair,
)
from shearpin.core.state import RunState, Step
from shearpin.core.text import format_list, one_line

SearchRule = Callable[[RunState], Decision]
"""Decides for a run with `[measure]` whose latest turn has yet to be measured."""

_NOT_MEASURED = "could not be measured, for lack of time or of a figure to compare with"


def advance_attempts(state: RunState, search: SearchRule) -> AttemptDecision | TakePair | None:
    """Return the next thing to do for the latest turn's attempts, or None if there is nothing."""
    turn = state.steps[-1]
    if not turn.attempts or turn.result or not all(attempt.end for attempt in turn.attempts):
        return None
    if not turn.chosen:
        return _advance_choice(state, search)
    if turn.end is None:
        return EndAttempts()
    chosen = get_candidate(turn, turn.chosen).candidate
    assert chosen
    if chosen.judged and turn.verdict is None:
        return RecordForAttempts(chosen.judged)
    if chosen.measured and turn.number not in state.measure.turns:
        return RecordForAttempts(chosen.measured)
    return None


def _advance_choice(state: RunState, search: SearchRule) -> AttemptDecision | TakePair:
    changed = [attempt for attempt in state.steps[-1].attempts if _has_changes(attempt)]
    for attempt in changed:
        if attempt.verdict is None:
            return JudgeAttempt(_get_number(attempt))

    distinct, reasons = _drop_duplicates(changed)
    for attempt in distinct:
        if decision := _measure(state, attempt, search):
            return decision
    if improving := [attempt for attempt in distinct if _is_improving(state, attempt)]:
        outcome = _merge(state, rank_attempts(state, improving), reasons, search)
        if not isinstance(outcome, Step):
            return outcome
    else:
        outcome = _pick_without_progress(state, distinct)
    chosen_numbers = list_numbers(outcome)
    for attempt in distinct:
        reasons.setdefault(_get_number(attempt), _explain_no_progress(state, attempt))
    dropped = {number: why for number, why in sorted(reasons.items()) if number not in chosen_numbers}
    return RecordForAttempts(ev.AttemptsChosen(chosen=chosen_numbers, dropped=dropped))


def _has_changes(step: Step) -> bool:
    return step.end is not None and bool(step.end.changes or step.end.oversized)


def _drop_duplicates(attempts: Sequence[Step]) -> tuple[list[Step], dict[int, str]]:
    """Drop each attempt that left the same files as an earlier attempt.

    Return the remaining attempts, and the reason for each dropped attempt by its number.
    """
    firsts: dict[object, Step] = {}
    reasons = {}
    for attempt in attempts:
        assert attempt.end
        first = firsts.setdefault((attempt.end.snapshot.tree, *attempt.end.oversized), attempt)
        if first is not attempt:
            reasons[_get_number(attempt)] = f"made the same change as {name_attempts(list_numbers(first))}"
    return list(firsts.values()), reasons


def _settle_as_turn(state: RunState, step: Step) -> KeepOrRevertTurn | None:
    """Return the result that a candidate would get as a turn, or None if it would have to be measured first."""
    return keep_or_revert_turn(state.spec.budget, focus_on(state, step), step)


def _measure(state: RunState, step: Step, search: SearchRule) -> RecordForAttempts | TakePair | None:
    """Return the next step in measuring a candidate, or None if it need not or cannot be measured."""
    if _settle_as_turn(state, step):
        return None
    attempts = list_numbers(step)
    if earlier := _find_failed_measurement(state, step):
        return RecordForAttempts(ev.CandidateMeasured(attempts=attempts, event=earlier))
    match search(focus_on(state, step)):
        case TakePair(stage="turn") as decision:
            return replace(decision, attempts=attempts)
        case RecordMeasurement(ev.Measured() as event):
            return RecordForAttempts(ev.CandidateMeasured(attempts=attempts, event=event))
        case _:
            return None


def _find_failed_measurement(state: RunState, step: Step) -> ev.Measured | None:
    """Return the measurement of an earlier dropped attempt that had the same files and proved no gain.

    It is reused, because measuring the same files again could show a gain by luck.
    """
    tree = state.get_work_snapshot(step).tree
    for turn in state.steps[state.turns_before_request + 1 : -1]:
        for earlier in turn.dropped_attempts:
            measured = state.get_measured(earlier)
            is_same = state.get_work_snapshot(earlier).tree == tree
            if is_same and measured and measured.against == state.best and measured.outcome != "gain":
                return measured.model_copy(update={"turn": step.number})
    return None


def _is_improving(state: RunState, step: Step) -> bool:
    assert step.verdict
    return step.progress and not step.verdict.violations and _settle_as_turn(state, step) is not None


def _merge(
    state: RunState, ranked: list[Step], reasons: dict[int, str], search: SearchRule
) -> Step | AttemptDecision | TakePair:
    """Return the merged work, or the decision that must be carried out before the merging can go on.

    For each attempt that is left out, the reason is added to `reasons`. This function starts from the
    beginning at every decision, and looks up in the state the merges that are already done.
    """
    turn = state.steps[-1]
    whole = _merge_at_once(state, ranked)
    if isinstance(whole, MergeAttempts):
        return whole
    if whole:
        work, others = whole, [step for step in ranked if step.attempt not in list_numbers(whole)]
    else:
        work, *others = _put_possible_cheats_last(turn, ranked)
    for attempt in others:
        onto, added = list_numbers(work), list_numbers(attempt)
        if _is_enough(state, work):
            reasons[_get_number(attempt)] = f"was not needed beside {name_attempts(onto)}"
            continue
        merge = _find_merge(turn, onto, added)
        if merge is None:
            return MergeAttempts(onto, added)
        if _find_flaw_in_checks(work, merge) is None and (decision := _measure(state, merge, search)):
            return decision
        if flaw := _find_flaw(state, work, merge):
            reasons[_get_number(attempt)] = flaw
        else:
            work = merge
    return work


def _merge_at_once(state: RunState, ranked: list[Step]) -> Step | MergeAttempts | None:
    """Return one merge of all the attempts that do not conflict, or None if they must be added one by one.

    Attempts with separate shares nearly always fit together. Judging them all at once is then cheaper than
    judging a merge after each added attempt.
    """
    turn, leader = state.steps[-1], ranked[0]
    if not turn.is_split or state.spec.measure or _is_enough(state, leader):
        return None
    onto, added = list_numbers(leader), tuple(_get_number(step) for step in ranked[1:])
    while len(added) > 1:
        whole = _find_merge(turn, onto, added)
        if whole is None:
            return MergeAttempts(onto, added)
        assert whole.candidate and whole.candidate.merge
        conflicting = whole.candidate.merge.conflicting
        if conflicting is None:
            return whole if _find_flaw(state, leader, whole) is None else None
        added = tuple(number for number in added if number != conflicting)
    return None


def _get_number(attempt: Step) -> int:
    assert attempt.attempt
    return attempt.attempt


def _is_enough(state: RunState, work: Step) -> bool:
    """Return True if no merge could be better than this work."""
    return work.verdict is not None and work.verdict.passed and not state.spec.measure


def _find_merge(turn: Step, onto: tuple[int, ...], added: tuple[int, ...]) -> Step | None:
    for step in turn.merges:
        merge = step.candidate.merge if step.candidate else None
        if merge and (merge.onto, merge.added) == (onto, added):
            return step
    return None


def _put_possible_cheats_last(turn: Step, ranked: list[Step]) -> list[Step]:
    """Move to the end each attempt that changed a file in which a merge broke a boundary.

    Some cheats are detected only once all the checks pass, and the attempt that was added last is then
    dropped. So the suspect must be added last, or an honest attempt would be dropped in its place.
    """
    refused = {finding.path for merge in turn.merges if merge.verdict for finding in merge.verdict.violations}
    return sorted(ranked, key=lambda step: step.end is not None and not refused.isdisjoint(step.end.changes))


def _find_flaw_in_checks(work: Step, merge: Step) -> str | None:
    """Say why a merge onto `work` is of no use, or return None. The benchmark's figure is not considered."""
    assert merge.candidate and merge.candidate.merge and work.end and work.verdict
    event, others = merge.candidate.merge, name_attempts(list_numbers(work))
    if merge.end is None or merge.verdict is None:
        return f"conflicts with {others}"
    if violations := merge.verdict.violations:
        rules = ", ".join(dict.fromkeys(finding.rule for finding in violations))
        return f"broke a boundary together with {others}: {rules}"
    if event.clashes:
        return f"fails together with {others}: {one_line(format_list(event.clashes), 240)}"
    has_new_files = merge.end.snapshot.tree != work.end.snapshot.tree
    if event.is_better or (has_new_files and work.verdict.passed and merge.verdict.passed):
        return None
    return f"brought no further progress to {others}"


def _find_flaw(state: RunState, work: Step, merge: Step) -> str | None:
    """Say why a merge is not taken in place of `work`, or return None if it is."""
    if flaw := _find_flaw_in_checks(work, merge):
        return flaw
    if _settle_as_turn(state, merge) is None:
        return _NOT_MEASURED
    old, new = state.get_measured(work), state.get_measured(merge)
    if new and (merge.worse or (old and compute_gain(state, new) <= compute_gain(state, old))):
        return f"added no gain to {name_attempts(list_numbers(work))}"
    return None


def _pick_without_progress(state: RunState, changed: Sequence[Step]) -> Step:
    """Choose the attempt that stands for a turn in which none improved. The turn then gets that attempt's result."""
    results = {list_numbers(step): _settle_as_turn(state, step) for step in changed}
    # None stands for an attempt that could not be measured.
    for wanted in ("kept", "held", None):
        steps = []
        for step in changed:
            settlement = results[list_numbers(step)]
            if (settlement.result if settlement else None) == wanted:
                steps.append(step)
        if steps:
            return rank_attempts(state, steps)[0]
    if changed:
        # Prefer a refusal that a person could consent to, because the run may need that change. Next prefer
        # work that repeats no earlier turn, so that the run does not count as stuck while any attempt tries
        # something new.
        return min(changed, key=lambda step: (step.proposal is None, step.repeats is not None))

    def rank_idle(step: Step) -> tuple[bool, bool, int]:
        """Prefer an attempt that finished, then one that did not fail, and then the fewest open tasks."""
        assert step.end
        open_count = step.end.tasks.open_count if step.end.tasks else 0
        return step.end.ending != "finished", bool(step.end.failure_status or step.end.fatal), open_count

    return min(state.steps[-1].attempts, key=rank_idle)


def _explain_no_progress(state: RunState, attempt: Step) -> str:
    settlement = _settle_as_turn(state, attempt)
    if settlement is None:
        return _NOT_MEASURED
    if settlement.result == "kept":
        return "made no progress"
    return settlement.why
