"""This module holds what a template knows of the project and the user, and builds the keys that templates share."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from shearpin.core.errors import UsageError
from shearpin.specfile.templates.spec_template import TemplateKey, TemplateTable
from shearpin.system.git.remotes import PushTarget
from shearpin.system.known_agents import KNOWN_AGENTS
from shearpin.toolchains.stack import Stack, SuggestedCheck

Purpose = Literal["tests", "types", "lint", "coverage"]
_NOUNS = {"tests": "test command", "types": "type checker", "lint": "linter", "coverage": "coverage tool"}


@dataclass(frozen=True)
class TemplateInputs:
    folder: Path
    stack: Stack | None
    """What was detected of the project's language and tools, or None if its kind is unknown."""
    agent: str | None
    target: PushTarget | None = None
    """The remote and the branch that a standing loop would watch."""
    goal: str | None = None
    done: tuple[str, ...] = ()
    repeat: Mapping[str, str] = field(default_factory=dict)
    """Keys of `[repeat]` that replace the template's."""

    def choose_checks(self, purpose: Purpose) -> list[SuggestedCheck]:
        """Return the checks that the person gave or, if there are none, the project's own check for this purpose."""
        detected: SuggestedCheck | None = getattr(self.stack, purpose, None)
        if self.done:
            # If the person typed the detected command, use the detected check. It has extra settings, such as
            # how to count the tool's problems.
            return [
                detected if detected and detected.run == command else SuggestedCheck(command)
                for command in self.done
            ]
        if not detected:
            example = 'name the command that passes when the goal is met, as in --done "make test"'
            raise UsageError(f"found no {_NOUNS[purpose]} in {self.folder}; {example}")
        return [detected]

    def make_opening_keys(self, goal: str | None, *, always_set_up: bool = False) -> list[TemplateKey]:
        """Return the keys `goal`, `agent` and `setup`.

        Pass `always_set_up` for a loop whose dependencies may differ from those that are installed.
        """
        setup = None
        if self.stack and (always_set_up or not self.stack.is_installed):
            setup = self.stack.setup
        return [
            TemplateKey("goal", self.goal or goal),
            self._make_agent_key(),
            TemplateKey("setup", setup, comment="run first, and when the dependencies change"),
        ]

    def make_keep_tables(self) -> list[TemplateTable]:
        if not self.stack or not self.stack.has_tests:
            return []
        return [
            TemplateTable(
                "[[keep]]",
                [TemplateKey("run", self.stack.tests.run)],
                comment="a turn that breaks a test is reverted",
            )
        ]

    def _make_agent_key(self) -> TemplateKey:
        if not self.agent:
            return TemplateKey("agent", "claude", comment="none was found on PATH", is_commented_out=True)
        check = " && ".join(self.done) or (self.stack and self.stack.tests.run)
        known = KNOWN_AGENTS.get(self.agent)
        if known and known.test_command_flags and check:
            table = {"use": known.name, "args": [*known.test_command_flags, check]}
            return TemplateKey("agent", table, comment=f"{known.name} runs no other command")
        return TemplateKey("agent", self.agent)


def make_done_tables(checks: list[SuggestedCheck], comment: str = "") -> list[TemplateTable]:
    """Return a `[[done]]` table for each check. Only the first gets the comment."""
    tables = []
    for check in checks:
        keys = [TemplateKey("run", check.run), TemplateKey("count", check.count, comment="the distance")]
        tables.append(TemplateTable("[[done]]", keys, comment))
        comment = ""
    return tables


def make_forbid_key(checks: list[SuggestedCheck]) -> TemplateKey:
    """Return a `forbid` key with the constructs that would silence the checks' tools."""
    return TemplateKey(
        "forbid", [name for check in checks for name in check.silencers], comment="none of these may be added"
    )


def make_install_notes(checks: list[SuggestedCheck]) -> list[str]:
    return [
        f"The checks need a tool that seems to be missing: `{check.install}`"
        for check in checks
        if check.install
    ]
