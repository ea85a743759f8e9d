"""This module judges a turn's attempts, merges them, and ends the turn with the chosen work.

An attempt is one of several calls of an agent in one turn. A candidate is an attempt, or a merge of several.
"""

from dataclasses import replace

from shearpin.core.attempts.candidates import focus_on, get_candidate
from shearpin.core.attempts.comparison import find_clashes, is_merge_better
from shearpin.core.attempts.endings import make_turn_end
from shearpin.core.attempts.fold import add_file_hashes
from shearpin.core.attempts.notes import merge_notes, merge_summaries
from shearpin.core.decisions.kinds import MergeAttempts
from shearpin.core.events import AttemptJudged, AttemptsMerged, Judged, TurnEnded
from shearpin.core.goal.tasks import read_task_list
from shearpin.core.state import Candidate, RunState, Step
from shearpin.core.text import one_line
from shearpin.core.turn_summaries import shorten_goal_to_subject
from shearpin.loop.agent_turn import shorten_hashes
from shearpin.loop.recorder import RunRecorder
from shearpin.loop.review.commit_messages import render_turn_message
from shearpin.loop.run_folder import read_notes_file
from shearpin.loop.step_judge import StepJudge
from shearpin.system.files import write_durably
from shearpin.system.git.tree_merge import carry_change

_MAX_CLASHES = 20


def judge_attempt(recorder: RunRecorder, judge: StepJudge, number: int) -> None:
    recorder.show_activity(f"running the checks on attempt {number}")
    state = recorder.state
    judged = _judge_candidate(state, judge, state.steps[-1].attempts[number - 1])
    recorder.record(AttemptJudged(attempt=number, judged=judged))


def merge_attempts(recorder: RunRecorder, judge: StepJudge, decision: MergeAttempts) -> None:
    """Merge some attempts, judge the result, and record how it compares with its parts."""
    recorder.show_activity("running the checks on the merged attempts")
    state, turn = recorder.state, recorder.state.steps[-1]
    event = AttemptsMerged(onto=decision.onto, added=decision.added)
    parts = [get_candidate(turn, decision.onto), *(turn.attempts[number - 1] for number in decision.added)]
    start, files = state.snapshot(turn.parent), state.get_work_snapshot(parts[0])
    for part in parts[1:]:
        tree = carry_change(recorder.folder.store, start.tree, state.get_work_snapshot(part).tree, onto=files)
        if tree is None:
            recorder.record(event.model_copy(update={"conflicting": part.attempt}))
            return
        files = files.model_copy(update={"tree": tree})
    end = _commit_merge(recorder, files.tree, (*decision.onto, *decision.added))
    state, file_hashes = add_file_hashes(state, end)
    candidate = Candidate((*decision.onto, *decision.added), merge=event)
    merge = Step(turn.number, turn.parent, end=end, file_hashes=file_hashes, candidate=candidate)
    judged = _judge_candidate(state, judge, merge)
    fields: dict[str, object] = {"end": end, "judged": judged}
    if not judged.verdict.violations:
        merged = judge.get_full_verdict(replace(merge, verdict=judged.verdict, reference=judged.reference))
        before = judge.get_full_verdict(state.steps[turn.parent])
        verdicts = [judge.get_full_verdict(part) for part in parts]
        clashes = find_clashes(before, verdicts, merged)[:_MAX_CLASHES]
        fields["clashes"] = tuple(one_line(recorder.redactor.redact(name)) for name in clashes)
        fields["is_better"] = is_merge_better(before, verdicts, merged, turn.is_split)
    recorder.record(event.model_copy(update=fields))


def end_turn(recorder: RunRecorder) -> None:
    """Make the chosen attempts' notes the run's, and record the turn's end."""
    turn = recorder.state.steps[-1]
    work, notes = get_candidate(turn, turn.chosen), _merge_notes(recorder, turn.chosen)
    assert work.end
    if notes != recorder.folder.read_notes():
        write_durably(recorder.folder.notes, notes.encode(errors="replace"))
    recorder.record(make_turn_end(turn, work.end))


def _judge_candidate(state: RunState, judge: StepJudge, step: Step) -> Judged:
    """Judge a candidate as a turn is judged.

    If another candidate of this turn had the same files, reuse its verdict, including the exam's result.
    """
    assert step.end
    turn = state.steps[-1]
    for other in (*turn.attempts, *turn.merges):
        if not other.end or not other.candidate or not other.candidate.judged:
            continue
        files = other.end.snapshot.tree, other.end.oversized, other.end.tasks
        if files == (step.end.snapshot.tree, step.end.oversized, step.end.tasks):
            return other.candidate.judged
    return judge.judge_step(focus_on(state, step), step.number, is_new_turn=True)


def _commit_merge(recorder: RunRecorder, tree: str, attempts: tuple[int, ...]) -> TurnEnded:
    """Commit the merged tree of some attempts, and return the end that the turn would have with it."""
    state, store, turn = recorder.state, recorder.folder.store, recorder.state.steps[-1]
    start = state.snapshot(turn.parent)
    ends = [attempt.end for attempt in turn.attempts if attempt.end and attempt.attempt in attempts]
    summary = merge_summaries([end.summary for end in ends], shorten_goal_to_subject(state))
    # The parent is the commit that the turn started from, because the judge reads a turn's own change from that.
    snapshot = store.commit(tree, start.commit, render_turn_message(state, summary))
    endings = {end.ending for end in ends}
    return TurnEnded(
        turn=turn.number,
        snapshot=snapshot,
        changes=shorten_hashes(store.list_changes(start.tree, snapshot.tree)),
        ending=endings.pop() if len(endings) == 1 else "finished",
        summary=summary,
        tasks=read_task_list(_merge_notes(recorder, attempts)),
    )


def _merge_notes(recorder: RunRecorder, attempts: tuple[int, ...]) -> str:
    folder, turn = recorder.folder, recorder.state.steps[-1].number
    versions = [read_notes_file(folder.locate_notes(turn, number)) for number in sorted(attempts)]
    return merge_notes(read_notes_file(folder.locate_starting_notes(turn)), versions)
