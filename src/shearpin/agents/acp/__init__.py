"""This package runs any agent that speaks the Agent Client Protocol (ACP).

Shearpin's main process loads only this module and `job.py`. The client runs in a child process, from
`main.py`, and that process starts the agent.
"""

import os
import shlex
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from shearpin.agents.acp.job import AcpJob, find_dialect
from shearpin.agents.child_events import ChildTranscript, make_child_command, require_extra
from shearpin.agents.choose import find_acp_preset
from shearpin.agents.protocol import Agent, Launch, Transcript, Turn
from shearpin.core.errors import MachineError, UsageError
from shearpin.core.spec import AgentSpec
from shearpin.core.text import one_line

_LIBRARY = "acp"


def create(spec: AgentSpec, env: Mapping[str, str], cwd: Path) -> Agent:
    require_extra(_LIBRARY, "acp")
    try:
        program, *args = shlex.split(spec.acp or "")
    except ValueError as error:
        raise UsageError(f'--acp takes a command, as in "gemini --acp": {error}') from None
    program = os.path.expanduser(program)
    if not shutil.which(cwd / program if "/" in program else program, path=env.get("PATH", os.defpath)):
        raise MachineError(
            f"the ACP agent cannot start: {one_line(program)} was not found, or is not executable. "
            "Install it, or correct --acp"
        )
    return AcpAgent((program, *args, *spec.args), spec.model)


@dataclass(frozen=True)
class AcpAgent:
    command: tuple[str, ...]
    model: str | None
    name: str = "acp"

    def billing(self, env: Mapping[str, str]) -> str | None:
        preset = find_acp_preset(self.command)
        if not preset:
            return None
        return preset.billing({**preset.acp.env, **env}, self.model)

    def launch(self, turn: Turn) -> Launch:
        dialect, command, model = find_dialect(self.command), [*self.command], self.model
        if dialect.folder_flag:
            command += [f"{dialect.folder_flag}={folder}" for folder in (turn.workspace, turn.exchange)]
        if model and dialect.model_flag:
            command.append(f"{dialect.model_flag}={model}")
        job = AcpJob(command=command, model=model, workspace=turn.workspace, exchange=turn.exchange)
        argv = make_child_command("shearpin.agents.acp.main", job, _LIBRARY)
        env = {**dialect.env, **turn.env}
        if turn.sandboxed:
            env |= dialect.sandboxed_env
        preset = find_acp_preset(self.command)
        if not preset:
            return Launch(argv, env)
        # Remove the variables that would make the agent think that another agent has started it.
        for marker in preset.markers:
            env.pop(marker, None)
        return Launch(argv, env, preset.locate_folders(env), logins=preset.locate_logins(env))

    def transcript(self, turn: Turn) -> Transcript:
        return ChildTranscript("the ACP client", turn)
