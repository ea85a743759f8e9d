"""A `KnownAgent` says where one agent keeps its logins, its settings and its rules."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

CHOSEN_PROVIDER = "provider"
"""In `model_hosts`, this stands for the hosts of whichever provider the user has set the agent to use."""


@dataclass(frozen=True)
class UserPath:
    """A file or folder of the user's, whose location an environment variable can change."""

    variable: str
    default: str
    """The folder to use if the variable is not set, relative to the home folder. It may be empty."""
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
    """The name that `--agent` takes. If the agent has a preset, its module and its program have this name too."""
    has_ambiguous_name: bool = False
    """True if an unrelated program has the same name, as a database tool is also called `goose`."""
    package: str = ""
    """The name by which `npx` or `uvx` starts the agent, without a scope."""
    folder: UserPath
    """The folder that holds the agent's logins."""
    login_files: tuple[str, ...]
    """The files in `folder` with the logins of the agent and its MCP servers. They are redacted, and hidden
    from other jobs.
    """
    refreshes_logins: bool = True
    """True if the agent rewrites its login files as it works. The sandbox then saves them for the user."""
    other_folders: tuple[UserPath, ...] = ()
    """The folders that the agent must be able to write, besides the one that holds its logins."""
    key_files: tuple[UserPath, ...] = ()
    """The user's settings files that may hold a secret. They are redacted, but not hidden."""
    settings_files: tuple[str, ...] = ()
    """The names of its settings files, besides the usual ones such as `settings.json`."""
    settings_variable: str = ""
    """A variable that names one more settings file."""
    managed_folders: tuple[str, ...] = ()
    """The folders in which an administrator puts settings for every user."""
    reads_env_files: bool = False
    """True if the agent takes variables from `.env` in the project and in the home folder."""
    instruction_files: tuple[str, ...] = ()
    """The names of the project files that the agent puts in every prompt. A turn may not change them."""
    personal_instruction_files: tuple[str, ...] = ()
    """The names of the instruction files that git usually ignores."""
    project_settings: tuple[str, ...] = ()
    """Patterns, as in `.gitignore`, for the agent's settings in a project. A turn may not change those files."""
    model_hosts: tuple[str, ...] = ()
    """The hosts of the agent's own model service and of its login, written as entries of `network`.

    An agent that works with many providers lists `CHOSEN_PROVIDER`. There is no need to list a cloud's
    hosts, or a server that the user's environment variables name. Shearpin works those out itself.
    """
    telemetry_hosts: tuple[str, ...] = ()
    """The hosts to which the agent only reports its usage. `network` refuses them without telling the user."""
    run_tests_flags: tuple[str, ...] = ()
    """For an agent that runs no command by itself, the flags that make it run the tests. Any one is enough."""
    test_command_flags: tuple[str, ...] = ()
    """For such an agent, the flags that go before the test command.

    `shearpin init` writes them into the spec, and the audit recommends them.
    """

    @property
    def logins(self) -> tuple[UserPath, ...]:
        return tuple(self.folder / name for name in self.login_files)

    def locate_folders(self, env: Mapping[str, str]) -> tuple[Path, ...]:
        """Return the folders that the agent must be able to write. The first holds its logins."""
        return tuple(folder.locate(env) for folder in (self.folder, *self.other_folders))

    def locate_refreshed_logins(self, env: Mapping[str, str]) -> tuple[Path, ...]:
        """Return the login files that the agent may rewrite during a turn."""
        if not self.refreshes_logins:
            return ()
        return tuple(login.locate(env) for login in self.logins)


@dataclass(frozen=True, kw_only=True)
class Dialect:
    """How one agent departs from the Agent Client Protocol, or fills its gaps. The defaults follow the protocol."""

    programs: tuple[str, ...] = ()
    """The names of the programs that serve this agent over the protocol."""
    env: Mapping[str, str] = field(default_factory=dict)
    sandboxed_env: Mapping[str, str] = field(default_factory=dict)
    """Variables that turn off the agent's own sandbox, which could not start inside Shearpin's."""
    folder_flag: str | None = None
    """The flag that gives the agent access to one more folder, if it needs one."""
    model_flag: str | None = None
    """The flag that chooses the model, if the protocol cannot choose it for this agent."""
    counting: Literal["session", "last request", "gemini", "qwen"] = "session"
    """What the agent's token figures cover. Gemini CLI and Qwen Code count in ways of their own."""
    login_advice: str = "Log in with its own command"


@dataclass(frozen=True, kw_only=True)
class KnownAcpAgent(KnownAgent):
    """An agent that has no preset, and is started over the Agent Client Protocol."""

    command: tuple[str, ...]
    install: str
    """An instruction that tells the user how to install the agent."""
    dialect: Dialect
