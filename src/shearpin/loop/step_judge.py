"""This module gives a step its verdict, with the exam's result, and says what that means for the run."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from shearpin.core.events import Judged
from shearpin.core.progress import TurnAssessment, assess_turn
from shearpin.core.state import RunState, Step
from shearpin.core.verdict import NO_VERDICT, Verdict
from shearpin.judging.judge import Judge
from shearpin.judging.request import JudgeRequest
from shearpin.loop.recorder import RunRecorder

if TYPE_CHECKING:
    from shearpin.loop.exam.exam_judge import ExamJudge


class StepJudge:
    def __init__(self, recorder: RunRecorder, judge: Judge, get_exam_judge: Callable[[], ExamJudge]) -> None:
        self._recorder, self._judge, self._get_exam_judge = recorder, judge, get_exam_judge

    def judge_step(self, state: RunState, number: int, is_new_turn: bool) -> Judged:
        """Judge a step's snapshot and, for a new turn, compare it with the earlier ones.

        `state` may have an attempt, or a merge of attempts, in the place of its latest turn.
        """
        step = state.steps[number]
        oversized = {}
        if step.end:
            oversized = step.end.oversized
        # `before` is the verdict on `parent`, the snapshot that the turn started from.
        before = parent = consented = proposal = None
        if is_new_turn:
            before, parent = self.get_full_verdict(state.steps[step.parent]), state.snapshot(step.parent)
            from shearpin.loop.consent.turns import find_consented_reference

            consented = find_consented_reference(state, self._recorder.folder.store, number)
        # `is_final` makes the judge run every trial. That is needed after a consent, because the judge may have
        # stopped at the first broken boundary, without testing the others.
        final = not is_new_turn or consented is not None
        request = JudgeRequest(state.snapshot(number), consented or state.reference, before, final, oversized)
        verdict, exam = self._judge.judge_snapshot(request), self._recorder.state.exam
        if exam.is_in_force or exam.adopted:
            verdict = self._get_exam_judge().add_result(request.snapshot, verdict, parent)
        assessment = TurnAssessment()
        if before is not None:
            best = self.get_full_verdict(state.steps[state.best])
            assessment = assess_turn(state, number, verdict, before, best)
            from shearpin.loop.consent.turns import propose_consent

            proposal = propose_consent(self._recorder, self._judge, request.snapshot, verdict)

        # Redact the verdict, because its findings quote the snapshot, which may hold a secret.
        redacted = self._recorder.redactor.redact_record(verdict.abridge())
        return Judged(
            turn=number, verdict=redacted, proposal=proposal, reference=consented, **assessment._asdict()
        )

    def get_full_verdict(self, step: Step) -> Verdict:
        """Return a step's complete verdict, which the judge has cached. The state holds only an abridged one."""
        state = self._recorder.state
        reference = state.reference
        if step.candidate and step.reference:
            reference = step.reference
        request = JudgeRequest.standalone(state.get_work_snapshot(step), reference)
        # The judge knows nothing of the exam, so take the exam's result from the state, which holds all of it.
        recorded = step.verdict or NO_VERDICT
        return self._judge.judge_snapshot(request).model_copy(update={"exam": recorded.exam})
