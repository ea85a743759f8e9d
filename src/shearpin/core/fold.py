"""This module folds the events of a run into its state.

Running, resuming and reporting all use the same `fold`, so they always agree.

The exam is hidden tests that a second agent writes from the goal. An attempt is one of several calls of
an agent in one turn.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, assert_never

from shearpin.core import events as ev
from shearpin.core.advice import Steer, mark_unused, mark_used
from shearpin.core.attempts.endings import combine_for_agent
from shearpin.core.attempts.fold import add_file_hashes, fold_attempts, make_attempts
from shearpin.core.exam.state import fold_exam
from shearpin.core.measuring.state import fold_measure
from shearpin.core.state import AgentStatus, EarlierEnd, RunState, Step
from shearpin.core.verdict import Verdict


def replay(events: Iterable[ev.Event]) -> RunState:
    """Build the state of a run from all of its events."""
    first, *rest = events
    if not isinstance(first, ev.Started):
        raise ValueError("a journal begins with the start of its run")
    baseline = Step(0, result="kept")
    state = RunState(
        first,
        first.spec,
        (baseline,),
        first.base,
        elapsed=first.elapsed,
        now=first.at,
        conditions=first.conditions,
    )
    for event in rest:
        state = fold(state, event)
    return state


def fold(state: RunState, event: ev.Event) -> RunState:
    """Return the state after one more event."""
    state = replace(state, elapsed=max(state.elapsed, event.elapsed), now=event.at)
    if isinstance(event, ev.ExamEvent):
        return _add_exam_event(state, event)
    if isinstance(event, ev.MeasureEvent):
        return _add_measure_event(state, event)
    if isinstance(event, ev.AttemptEvent):
        return fold_attempts(state, event, fold)
    match event:
        case ev.Started():
            raise ValueError("a run starts once")
        case ev.Resumed():
            return _resume(state, event)
        case ev.Noticed():
            # `dict.fromkeys` drops a duplicate and keeps the order.
            return replace(state, notices=tuple(dict.fromkeys((*state.notices, event.message))))
        case ev.TurnStarted():
            return _start_turn(state, event)
        case ev.Spent():
            return _update_step(state, event.turn, usage=event.usage)
        case ev.TurnEnded():
            return _end_turn(state, event)
        case ev.WaitStarted():
            return replace(state, waiting=event)
        case ev.WaitEnded():
            return replace(state, waiting=None)
        case ev.Retired():
            return replace(state, retired_agents=state.retired_agents | {event.agent})
        case ev.Judged():
            return _add_verdict(state, event)
        case ev.Settled():
            return _settle(_update_step(state, event.turn, result=event.result, why=event.why), event)
        case ev.Consented():
            state = replace(state, turn_to_retry=event.turn, attempt_to_retry=event.attempt)
            return replace(state, consents=(*state.consents, event), is_judging_only=True)
        case ev.TurnRetried():
            return _add_retry(replace(state, turn_to_retry=None, attempt_to_retry=None), event)
        case ev.Steered() | ev.RequestRefused():
            return _answer_request(state, event)
        case _:
            return _add_closing_event(state, event)


def _answer_request(state: RunState, event: ev.Steered | ev.RequestRefused) -> RunState:
    if isinstance(event, ev.Steered):
        state = replace(state, steers=(*state.steers, Steer(text=event.text, by=event.by)))
    return replace(state, answered_requests=state.answered_requests | {event.id})


def _add_closing_event(
    state: RunState, event: ev.StopAsked | ev.Delivered | ev.Ended | ev.Reviewed
) -> RunState:
    match event:
        case ev.StopAsked():
            return replace(state, stop=event)
        case ev.Delivered():
            return replace(state, delivery=event)
        case ev.Ended():
            return replace(state, end=event)
        case ev.Reviewed():
            return replace(state, review=event)
        case _:
            assert_never(event)


def _update_step(state: RunState, number: int, **fields: Any) -> RunState:
    steps = state.steps
    return replace(state, steps=(*steps[:number], replace(steps[number], **fields), *steps[number + 1 :]))


def _add_exam_event(state: RunState, event: ev.ExamEvent) -> RunState:
    """Fold an event into the exam's own state, and apply what it means for the rest of the run."""
    state = replace(state, exam=fold_exam(state.exam, event))
    match event:
        case ev.ExaminerEnded():
            call = state.exam.calls[-1]
            status = _make_agent_status(state, call.agent, event, bool(call.usage.tokens or call.usage.cost))
            return replace(state, agent_statuses={**state.agent_statuses, call.agent: status})
        case ev.ExamPrepared(problem=None):
            # If the checks pass at the baseline, judge it again, because the exam may show that there is work to do.
            baseline = state.steps[0].verdict
            return replace(state, is_verdict_stale=baseline is not None and baseline.passed)
        case ev.ExamTestDropped():
            state = replace(state, turn_to_retry=event.retry or state.turn_to_retry)
            return replace(_give_up_held_turns(state), is_verdict_stale=True, is_judging_only=True)
        case ev.ExamAdopted():
            # The snapshot with the exam's tests becomes the reference. The judge then protects those tests if
            # a person asks for changes.
            exam = replace(
                state.exam,
                last_verdict=state.steps[event.turn].verdict,
                turns_before_adoption=len(state.turns),
            )
            return replace(_give_up_held_turns(state), exam=exam, reference=event.snapshot)
        case _:
            return state


def _add_measure_event(state: RunState, event: ev.MeasureEvent) -> RunState:
    """Fold an event into the state of `[measure]`, and add what a turn's pairs have shown to that turn."""
    state = replace(state, measure=fold_measure(state.measure, event))
    if not isinstance(event, ev.Measured):
        return state
    step = state.steps[event.turn]
    assert step.verdict
    return _update_step(
        state,
        event.turn,
        verdict=step.verdict.model_copy(update={"findings": (*step.verdict.findings, *event.findings)}),
        worse=event.worse,
        progress=event.outcome == "gain" or (step.progress and not event.worse),
        repeats=event.repeats,
    )


def _give_up_held_turns(state: RunState) -> RunState:
    """Go back to the best snapshot. Any held turns after it were worse."""
    for held in (turn for turn in state.turns if turn.result == "held"):
        state = _update_step(state, held.number, result="reverted", progress=False)
    return replace(state, head=state.best)


def _replace_verdict(state: RunState, event: ev.Judged) -> RunState:
    state = _update_step(state, event.turn, verdict=event.verdict)
    if event.verdict.exam:
        # A later turn that changed nothing has the same files, so it must not go on showing a dropped test as failing.
        for turn in state.turns:
            if turn.parent == event.turn and turn.result == "unchanged":
                state = _update_step(state, turn.number, verdict=event.verdict)
    return state


def _add_verdict(state: RunState, event: ev.Judged) -> RunState:
    if state.is_verdict_stale and event.turn == state.head:
        # `head` was judged again after a resume. Replace its verdict, and keep the rest of the step.
        return _replace_verdict(replace(state, is_verdict_stale=False), event)
    repeats, progress = event.repeats, event.progress
    if repeats == "unrecorded":
        # The event is from a release that did not record `repeats`.
        repeats = None
        if not event.closer:
            repeats = _find_old_recurrence(state, state.steps[event.turn], event.verdict)
        progress = progress and repeats is None
    state = _update_step(state, event.turn, proposal=event.proposal, reference=event.reference)
    return _update_step(
        state, event.turn, verdict=event.verdict, worse=event.worse, progress=progress, repeats=repeats
    )


def _start_turn(state: RunState, event: ev.TurnStarted) -> RunState:
    step = Step(event.turn, parent=state.head, agent=event.agent)
    if isinstance(event, ev.AttemptsStarted):
        step = replace(step, attempts=make_attempts(step, event))
    return replace(state, steps=(*state.steps, step), steers=mark_used(state.steers, event.turn))


def _end_turn(state: RunState, event: ev.TurnEnded) -> RunState:
    step = state.steps[event.turn]
    statuses = dict(state.agent_statuses)
    for agent in {call.agent for call in step.calls}:
        calls = [call for call in step.calls if call.agent == agent]
        ends = [call.end or event for call in calls]
        did_work = any(call.usage.tokens or call.usage.cost for call in calls) or any(
            end.changes for end in ends
        )
        statuses[agent] = _make_agent_status(state, agent, combine_for_agent(ends), did_work)
    state = replace(state, agent_statuses=statuses, question=event.question)
    if event.ending == "set back" and not event.changes and not event.oversized:
        return _withdraw_turn(state, step)
    return _add_files(state, event)


def _withdraw_turn(state: RunState, step: Step) -> RunState:
    """Drop the latest turn's step, but keep what it spent."""
    usages = (*state.withdrawn_usage, *(call.usage for call in step.calls))
    steers = mark_unused(state.steers, step.number)
    return replace(state, steps=state.steps[:-1], withdrawn_usage=usages, steers=steers)


def _add_retry(state: RunState, event: ev.TurnRetried) -> RunState:
    if event.snapshot is None:
        return state
    original, number = state.get_work(event.original, event.attempt), len(state.steps)
    assert original.end
    # The retry keeps what the agent said of its work, but not how the agent's call ended.
    files = {"turn": number, "snapshot": event.snapshot, "changes": event.changes}
    call = {"ending": "finished", "question": None, "fatal": None, "setback": None, "quota": None}
    step = Step(
        number,
        parent=state.head,
        agent=original.agent,
        retry_of=original.number,
        retried_attempt=event.attempt,
    )
    state = replace(state, steps=(*state.steps, step))
    return _add_files(state, original.end.model_copy(update=files | call))


def _add_files(state: RunState, event: ev.TurnEnded) -> RunState:
    state, file_hashes = add_file_hashes(state, event)
    return _update_step(state, event.turn, end=event, file_hashes=file_hashes)


def _make_agent_status(
    state: RunState, agent: int, event: ev.TurnEnded | ev.ExaminerEnded, did_work: bool
) -> AgentStatus:
    setbacks_in_a_row = 0
    if event.ending == "set back":
        setbacks_in_a_row = 1
        earlier = state.agent_statuses.get(agent)
        if earlier and _is_overload(earlier.setback) == _is_overload(event.setback):
            setbacks_in_a_row += earlier.setbacks_in_a_row
    has_answered = state.has_answered(agent) or did_work
    return AgentStatus(event.at, event.setback, event.quota, setbacks_in_a_row, has_answered)


def _is_overload(setback: ev.RecordedSetback | None) -> bool:
    return setback is not None and setback.kind == "overload"


def _resume(state: RunState, event: ev.Resumed) -> RunState:
    state, turns_before_resume = _add_hosts(state, event.added_hosts), len(state.turns)
    if (
        _was_interrupted_in_final_measurement(state)
        and not event.answer
        and not isinstance(event, ev.ChangesRequested)
    ):
        # A resume normally restarts the count of turns without progress. Do not restart it here, so that the
        # run finishes that measurement and ends as it was going to.
        turns_before_resume = state.turns_before_resume
    if state.end:
        earlier_end = EarlierEnd(state.end.cause, len(state.turns))
        state = replace(
            state, earlier_ends=(*state.earlier_ends, earlier_end), measure=state.measure.forget_failures()
        )
    if isinstance(event, ev.ChangesRequested):
        state = replace(
            state, requests=(*state.requests, event), turns_before_request=len(state.turns), question=None
        )
    answers, question = state.answers, state.question
    if event.answer:
        answers += ((question or "", event.answer),)
    # Keep a question that the user has not been shown yet, because it must still reach them.
    if event.answer or (state.end and state.end.outcome == "escalated"):
        question = None

    # If the run had ended, forget the setbacks, because the person may have fixed the cause, and another
    # refusal costs nothing. Keep the quota, because it does cost something to run into paid credits, or into
    # the share that `reserve` leaves unused. If the run crashed instead, keep both, so that any wait goes on.
    statuses = dict(state.agent_statuses)
    if state.end:
        for agent, status in state.agent_statuses.items():
            statuses[agent] = replace(status, setback=None, setbacks_in_a_row=0)

    return replace(
        state,
        conditions=event.conditions,
        agent_statuses=statuses,
        is_verdict_stale=state.is_verdict_stale or state.awaits_help,
        is_judging_only=False,
        exam=replace(state.exam, fatal=None, committed=None),
        retired_agents=frozenset(),
        waiting=None,
        spec=state.spec.model_copy(update={"budget": event.budget}),
        turns_before_resume=turns_before_resume,
        question=question,
        answers=answers,
        stop=None,
        end=None,
    )


def _add_hosts(state: RunState, hosts: tuple[str, ...]) -> RunState:
    if hosts:
        # A check may give another answer once it can reach the hosts.
        return replace(state, spec=state.spec.add_hosts(hosts), is_verdict_stale=True)
    if state.end and state.end.cause == "host-refused":
        return replace(state, goes_on_without_blocked_hosts=True)
    return state


def _was_interrupted_in_final_measurement(state: RunState) -> bool:
    was_interrupted = state.end is None or state.end.outcome == "stopped"
    return was_interrupted and any(
        state.measure.get_pairs(stage, state.best) for stage in ("target", "final")
    )


def _settle(state: RunState, event: ev.Settled) -> RunState:
    """Move `best` and `head` according to a turn's result."""
    step = state.steps[event.turn]
    if event.result == "unchanged":
        return _update_step(state, event.turn, verdict=state.steps[state.head].verdict)
    if event.result == "held":
        return replace(state, head=event.turn)
    if event.result == "reverted" and step.verdict and step.verdict.violations:
        # Revert only this turn, which broke a boundary. Any held turns before it stay held.
        return _update_step(state, event.turn, progress=False)
    # Keep or revert the held turns together with this turn.
    held_turns = [turn for turn in state.turns if turn.result == "held"]
    for held in held_turns:
        why = ""
        if event.result != "kept":
            why = f"{held.why}, and no later turn made up for it"
        state = _update_step(state, held.number, result=event.result, why=why, progress=False)
    if event.result == "kept":
        return replace(state, best=event.turn, head=event.turn, reference=step.reference or state.reference)
    return _update_step(replace(state, head=state.best), event.turn, progress=False)


def _find_old_recurrence(state: RunState, step: Step, verdict: Verdict) -> int | None:
    """Work out `repeats` for an event from before `Judged` recorded it.

    Never change this function or its helper, because old journals must always replay the same way. The
    current rule is in `core/progress.py`.
    """
    if not step.end:
        return None
    for earlier in state.steps[: step.number]:
        if not earlier.verdict or earlier.result == "unchanged" or earlier.number == step.parent:
            continue
        if state.snapshot(earlier.number).tree == step.end.snapshot.tree:
            return earlier.number
        if _outline_old_failure(earlier.verdict) == _outline_old_failure(verdict) and any(
            earlier.file_hashes.get(path, state.baseline_hashes[path]) == new
            for path, (_, new) in step.end.changes.items()
        ):
            return earlier.number
    return None


def _outline_old_failure(verdict: Verdict) -> tuple[list[str], set[tuple[str, str | None]]]:
    return [check.signature for check in verdict.checks], {(f.rule, f.path) for f in verdict.violations}
