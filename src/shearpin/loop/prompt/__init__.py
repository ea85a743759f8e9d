"""This package builds the agent's prompt from the state, anew for each turn.

Apart from the goal, a prompt is never longer than `LIMIT` bytes.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from shearpin.agents.protocol import Turn
from shearpin.core.state import RunState
from shearpin.core.text import head, one_line, strip_controls, tail
from shearpin.core.verdict import Verdict
from shearpin.loop.prompt import exam, failures, goal, history, instructions

LIMIT = 11_800


@dataclass(frozen=True)
class PromptInputs:
    """What the prompt needs beyond the state."""

    turn: Turn
    verdict: Verdict
    """The complete verdict on the snapshot that the turn starts from."""
    notes: str
    """The notes that the agent wrote in earlier turns."""
    check_files: list[str]
    """The files that the checks execute."""
    submodules: list[str]
    exam_files: Sequence[str] = ()
    """The exam's files that have been written into the builder's checkout."""


def build(state: RunState, inputs: PromptInputs) -> str:
    """Return the prompt. Each section has its own limit in bytes, but the checks get the room that is left."""
    turn, verdict = inputs.turn, inputs.verdict
    before = [
        instructions.render_role(state.spec),
        instructions.render_method(state, turn),
        head(instructions.render_rules(state, verdict, inputs.check_files, inputs.submodules), 4200),
        _render_answers(state, turn),
        history.render_recurrence(state),
        exam.render_exam(state, verdict, turn, inputs.exam_files),
    ]
    after = [head(history.render_earlier_turns(state), 2200), _render_notes(inputs.notes)]
    # Count a blank line after each section, and keep a margin of 20 bytes.
    used_bytes = sum(len(section.encode(errors="replace")) + len("\n\n") for section in (*before, *after))
    room = LIMIT - used_bytes - 20
    checks = failures.render_checks(verdict, turn.exchange / "logs", room)
    body = "\n\n".join(filter(None, (*before, checks, *after)))
    return f"{goal.render_goal(state)}\n\n{head(body, LIMIT)}\n"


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


def _render_notes(notes: str) -> str:
    text = strip_controls(notes).strip()
    if not text:
        return ""
    if len(text.encode()) > 2000:
        text = (
            f"{head(text, 1000)}\n(The middle is left out: read the file, and shorten it.)\n{tail(text, 900)}"
        )
    return f"# Your notes\n\n{text}"
