"""The built-in agent, for people who have only an API key or a local server.

This module and `job` are all that the supervisor loads. The rest runs in a child process, from `main`.
"""

import os
from collections.abc import Mapping
from dataclasses import dataclass

from shearpin.agents import account
from shearpin.agents.builtin.job import (
    PROVIDERS,
    BuiltinJob,
    BuiltinSettings,
    key_variable,
    read_settings,
    server,
)
from shearpin.agents.child_events import ChildTranscript, child, require
from shearpin.agents.protocol import Agent, Launch, Transcript, Turn
from shearpin.core.spec import AgentSpec

_LIBRARY = "pydantic_ai"


def create(spec: AgentSpec, env: Mapping[str, str]) -> Agent:
    require(_LIBRARY, "builtin")
    return BuiltinAgent(read_settings(spec, env))


@dataclass(frozen=True)
class BuiltinAgent:
    settings: BuiltinSettings
    name: str = "builtin"

    def billing(self, env: Mapping[str, str]) -> str | None:
        variable = key_variable(self.settings, env)
        return variable and account.api_key(variable)

    def endpoints(self, env: Mapping[str, str]) -> Mapping[str, str]:
        provider = PROVIDERS[self.settings.provider]
        return {"OPENAI_API_BASE": "", provider.guarded_by: server(self.settings, env) or provider.own_url}

    def launch(self, turn: Turn) -> Launch:
        settings = self.settings
        if turn.guarded:
            # OpenAI's own server gets the Responses API, and the guard in front of it must too.
            own = settings.provider == "openai" and not server(settings, os.environ)
            url = turn.env[PROVIDERS[settings.provider].guarded_by]
            settings = settings.model_copy(
                update={"base_url": url} | ({"provider": "openai-responses"} if own else {})
            )
        job = BuiltinJob(settings=settings, workspace=turn.workspace, exchange=turn.exchange)
        return Launch(child("shearpin.agents.builtin.main", job, _LIBRARY), turn.env)

    def transcript(self, turn: Turn) -> Transcript:
        return ChildTranscript("the built-in agent", turn)
