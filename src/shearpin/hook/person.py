"""This module keeps an agent from giving the commands that are a person's decision."""

import os

from shearpin.core.errors import UsageError
from shearpin.hook.state import HookFolder
from shearpin.system.process import live_runs

_AGENT_VARIABLES = ("CLAUDECODE", "CODEX_THREAD_ID", "GEMINI_CLI", "COPILOT_CLI", "CURSOR_AGENT")
"""Each interactive agent sets one of these for the commands that it runs."""


def refuse_agent(folder: HookFolder, command: str) -> None:
    """Raise if the command comes from inside an agent during a turn. Between turns, only a person can have
    typed it there.
    """
    live_runs.refuse_inside_run(f"hook {command}")
    if any(map(os.environ.get, _AGENT_VARIABLES)) and folder.has_open_turn():
        raise UsageError(
            f"`shearpin hook {command}` is a person's decision, and is refused in an agent's turn; "
            "the user can run it in a terminal of their own"
        )
