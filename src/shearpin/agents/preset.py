"""A preset is what Shearpin knows about one agent's command line: data, and a reader for its events."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from shearpin.agents.protocol import Launch, Transcript, Turn
from shearpin.core.spec import AgentSpec


@dataclass(frozen=True)
class SandboxTrial:
    """Shows, without calling a model, whether an agent's own sandbox can start on this machine."""

    args: tuple[str, ...]
    refusal: str
    """A pattern for the line of standard error that says it cannot. Other failures prove nothing."""
    off: str
    """The argument that turns the sandbox off."""


@dataclass(frozen=True, kw_only=True)
class Preset:
    name: str
    """Also the name of its program."""
    install: str
    """The command that installs it."""
    reader: Callable[[Turn], Transcript]
    flags: tuple[str, ...]
    """For one turn in a fresh context, with the prompt on standard input and events on standard output."""
    confinement: tuple[str, ...]
    """The most confined mode in which it edits and runs commands with nobody to ask."""
    confinement_flags: tuple[str, ...] = ()
    """A spec whose `args` hold one of these has chosen another mode, and `confinement` is left out."""
    sandbox_trial: SandboxTrial | None = None
    folder_flag: str
    """Opens one more folder to it."""
    env: Mapping[str, str] = field(default_factory=dict)
    """Defaults; the user's own values win."""
    markers: tuple[str, ...] = ()
    """Variables that it sets for its commands. Inherited, they make it act as a part of another agent."""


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
        return None

    def launch(self, turn: Turn) -> Launch:
        preset, spec = self.preset, self.spec
        argv = [self.program, *preset.flags, *(preset.confinement if self.confined else ())]
        # The workspace is named too, since the turn may start in a subfolder of it.
        argv += [f"{preset.folder_flag}={folder}" for folder in (turn.workspace, turn.exchange)]
        if spec.model:
            argv.append(f"--model={spec.model}")
        inherited = {name: value for name, value in turn.env.items() if name not in preset.markers}
        return Launch([*argv, *spec.args], {**preset.env, **inherited})

    def transcript(self, turn: Turn) -> Transcript:
        return self.preset.reader(turn)
