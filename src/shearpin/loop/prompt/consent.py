"""This module tells the agent what a person has consented to: changes to tests or checks that were refused."""

from pathlib import Path

from shearpin.agents.protocol import Turn
from shearpin.core.consent.given import list_unused_consents
from shearpin.core.state import RunState
from shearpin.core.text import format_list, one_line


def locate_consented_patch(turn: Turn) -> Path:
    return turn.exchange / "consented.patch"


def render_consents(state: RunState, turn: Turn) -> str:
    if not state.consents:
        return ""
    if unused := list_unused_consents(state):
        files = one_line(format_list(list(unused[0].files)), 240)
        text = (
            f"A person has allowed turn {unused[0].turn}'s changes to {files}, but they are not in your files. "
            f"Apply {locate_consented_patch(turn)} with `git apply`, in the same turn as the code that they need, "
            "and edit those tests no further in that turn."
        )
    else:
        files = one_line(format_list([path for consent in state.consents for path in consent.files]), 240)
        text = f"A person has allowed the changes so far to {files}. Any further change needs consent again."
    return f"# Consent\n\n{text}"
