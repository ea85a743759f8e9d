"""This package builds the agent's prompt from the state, anew for each turn.

Apart from the goal and a person's advice, a prompt is never longer than `LIMIT` bytes.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from shearpin.agents.protocol import Turn
from shearpin.core.state import RunState
from shearpin.core.text import head, one_line, strip_controls, tail
from shearpin.core.verdict import Verdict
from shearpin.loop.prompt import advice, exam, failures, goal, history, instructions, measure
from shearpin.loop.prompt.attempt import AttemptBrief, render_attempt
from shearpin.loop.prompt.consent import render_consents

LIMIT = 11_800
_MIN_NOTES_BYTES = 2000
"""The notes always get this much room, if they need it."""
_MIN_CHECKS_BYTES = 2000
"""To show the notes whole, the section on the checks may shrink to this size.

The agent can read the omitted failures in the logs.
"""


@dataclass(frozen=True)
class PromptInputs:
    """What the prompt needs beyond the state."""

    turn: Turn
    timeout: float
    """The seconds that this turn may take. That is less than `turn_timeout` near the end of `max_time`."""
    verdict: Verdict
    """The complete verdict on the snapshot that the turn starts from."""
    notes: str
    """The notes that the agent wrote in earlier turns."""
    check_files: list[str]
    """The files that the checks execute."""
    submodules: list[str]
    exam_files: Sequence[str] = ()
    """The exam's files that have been written into the builder's checkout."""
    patches: Sequence[history.RevertedPatch] = ()
    benchmark_files: Sequence[str] = ()
    attempt: AttemptBrief | None = None
    share: Verdict | None = None
    """The verdict with only this attempt's share of the failures, if the turn is split."""


def build(state: RunState, inputs: PromptInputs) -> str:
    """Return the prompt. Each section has its own limit in bytes, but the checks and notes share the rest."""
    turn, verdict = inputs.turn, inputs.verdict
    before = [
        instructions.render_role(state.spec),
        instructions.render_method(state, turn, inputs.timeout),
        render_attempt(inputs.attempt, turn),
        head(instructions.render_rules(state, verdict, inputs.check_files, inputs.submodules), 4200),
        _render_answers(state, turn),
        render_consents(state, turn),
        history.render_recurrence(state),
        measure.render_figure(state, inputs.benchmark_files),
        exam.render_exam(state, verdict, turn, inputs.exam_files),
    ]
    after = [
        # With `[measure]`, the section on the figure already lists every turn, so this section can be
        # shorter.
        head(history.render_earlier_turns(state), 1000 if state.spec.measure else 2200),
        history.render_patches(state, turn, inputs.patches),
    ]
    # Count a blank line after each section, and keep a margin of 20 bytes.
    used_bytes = sum(len(section.encode(errors="replace")) + len("\n\n") for section in (*before, *after))
    room = LIMIT - used_bytes - 20
    checks, notes = _render_checks_and_notes(inputs, room)
    body = "\n\n".join(filter(None, (*before, checks, *after, notes)))
    sections = goal.render_goal(state), advice.render_section(state, turn), head(body, LIMIT)
    return "\n\n".join(filter(None, sections)) + "\n"


def _render_answers(state: RunState, turn: Turn) -> str:
    """Show the latest answer that a person gave, with the question if there was one."""
    if not state.answers:
        return ""
    question, answer = state.answers[-1]
    lines = []
    if question:
        lines.append(f"Asked: {one_line(question, 300)}")
    lines.append(f"Answer: {head(strip_controls(answer), 1000)}")
    is_truncated = lines[-1].endswith("…")
    if len(state.answers) > 1 or is_truncated:
        lines.append(f"Read all of their answers, in full, in {turn.exchange / 'answers.md'}")
    return "# From the person\n\n" + "\n".join(lines)


def _render_checks_and_notes(inputs: PromptInputs, room: int) -> tuple[str, str]:
    """Return the sections on the checks and on the notes, which share `room` bytes.

    The notes are shown whole if that leaves enough room for the checks. Otherwise their middle is cut
    out.
    """
    logs, verdict = inputs.turn.exchange / "logs", inputs.share or inputs.verdict
    notes = strip_controls(inputs.notes).strip()
    notes_section = f"# Your notes\n\n{notes}" if notes else ""
    notes_bytes = len(notes_section.encode())
    checks = failures.render_checks(verdict, logs, room - min(notes_bytes, _MIN_NOTES_BYTES))
    checks_bytes = len(checks.encode())
    if notes_bytes <= max(room - checks_bytes, _MIN_NOTES_BYTES):
        return checks, notes_section
    if notes_bytes <= room - _MIN_CHECKS_BYTES:
        return failures.render_checks(verdict, logs, room - notes_bytes), notes_section
    gap = f"\n(The middle is left out: read {inputs.turn.notes}, and shorten it.)\n"
    half = (max(room - checks_bytes, _MIN_NOTES_BYTES) - len(gap.encode())) // 2
    return checks, head(notes_section, half) + gap + tail(notes, half)
