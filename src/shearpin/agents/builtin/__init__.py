"""The built-in agent, for people who have only an API key or a local server.

This module and `job` are all that the supervisor loads. The rest runs in a child process, from `main`.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from shearpin.agents.builtin.job import Job, Settings, key_variable, read_settings
from shearpin.agents.own_events import OwnTranscript, child, require
from shearpin.agents.protocol import Agent, Launch, Transcript, Turn
from shearpin.core.spec import AgentSpec

_LIBRARY = "pydantic_ai"


def create(spec: AgentSpec, env: Mapping[str, str]) -> Agent:
    require(_LIBRARY, "builtin")
    return BuiltinAgent(read_settings(spec, env))


@dataclass(frozen=True)
class BuiltinAgent:
    settings: Settings
    name: str = "builtin"

    def billing(self, env: Mapping[str, str]) -> str | None:
        variable = key_variable(self.settings.provider, env)
        return variable and f"the API key in {variable}"

    def launch(self, turn: Turn) -> Launch:
        job = Job(settings=self.settings, workspace=turn.workspace, exchange=turn.exchange)
        return Launch(child("shearpin.agents.builtin.main", job, _LIBRARY), turn.env)

    def transcript(self, turn: Turn) -> Transcript:
        return OwnTranscript("the built-in agent", turn)
