"""A preset is what Shearpin knows about one agent's command line: data, and a reader for its events."""

from dataclasses import dataclass

from shearpin.agents.protocol import Launch, Transcript, Turn
from shearpin.core.spec import AgentSpec


@dataclass(frozen=True)
class Preset:
    name: str
    """Also the name of its program."""
    install: str
    flags: tuple[str, ...]
    """For one unattended turn, with the prompt on standard input and events on standard output."""


@dataclass(frozen=True)
class PresetAgent:
    preset: Preset
    program: str
    spec: AgentSpec

    @property
    def name(self) -> str:
        return self.preset.name

    def launch(self, turn: Turn) -> Launch:
        return Launch([self.program, *self.preset.flags], turn.env)

    def transcript(self, turn: Turn) -> Transcript:
        raise NotImplementedError
