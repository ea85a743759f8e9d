"""The prompt: built afresh each turn from the state, and never more than `LIMIT` bytes beyond the goal."""

from dataclasses import dataclass

from shearpin.agents.protocol import Turn
from shearpin.core.state import RunState
from shearpin.core.text import head, one_line, plain, tail
from shearpin.core.verdict import Verdict
from shearpin.loop.prompt import failures, history, instructions

LIMIT = 11_800


@dataclass(frozen=True)
class PromptInputs:
    """What the prompt needs beyond the state."""

    turn: Turn
    verdict: Verdict
    """The whole verdict on the workspace as it is."""
    notes: str
    guarded: list[str]
    submodules: list[str]


def build(state: RunState, briefing: PromptInputs) -> str:
    """Every other section has a limit of its own, and the checks get the room that those leave."""
    turn, verdict = briefing.turn, briefing.verdict
    before = [
        instructions.part(state.spec),
        instructions.method(state, turn),
        head(instructions.rules(state, verdict, briefing.guarded, briefing.submodules), 2400),
        _answers(state, turn),
        history.recurrence(state),
    ]
    after = [head(history.earlier_turns(state), 2200), _notes(briefing.notes)]
    room = LIMIT - sum(len(section.encode(errors="replace")) + 2 for section in (*before, *after)) - 20
    checks = failures.checks_now(verdict, turn.exchange / "logs", room)
    body = "\n\n".join(filter(None, (*before, checks, *after)))
    return f"# Goal\n\n{state.spec.goal.strip()}\n\n{head(body, LIMIT)}\n"


def _answers(state: RunState, turn: Turn) -> str:
    if not state.answers:
        return ""
    asked, answer = state.answers[-1]
    lines = [f"Asked: {one_line(asked, 300)}"] if asked else []
    lines.append(f"Answer: {head(plain(answer), 1000)}")
    if len(state.answers) > 1 or lines[-1].endswith("…"):
        lines.append(f"Read all of their answers, in full, in {turn.exchange / 'answers.md'}")
    return "# From the person\n\n" + "\n".join(lines)


def _notes(notes: str) -> str:
    text = plain(notes).strip()
    if len(text.encode()) > 2000:
        text = (
            f"{head(text, 1000)}\n(The middle is left out: read the file, and shorten it.)\n{tail(text, 900)}"
        )
    return f"# Your notes\n\n{text}" if text else ""
