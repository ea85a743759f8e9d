"""What a template is filled from: what was found in the project, and what the person said."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from shearpin.core.errors import UsageError
from shearpin.specfile.templates.spec_template import TemplateKey, TemplateTable
from shearpin.system.git.remotes import PushTarget
from shearpin.toolchains.stack import Stack, SuggestedCheck

Purpose = Literal["tests", "types", "lint", "coverage"]
_NOUNS = {"tests": "test command", "types": "type checker", "lint": "linter", "coverage": "coverage tool"}


@dataclass(frozen=True)
class TemplateInputs:
    folder: Path
    stack: Stack | None
    agent: str | None
    target: PushTarget | None = None
    """The remote and the branch that a standing loop would watch."""
    goal: str | None = None
    done: tuple[str, ...] = ()
    repeat: Mapping[str, str] = field(default_factory=dict)
    """Keys of `[repeat]` that replace the template's."""

    def tools(self, purpose: Purpose) -> list[SuggestedCheck]:
        """The person's checks or, without any, the project's own."""
        found: SuggestedCheck | None = getattr(self.stack, purpose, None)
        if self.done:
            return [
                found if found and found.run == command else SuggestedCheck(command) for command in self.done
            ]
        if not found:
            example = 'name the command that passes when the goal is met, as in --done "make test"'
            raise UsageError(f"found no {_NOUNS[purpose]} in {self.folder}; {example}")
        return [found]

    def opening(self, goal: str | None, *, fresh: bool = False) -> list[TemplateKey]:
        """`fresh` is for a loop whose dependencies may differ from those that are installed."""
        stack = self.stack
        return [
            TemplateKey("goal", self.goal or goal),
            self._agent(),
            TemplateKey(
                "setup",
                stack.setup if stack and (fresh or not stack.installed) else None,
                "run first, and when the dependencies change",
            ),
        ]

    def tests_kept(self) -> list[TemplateTable]:
        if not self.stack or not self.stack.tested:
            return []
        return [
            TemplateTable(
                "[[keep]]",
                [TemplateKey("run", self.stack.tests.run)],
                "a turn that breaks a test is reverted",
            )
        ]

    def _agent(self) -> TemplateKey:
        if not self.agent:
            return TemplateKey("agent", "claude", "none was found on PATH", off=True)
        check = " && ".join(self.done) or (self.stack and self.stack.tests.run)
        if self.agent == "aider" and check:
            table = {"use": "aider", "args": ["--auto-test", "--test-cmd", check]}
            return TemplateKey("agent", table, "aider runs no other command")
        return TemplateKey("agent", self.agent)


def checks(tools: list[SuggestedCheck], comment: str = "") -> list[TemplateTable]:
    return [
        TemplateTable(
            "[[done]]",
            [TemplateKey("run", tool.run), TemplateKey("count", tool.count, "the distance")],
            "" if n else comment,
        )
        for n, tool in enumerate(tools)
    ]


def forbidding(tools: list[SuggestedCheck]) -> TemplateKey:
    return TemplateKey(
        "forbid", [name for tool in tools for name in tool.silencers], "none of these may be added"
    )


def installing(tools: list[SuggestedCheck]) -> list[str]:
    return [f"The checks need a tool that seems to be missing: `{t.install}`" for t in tools if t.install]
