"""This module lists the agents that have a preset, with the files that each agent keeps.

The sandbox, the redactor, the judge and the audit derive their lists from these records. The records are
in this layer because the sandbox, the redactor and the judge may not import `agents`. The code that
starts an agent is in `agents/presets/NAME.py`.
"""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

CHOSEN_PROVIDER = "provider"
"""In `model_hosts`, this stands for the hosts of whichever provider the user has set the agent to use."""


@dataclass(frozen=True)
class UserPath:
    """A file or folder of the user's, whose location an environment variable can change."""

    variable: str
    default: str
    """The folder to use when the variable is not set, relative to the home folder. "" is the home folder
    itself.
    """
    name: str = ""
    """The path within that folder."""

    def __truediv__(self, name: str) -> "UserPath":
        return UserPath(self.variable, self.default, os.path.join(self.name, name))

    def locate(self, env: Mapping[str, str]) -> Path:
        home = env.get("HOME") or os.path.expanduser("~")
        return Path(env.get(self.variable) or Path(home, self.default), self.name)


@dataclass(frozen=True, kw_only=True)
class KnownAgent:
    name: str
    """The name of the agent's preset, of that preset's module, and of the agent's program."""
    package: str
    """The name by which `npx` or `uvx` starts the agent, without a scope."""
    folder: UserPath
    """The folder that holds the agent's logins."""
    login_files: tuple[str, ...]
    """The files in `folder` with the logins of the agent and its MCP servers. They are redacted, and hidden
    from other jobs.
    """
    key_files: tuple[UserPath, ...] = ()
    """The user's settings files that may hold a secret. They are redacted, but not hidden."""
    instruction_files: tuple[str, ...] = ()
    """The names of the project files that the agent puts in every prompt. A turn may not change them."""
    personal_instruction_files: tuple[str, ...] = ()
    """The names of the instruction files that git usually ignores."""
    project_settings: tuple[str, ...] = ()
    """Patterns, as in `.gitignore`, for the agent's settings in a project. A turn may not change those files."""
    model_hosts: tuple[str, ...] = ()
    """The hosts of the agent's own model service and of its login, written as entries of `network`.

    An agent that works with many providers lists `CHOSEN_PROVIDER`. Clouds, and servers that the user's
    variables name, are found without being listed.
    """

    @property
    def logins(self) -> tuple[UserPath, ...]:
        return tuple(self.folder / name for name in self.login_files)


_AGENTS = (
    KnownAgent(
        name="claude",
        package="claude-code",
        folder=UserPath("CLAUDE_CONFIG_DIR", ".claude"),
        login_files=(".credentials.json",),
        key_files=(
            UserPath("CLAUDE_CONFIG_DIR", ".claude", "settings.json"),
            UserPath("CLAUDE_CONFIG_DIR", default="", name=".claude.json"),
        ),
        instruction_files=("CLAUDE.md",),
        personal_instruction_files=("CLAUDE.local.md",),
        project_settings=(".claude/", ".mcp.json"),
        model_hosts=("api.anthropic.com", "platform.claude.com", "console.anthropic.com", "claude.ai"),
    ),
    KnownAgent(
        name="codex",
        package="codex",
        folder=UserPath("CODEX_HOME", ".codex"),
        login_files=("auth.json", ".credentials.json"),
        instruction_files=("AGENTS.md",),
        personal_instruction_files=("AGENTS.override.md",),
        project_settings=(".codex/",),
        model_hosts=("api.openai.com", "auth.openai.com", "chatgpt.com"),
    ),
    KnownAgent(
        name="gemini",
        package="gemini-cli",
        folder=UserPath("GEMINI_CLI_HOME", default="", name=".gemini"),
        login_files=("oauth_creds.json", "mcp-oauth-tokens.json"),
        key_files=(UserPath("GEMINI_CLI_HOME", default="", name=".gemini/.env"),),
        instruction_files=("GEMINI.md",),
        project_settings=(".gemini/",),
        model_hosts=(
            "generativelanguage.googleapis.com",
            "cloudcode-pa.googleapis.com",
            "oauth2.googleapis.com",
        ),
    ),
    KnownAgent(
        name="opencode",
        package="opencode-ai",
        folder=UserPath("XDG_DATA_HOME", ".local/share", "opencode"),
        login_files=("auth.json", "mcp-auth.json"),
        key_files=(UserPath("XDG_CONFIG_HOME", ".config", "opencode/opencode.json"),),
        instruction_files=("AGENTS.md",),
        project_settings=(".opencode/", "opencode.json*"),
        model_hosts=("opencode.ai", "models.dev", CHOSEN_PROVIDER),
    ),
    KnownAgent(
        name="aider",
        package="aider-chat",
        folder=UserPath("HOME", default="", name=".aider"),
        login_files=("oauth-keys.env",),
        key_files=(UserPath("HOME", default="", name=".aider.conf.yml"),),
        project_settings=(".aider.conf.yml",),
        model_hosts=(CHOSEN_PROVIDER,),
    ),
)
KNOWN_AGENTS = {agent.name: agent for agent in _AGENTS}
"""The agents by name, in order of preference."""
