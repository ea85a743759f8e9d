"""A preset is what Shearpin knows about one agent's command line: data, and a reader for its events."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from shearpin.agents.protocol import Launch, Transcript, Turn
from shearpin.core.spec import AgentSpec
from shearpin.system.known_agents import KnownAgent, UserPath


@dataclass(frozen=True)
class SandboxTrial:
    """Shows, without calling a model, whether an agent's own sandbox can start on this machine."""

    args: tuple[str, ...]
    refusal: str
    """A pattern for the line of standard error that says it cannot. Other failures prove nothing."""
    off: str
    """The argument that turns the sandbox off."""


@dataclass(frozen=True)
class LaunchAdditions:
    """What one turn adds to an agent's command line and, over the user's own values, to its variables."""

    args: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    stdin: Path | None = None
    """As for `Launch`."""


@dataclass(frozen=True, kw_only=True)
class Dialect:
    """What the Agent Client Protocol leaves open, or an agent does differently. The defaults are the protocol's."""

    programs: tuple[str, ...] = ()
    """The names of the programs that serve this agent over the protocol."""
    env: Mapping[str, str] = field(default_factory=dict)
    sandboxed_env: Mapping[str, str] = field(default_factory=dict)
    """Turns off a sandbox of its own, which could not start inside Shearpin's."""
    folder_flag: str | None = None
    model_flag: str | None = None
    counting: Literal["session", "gemini", "last request"] = "session"
    """What its token figures cover."""


@dataclass(frozen=True, kw_only=True)
class Preset:
    agent: KnownAgent
    """Its record in the registry, which has its name and its files."""
    install: str
    """The command that installs it."""
    reader: Callable[[Turn], Transcript]
    billing: Callable[[Mapping[str, str], str | None], str | None]
    """What will be billed, given the variables and the model."""
    other_folders: tuple[UserPath, ...] = ()
    """The folders that it must be able to write, besides the one that holds its logins."""
    refreshes_logins: bool = True
    """Whether it rewrites its login files as it works. If so, the sandbox saves them for the user."""
    model_variables: tuple[str, ...] = ()
    """The variables that may name its model, and so the cloud whose credentials it needs."""
    model_files: tuple[str, ...] = ()
    """The settings files that may name its model, relative to its folders."""
    cloud_switch: str | None = None
    """A pattern for the names of the variables that switch it to a cloud."""
    prepare: Callable[[Turn], LaunchAdditions] = lambda turn: LaunchAdditions()
    """For what data cannot say. It may put files in the exchange folder."""
    endpoints: Callable[[Mapping[str, str]], Mapping[str, str]] = lambda env: {}
    """As for `Routable`."""
    flags: tuple[str, ...]
    """For one turn in a fresh context, with the prompt on standard input and events on standard output."""
    confinement: tuple[str, ...] = ()
    """The most confined mode in which it edits and runs commands with nobody to ask."""
    when_sandboxed: tuple[str, ...] | None = None
    """In place of `confinement`, where that would not work inside Shearpin's sandbox."""
    confinement_flags: tuple[str, ...] = ()
    """A spec whose `args` hold one of these has chosen another mode, and `confinement` is left out."""
    sandbox_trial: SandboxTrial | None = None
    prepare_own_sandbox: Callable[[Turn, Sequence[str]], LaunchAdditions] = lambda turn, args: (
        LaunchAdditions()
    )
    """What its commands need where `confinement` is an enforced sandbox, given the spec's `args`."""
    folder_flag: str | None = None
    """Opens one more folder to it."""
    cost_flag: str | None = None
    """Sets its own limit, in USD."""
    env: Mapping[str, str] = field(default_factory=dict)
    """Defaults; the user's own values win."""
    markers: tuple[str, ...] = ()
    """Variables that it sets for its commands. Inherited, they make it act as a part of another agent."""
    acp: Dialect = Dialect()
    """How it behaves when `--acp` starts it."""

    @property
    def name(self) -> str:
        return self.agent.name

    def settings(self, env: Mapping[str, str]) -> tuple[Path, ...]:
        """The folders that it must be able to write. The first holds its logins."""
        return tuple(folder.locate(env) for folder in (self.agent.folder, *self.other_folders))

    def logins(self, env: Mapping[str, str]) -> tuple[Path, ...]:
        """The login files that it may rewrite during a turn."""
        if not self.refreshes_logins:
            return ()
        return tuple(login.locate(env) for login in self.agent.logins)


@dataclass(frozen=True)
class PresetAgent:
    preset: Preset
    program: str
    spec: AgentSpec

    @property
    def name(self) -> str:
        return self.preset.name

    @property
    def confined(self) -> bool:
        return not any(arg.partition("=")[0] in self.preset.confinement_flags for arg in self.spec.args)

    def billing(self, env: Mapping[str, str]) -> str | None:
        return self.preset.billing(env, self.spec.model)

    def endpoints(self, env: Mapping[str, str]) -> Mapping[str, str]:
        return self.preset.endpoints(env)

    def launch(self, turn: Turn) -> Launch:
        preset, spec, added = self.preset, self.spec, self.preset.prepare(turn)
        in_own_sandbox = self.confined and not turn.sandboxed
        opened = preset.prepare_own_sandbox(turn, spec.args) if in_own_sandbox else LaunchAdditions()
        argv = [self.program, *preset.flags, *added.args, *opened.args]
        if self.confined:
            argv += (preset.when_sandboxed if turn.sandboxed else None) or preset.confinement
        if preset.cost_flag and turn.cost_left:
            # Rounded up, so that an agent that stops itself has also reached Shearpin's limit.
            argv.append(f"{preset.cost_flag}={math.ceil(turn.cost_left * 10_000) / 10_000:.4f}")
        if preset.folder_flag:
            # The workspace is named too, since the turn may start in a subfolder of it.
            argv += [f"{preset.folder_flag}={folder}" for folder in (turn.workspace, turn.exchange)]
        if spec.model:
            argv.append(f"--model={spec.model}")
        inherited = {name: value for name, value in turn.env.items() if name not in preset.markers}
        env = {**preset.env, **inherited, **added.env, **opened.env}
        return Launch(
            [*argv, *spec.args], env, preset.settings(turn.env), added.stdin, preset.logins(turn.env)
        )

    def transcript(self, turn: Turn) -> Transcript:
        return self.preset.reader(turn)
