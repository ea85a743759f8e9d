"""This is the built-in agent, for people who have only an API key or a local server.

Shearpin's main process loads only this module and `job.py`. The rest runs in a child process, from `main.py`.
"""

import os
from collections.abc import Mapping
from dataclasses import dataclass

from shearpin.agents import account
from shearpin.agents.builtin.job import (
    PROVIDERS,
    BuiltinJob,
    BuiltinSettings,
    find_key_variable,
    find_provider_url,
    find_server_url,
    read_settings,
)
from shearpin.agents.child_events import ChildTranscript, make_child_command, require_extra
from shearpin.agents.protocol import Agent, Launch, Transcript, Turn
from shearpin.core.spec import AgentSpec

_LIBRARY = "pydantic_ai"


def create(spec: AgentSpec, env: Mapping[str, str]) -> Agent:
    require_extra(_LIBRARY, "builtin")
    return BuiltinAgent(read_settings(spec, env))


@dataclass(frozen=True)
class BuiltinAgent:
    settings: BuiltinSettings
    name: str = "builtin"

    def billing(self, env: Mapping[str, str]) -> str | None:
        variable = find_key_variable(self.settings, env)
        if not variable:
            return None
        return account.describe_api_key(variable)

    def endpoints(self, env: Mapping[str, str]) -> Mapping[str, str]:
        """Tell the guard, Shearpin's proxy for model traffic, which real server to forward to.

        `guarded_by` is the base-URL variable through which the guard takes this provider's traffic.
        """
        provider = PROVIDERS[self.settings.provider]
        return {
            # The built-in agent ignores this variable. Blank it, or the guard would forward to the server
            # that it names.
            "OPENAI_API_BASE": "",
            provider.guarded_by: find_server_url(self.settings, env) or provider.provider_url,
        }

    def server_url(self, env: Mapping[str, str]) -> str:
        provider = PROVIDERS[self.settings.provider]
        return find_server_url(self.settings, env) or find_provider_url(provider)

    def launch(self, turn: Turn) -> Launch:
        settings = self.settings
        if turn.guarded:
            changes = {"base_url": turn.env[PROVIDERS[settings.provider].guarded_by]}
            if settings.provider == "openai" and not find_server_url(settings, os.environ):
                # Keep using the Responses API, as for OpenAI's own server. With the guard's URL as
                # `base_url`, the agent would otherwise switch to Chat Completions.
                changes["provider"] = "openai-responses"
            settings = settings.model_copy(update=changes)
        job = BuiltinJob(settings=settings, workspace=turn.workspace, exchange=turn.exchange)
        return Launch(make_child_command("shearpin.agents.builtin.main", job, _LIBRARY), turn.env)

    def transcript(self, turn: Turn) -> Transcript:
        return ChildTranscript("the built-in agent", turn)
