"""This module manages the exchange folder, through which files pass between Shearpin and the agent.

The agent finds its prompt, its failures, the checks' logs, its earlier notes, its reverted work and a way
to ask the judge there. It writes back its notes, its usage, its summary and any question.

The exam is hidden tests that one agent, the examiner, writes for another, the builder, which works on the goal.
"""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from shearpin.agents.protocol import Turn
from shearpin.core.attempts.budgets import divide_budget
from shearpin.core.consent.given import list_unused_consents
from shearpin.core.decisions.kinds import CallExaminer, StartTurn
from shearpin.core.findings import Finding
from shearpin.core.record import Record
from shearpin.core.text import head, strip_controls
from shearpin.core.turn_summaries import SUMMARY_LIMIT, tidy_summary
from shearpin.core.verdict import Verdict
from shearpin.loop import advisory_judge, prompt
from shearpin.loop.prompt import advice
from shearpin.loop.prompt.attempt import AttemptBrief, locate_failures_file
from shearpin.loop.prompt.consent import locate_consented_patch
from shearpin.loop.prompt.history import RevertedPatch
from shearpin.loop.recorder import RunRecorder
from shearpin.loop.run_folder import NOTES_LIMIT
from shearpin.system.files import read_untrusted, remove, write_durably
from shearpin.system.workspace.workspace import Workspace

QUESTION_LIMIT = 4000
AgentRole = Literal["builder", "examiner", "planner"]


@dataclass(frozen=True)
class TurnMaterial:
    """What an agent is given for a turn, beyond the state. `PromptInputs` explains most of these fields."""

    verdict: Verdict
    failures: Sequence[Finding]
    """The findings that the agent is to work on."""
    check_files: list[str]
    benchmark_files: list[str]
    patches: Sequence[RevertedPatch]
    attempt: AttemptBrief | None = None
    share: Verdict | None = None


def prepare_turn(
    recorder: RunRecorder,
    workspace: Workspace,
    decision: StartTurn,
    material: TurnMaterial,
    exam_files: list[str],
) -> Turn:
    """Fill a new exchange folder for a turn. `exam_files` are the exam's files that the builder has been given."""
    role: AgentRole = "planner" if recorder.state.spec.is_planning else "builder"
    attempt = material.attempt.number if material.attempt else None
    attempt_count = material.attempt.total if material.attempt else 1
    turn = start_exchange(recorder, workspace, role, decision.turn, decision, attempt_count)
    variables = {"SHEARPIN_ATTEMPT": str(attempt or 1), "SHEARPIN_FAILURES": str(locate_failures_file(turn))}
    turn = replace(turn, env={**turn.env, **variables})
    _write_failures(recorder, material.failures, turn)
    _copy_logs(recorder, material.verdict, turn)
    notes = read_untrusted(recorder.folder.notes, NOTES_LIMIT) or b""
    if notes:
        turn.notes.write_bytes(notes)
    if recorder.state.answers:
        answers = [f"Asked: {question}\nAnswer: {answer}\n" for question, answer in recorder.state.answers]
        (turn.exchange / "answers.md").write_bytes("\n".join(answers).encode(errors="replace"))

    if unused := list_unused_consents(recorder.state):
        patch = recorder.folder.store.diff(
            unused[0].old_tree, unused[0].reference.tree, "--patch", "--binary"
        )
        locate_consented_patch(turn).write_bytes(patch)

    advisory_judge.install(recorder.redacted_state, workspace, turn, exam_files)
    for reverted in material.patches:
        reverted.locate(turn).parent.mkdir(exist_ok=True)
        reverted.locate(turn).write_bytes(reverted.content)
    inputs = prompt.PromptInputs(
        turn,
        decision.timeout,
        material.verdict,
        notes.decode(errors="replace"),
        material.check_files,
        workspace.submodules,
        exam_files,
        material.patches,
        material.benchmark_files,
        material.attempt,
        material.share,
    )
    if recorder.state.steers:
        advice.locate_file(turn).write_bytes(advice.render_file(recorder.state).encode(errors="replace"))
    saved_prompt = recorder.folder.get_turn_file(turn.number, "prompt.md", attempt)
    write_prompt(recorder, turn, prompt.build(recorder.state, inputs), saved_prompt)
    return turn


class _FailureList(Record):
    """A wrapper that lets one call of `redact_record` redact all of the findings. There may be thousands."""

    findings: tuple[Finding, ...]


def _write_failures(recorder: RunRecorder, failures: Sequence[Finding], turn: Turn) -> None:
    redacted = recorder.redactor.redact_record(_FailureList(findings=tuple(failures)))
    locate_failures_file(turn).write_text(json.dumps(redacted.model_dump()["findings"]) + "\n")


def start_exchange(
    recorder: RunRecorder,
    workspace: Workspace,
    role: AgentRole,
    number: int,
    decision: StartTurn | CallExaminer,
    attempt_count: int = 1,
) -> Turn:
    """Make an empty exchange folder, and return what the agent needs to know.

    The examiner's `number` is 0. The budget that is left is divided by `attempt_count`.
    """
    turn = Turn(
        recorder.folder.id,
        number,
        workspace.root,
        workspace.temp_dir / "exchange",
        workspace.env,
        sandboxed=workspace.sandbox is not None,
        cost_left=decision.cost_left,
        answered_before=recorder.state.has_answered(decision.agent),
    )
    if workspace.sandbox:
        turn = replace(turn, written_at=workspace.sandbox.locate_writes)
    # Remove the old folder, because the agent may have altered it.
    remove(turn.exchange)
    (turn.exchange / "logs").mkdir(parents=True)
    workspace.cwd.mkdir(parents=True, exist_ok=True)
    variables = {
        "SHEARPIN_PROMPT": str(turn.prompt),
        "SHEARPIN_NOTES": str(turn.notes),
        "SHEARPIN_QUESTION": str(turn.question),
        "SHEARPIN_SUMMARY": str(turn.summary),
        "SHEARPIN_USAGE": str(turn.usage),
        "SHEARPIN_RUN": recorder.folder.id,
        "SHEARPIN_ROLE": role,
    }
    if number:
        variables["SHEARPIN_TURN"] = str(number)
    attempt_budget = divide_budget(recorder.state, attempt_count)
    variables["SHEARPIN_COST_LEFT"] = f"{attempt_budget.cost:f}"
    if attempt_budget.tokens is not None:
        variables["SHEARPIN_TOKENS_LEFT"] = str(attempt_budget.tokens)
    return replace(turn, env={**turn.env, **variables})


def write_prompt(recorder: RunRecorder, turn: Turn, text: str, saved_prompt: Path) -> None:
    """Write the prompt for the agent, and a copy of it at `saved_prompt` in the run's folder."""
    content = recorder.redactor.redact(text).encode(errors="replace")
    saved_prompt.parent.mkdir(exist_ok=True)
    turn.prompt.write_bytes(content)
    saved_prompt.write_bytes(content)


def _copy_logs(recorder: RunRecorder, verdict: Verdict, turn: Turn) -> None:
    for check in verdict.checks:
        with suppress(FileNotFoundError):
            log = (recorder.folder.verdicts / check.log).read_bytes()
            (turn.exchange / "logs" / check.log).write_bytes(recorder.redactor.redact_bytes(log))


def save_notes(recorder: RunRecorder, turn: Turn, destination: Path) -> None:
    """Copy the agent's notes to the run's folder, where they outlive a revert or a resume."""
    notes = read_untrusted(turn.notes, NOTES_LIMIT)
    if notes is None:
        return
    notes = recorder.redactor.redact_bytes(notes)
    saved_notes = read_untrusted(destination, NOTES_LIMIT) or b""
    if notes != saved_notes:
        write_durably(destination, notes)


def read_question(recorder: RunRecorder, turn: Turn) -> str | None:
    return head(_read_agents_text(recorder, turn.question, QUESTION_LIMIT), QUESTION_LIMIT) or None


def read_summary(recorder: RunRecorder, turn: Turn) -> str:
    return tidy_summary(turn.shortened(_read_agents_text(recorder, turn.summary, SUMMARY_LIMIT)))


def _read_agents_text(recorder: RunRecorder, path: Path, limit: int) -> str:
    """Return the redacted start of a file. The caller must cut it to `limit`."""
    # Read well past the limit, so that a secret at the limit is still found whole.
    data = read_untrusted(path, limit * 16) or b""
    text = strip_controls(data.decode("utf-8-sig", errors="replace"))
    return recorder.redactor.redact(text).strip()
