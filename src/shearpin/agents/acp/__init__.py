"""This package runs any agent that speaks the Agent Client Protocol (ACP).

Shearpin's main process loads only this module and `job.py`. The client runs in a child process, from
`main.py`, and that process starts the agent. An agent's dialect says how it departs from the protocol.
"""

import os
import shlex
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from shearpin.agents.acp.job import AcpJob
from shearpin.agents.child_events import ChildTranscript, make_child_command, require_extra
from shearpin.agents.choose import PRESETS, identify_acp_agent
from shearpin.agents.protocol import Agent, Launch, Transcript, Turn
from shearpin.core.errors import MachineError, UsageError
from shearpin.core.spec import AgentSpec
from shearpin.core.text import one_line
from shearpin.system.known_agents.record import KnownAcpAgent

_LIBRARY = "acp"


def create_named(agent: KnownAcpAgent, spec: AgentSpec) -> Agent:
    require_extra(_LIBRARY, "acp")
    return AcpAgent((*agent.command, *spec.args), spec.model, agent.name)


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
        agent, dialect = identify_acp_agent(self.command)
        if not agent or agent.name not in PRESETS:
            return None
        return PRESETS[agent.name].billing({**dialect.env, **env}, self.model)

    def launch(self, turn: Turn) -> Launch:
        agent, dialect = identify_acp_agent(self.command)
        command, model = [*self.command], self.model
        if dialect.folder_flag:
            command += [f"{dialect.folder_flag}={folder}" for folder in (turn.workspace, turn.exchange)]
        if model and dialect.model_flag:
            command.append(f"{dialect.model_flag}={model}")
        job = AcpJob(command=command, model=model, workspace=turn.workspace, exchange=turn.exchange)
        argv = make_child_command("shearpin.agents.acp.main", job, _LIBRARY)
        env = {**dialect.env, **turn.env}
        if turn.sandboxed:
            env |= dialect.sandboxed_env
        if not agent:
            return Launch(argv, env)
        if preset := PRESETS.get(agent.name):
            # Remove the variables that would make the agent think that another agent has started it.
            env = {name: value for name, value in env.items() if name not in preset.session_variables}
        return Launch(argv, env, agent.locate_folders(env), logins=agent.locate_refreshed_logins(env))

    def transcript(self, turn: Turn) -> Transcript:
        return ChildTranscript("the ACP client", turn)
