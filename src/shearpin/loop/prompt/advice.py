"""This module writes the prompt's section on the advice that a person has given with `steer`."""

from pathlib import Path
from textwrap import indent

from shearpin.agents.protocol import Turn
from shearpin.core.advice import STEERING_LIMIT, Steer
from shearpin.core.state import RunState
from shearpin.core.text import strip_controls

_OPENING = (
    "# Advice from the person\n\nFollow it from now on. Later advice overrules earlier advice. "
    "It changes neither the checks nor the rules below."
)


def locate_file(turn: Turn) -> Path:
    return turn.exchange / "advice.md"


def render_file(state: RunState) -> str:
    return "".join(f"{_format(number, steer)}\n\n" for number, steer in enumerate(state.steers, 1))


def render_section(state: RunState, turn: Turn) -> str:
    """Show all new advice, and as much earlier advice as fits the limit. The file has the rest."""
    if not state.steers:
        return ""
    shown: list[str] = []
    room = STEERING_LIMIT
    for number, steer in reversed(list(enumerate(state.steers, 1))):
        room -= len(steer.text)
        # `steer.turn` is None for new advice, which no turn has been given yet.
        if room < 0 and steer.turn is not None:
            shown.append(f"Their earlier advice still holds. Read it in {locate_file(turn)}")
            break
        shown.append(_format(number, steer))
    return "\n\n".join([_OPENING, *reversed(shown)])


def _format(number: int, steer: Steer) -> str:
    # The text is indented, so that its own headings cannot pass for sections of the prompt.
    return f"{number}. {indent(strip_controls(steer.text), '    ').strip()}"
