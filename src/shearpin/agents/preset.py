"""A preset is what Shearpin knows about one agent's command line: data, and a reader for its events.

The guard is Shearpin's proxy, through which a spec with `[guard]` sends the agent's model traffic.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from shearpin.agents.protocol import Launch, Transcript, Turn
from shearpin.core.spec import AgentSpec
from shearpin.system.known_agents.record import Dialect, KnownAgent

GUARDED_PROVIDERS = {"anthropic": "ANTHROPIC_BASE_URL", "openai": "OPENAI_BASE_URL"}
"""Maps each provider to the variable that holds the guard's address for it.

Some agents ignore these variables. Their presets use this table to pass the address on in another way.
"""


@dataclass(frozen=True)
class SandboxTrial:
    """A command that shows whether an agent's own sandbox can start here, without calling a model."""

    args: tuple[str, ...]
    refusal: str
    """A pattern for the line of standard error that says the sandbox cannot start. Other failures prove nothing."""
    off_argument: str
    """The argument that turns the sandbox off."""


@dataclass(frozen=True)
class LaunchAdditions:
    """The arguments and variables that one turn adds to an agent's launch. The variables win over the user's."""

    args: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    stdin: Path | None = None
    """A file to put on standard input in place of the prompt."""


@dataclass(frozen=True, kw_only=True)
class Preset:
    """Everything that is needed to start one agent and read its output. Each module in `presets/` defines one."""

    agent: KnownAgent
    """The agent's record in the registry, which has its name and its files."""
    install: str
    """The command that installs the agent."""
    reader: Callable[[Turn], Transcript]
    billing: Callable[[Mapping[str, str], str | None], str | None]
    """Returns what will be billed, given the variables and the model."""
    model_variables: tuple[str, ...] = ()
    """The variables that may name the agent's model, and with it the cloud whose credentials the agent needs."""
    model_files: tuple[str, ...] = ()
    """The settings files that may name the agent's model, relative to its folders."""
    cloud_variable_pattern: str | None = None
    """A pattern for the names of the variables that switch the agent to a cloud."""
    prepare: Callable[[Turn], LaunchAdditions] = lambda turn: LaunchAdditions()
    """Returns the additions that depend on the turn.

    It may also put files in the exchange folder, which Shearpin and the agent share outside the project.
    """
    endpoints: Callable[[Mapping[str, str]], Mapping[str, str]] = lambda env: {}
    """Returns the base-URL variables with the values that are in effect for this agent. See `Routable.endpoints`."""
    flags: tuple[str, ...]
    """The flags for one turn in a fresh context, with the prompt on standard input and events on standard output."""
    confinement: tuple[str, ...] = ()
    """The flags for the most confined mode in which the agent edits and runs commands without asking anyone."""
    confinement_when_sandboxed: tuple[str, ...] | None = None
    """The flags to use in place of `confinement`, if that would not work inside Shearpin's sandbox."""
    confinement_flags: tuple[str, ...] = ()
    """The flags that choose a permission mode. With any of them in `args`, `confinement` is left out."""
    sandbox_trial: SandboxTrial | None = None
    prepare_own_sandbox: Callable[[Turn, Sequence[str]], LaunchAdditions] = lambda turn, args: (
        LaunchAdditions()
    )
    """Returns the additions that the agent's commands need to work inside the agent's own sandbox.

    It takes the turn and the spec's `args`. It is not called when Shearpin's sandbox is in use.
    """
    folder_flag: str | None = None
    """The flag that gives the agent access to one more folder."""
    format_model: Callable[[str], Sequence[str]] = lambda model: [f"--model={model}"]
    """Returns the arguments that choose a model."""
    cost_flag: str | None = None
    """The flag that sets the agent's own spending limit, in USD."""
    env: Mapping[str, str] = field(default_factory=dict)
    """Default values for variables. The user's own values win."""
    session_variables: tuple[str, ...] = ()
    """Variables that the agent sets for its own commands.

    They are removed before the agent starts. An agent that inherited them would act as a sub-process of
    another agent.
    """
    acp: Dialect = field(default_factory=Dialect)
    """The agent's behaviour when `--acp` starts it."""

    @property
    def name(self) -> str:
        return self.agent.name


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
        """True unless the spec's `args` choose another permission mode for the agent."""
        return not any(arg.partition("=")[0] in self.preset.confinement_flags for arg in self.spec.args)

    def billing(self, env: Mapping[str, str]) -> str | None:
        return self.preset.billing(env, self.spec.model)

    def endpoints(self, env: Mapping[str, str]) -> Mapping[str, str]:
        return self.preset.endpoints(env)

    def launch(self, turn: Turn) -> Launch:
        preset, spec, added = self.preset, self.spec, self.preset.prepare(turn)
        for_own_sandbox = LaunchAdditions()
        if self.confined and not turn.sandboxed:
            for_own_sandbox = preset.prepare_own_sandbox(turn, spec.args)
        argv = [self.program, *preset.flags, *added.args, *for_own_sandbox.args]
        if self.confined and turn.sandboxed:
            argv += preset.confinement_when_sandboxed or preset.confinement
        elif self.confined:
            argv += preset.confinement
        if preset.cost_flag and turn.cost_left:
            # The limit is rounded up, so that an agent that stops itself has also reached Shearpin's limit.
            argv.append(f"{preset.cost_flag}={math.ceil(turn.cost_left * 10_000) / 10_000:.4f}")
        if preset.folder_flag:
            # The workspace is named too, since the turn may start in a subfolder of it.
            argv += [f"{preset.folder_flag}={folder}" for folder in (turn.workspace, turn.exchange)]
        if spec.model:
            argv += preset.format_model(spec.model)
        inherited = {name: value for name, value in turn.env.items() if name not in preset.session_variables}
        env = {**preset.env, **inherited, **added.env, **for_own_sandbox.env}
        return Launch(
            [*argv, *spec.args],
            env,
            preset.agent.locate_folders(turn.env),
            added.stdin,
            preset.agent.locate_refreshed_logins(turn.env),
        )

    def transcript(self, turn: Turn) -> Transcript:
        return self.preset.reader(turn)
