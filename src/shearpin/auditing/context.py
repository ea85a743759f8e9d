"""A spec in its repository, as the rules look at it."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from shearpin.auditing.commands.programs import CHECKERS, is_one_of
from shearpin.auditing.commands.steps import CommandStep, list_steps
from shearpin.auditing.results import Fault
from shearpin.auditing.working_files import WorkingFiles, find_repository_root
from shearpin.core.errors import UsageError
from shearpin.core.spec import AgentSpec, Check, Spec
from shearpin.core.text import one_line
from shearpin.judging.harness.calls import Script
from shearpin.judging.harness.footprint import CheckFootprint, find_footprint, follow_command
from shearpin.judging.patterns.path_patterns import PathPatterns
from shearpin.specfile.positions import Location, Positions

Severity = Literal["error", "warning"]
Role = Literal["done", "keep", "until", "setup", "agent"]

MAX_OPERATORS = 200
"""In one of the spec's commands, which are audited before every run."""


@dataclass(frozen=True)
class SpecCommand:
    """One of the spec's shell commands, followed to its ends."""

    role: Role
    location: Location
    script: Script
    steps: list[CommandStep]
    check: Check | None

    @property
    def text(self) -> str:
        return self.script.text

    @cached_property
    def texts(self) -> list[str]:
        """Its own, and that of each script with a step in it."""
        return list(dict.fromkeys((self.text, *(step.script.text for step in self.steps))))

    @cached_property
    def outputs(self) -> set[str]:
        """The files that its steps' output is redirected to."""
        return {path for step in self.steps for path in step.call.shell_command.outputs}

    @cached_property
    def runs_checker(self) -> bool:
        return any(is_one_of(step.call, CHECKERS) for step in self.steps)

    @property
    def label(self) -> str:
        noun = {"done": "the check", "keep": "the check", "agent": "the agent"}.get(self.role, self.role)
        return f"{noun} `{one_line(self.text, 80)}`"

    def describe_step(self, step: CommandStep) -> str:
        """The start of a sentence about one of its steps, to go on with a verb."""
        if self.steps == [step]:
            return self.label
        return f"{self.label} runs {step.quote(80)}, which"


class AuditContext:
    def __init__(self, spec: Spec, cwd: Path) -> None:
        if spec.source and not find_repository_root(cwd):
            # No run can start here, so it is meant for the project that it lies in.
            cwd = Path(spec.source).parent
        self.spec, self.files = spec, WorkingFiles(cwd)
        self.folder = self.files.normalize_path(cwd.resolve()) if cwd.resolve() != self.files.root else ""
        self.source = spec.source and self.files.normalize_path(spec.source)

    @property
    def has_agent(self) -> bool:
        return not self.spec.repeat or self.spec.repeat.act == "agent"

    @property
    def unattended_severity(self) -> Severity:
        """For what a person who starts one run can weigh, but nobody is there to weigh in a standing loop."""
        return "error" if self.spec.repeat and self.has_agent else "warning"

    @cached_property
    def commands(self) -> list[SpecCommand]:
        spec = self.spec
        found = [self._command("done", ("done", n, "run"), c.run, c) for n, c in enumerate(spec.done)]
        found += [self._command("keep", ("keep", n, "run"), c.run, c) for n, c in enumerate(spec.keep)]
        found += [self._command("until", ("repeat", "until"), spec.repeat.until if spec.repeat else None)]
        found += [self._command("setup", ("setup",), spec.setup)]
        for place, agent in self.list_agents():
            found += [self._command("agent", (*place, "command"), agent.command)]
            found += [self._command("agent", (*place, "acp"), agent.acp)]
        return [command for command in found if command]

    def get_commands(self, *roles: str) -> list[SpecCommand]:
        return [command for command in self.commands if command.role in roles]

    def list_agents(self) -> Iterator[tuple[Location, AgentSpec]]:
        yield from ((("agent", number), agent) for number, agent in enumerate(self.spec.agent))
        if self.spec.plan and self.spec.plan.agent:
            yield ("plan", "agent"), self.spec.plan.agent

    def find_footprint(self, command: SpecCommand) -> CheckFootprint:
        """What the judge holds to be a check's own scripts and settings."""
        is_examined = bool(command.check and command.check.matches)
        return find_footprint(
            command.text, self.folder, self.files, is_examined=is_examined, root=str(self.files.root)
        )

    def follow(self, text: str, folder: str | None = None) -> Script:
        """All that a shell command starts."""
        return follow_command(
            text, self.folder if folder is None else folder, self.files, root=str(self.files.root)
        )

    def resolve_path(self, entry: str, folder: str | None = None) -> str:
        """A path of the spec's, or of a command that runs in `folder`, from the root."""
        return self.files.normalize_path(posixpath.join(self.folder if folder is None else folder, entry))

    def compile_patterns(self, entries: Iterable[str]) -> PathPatterns:
        return PathPatterns(entries, self.folder, str(self.files.root))

    def may_change(self, path: str) -> bool:
        _, protect, only = self._paths
        return path not in protect and (not only or path in only)

    def find_unlock_entry(self, path: str) -> str | None:
        """The entry of `unlock` that lets the agent change this file, if one does."""
        if path not in self._paths[0] or not self.may_change(path):
            return None
        return next(entry for entry in self.spec.unlock if path in self.compile_patterns([entry]))

    def make_fault(
        self,
        rule: str,
        at: Location,
        value: str | None,
        message: str,
        severity: Severity = "error",
        fix: str = "",
    ) -> Fault:
        """`value` is the text at fault. If the file lacks it, a flag gave it, and the fault has no place."""
        line = self._positions.line(at, value) if self._positions else None
        path = self.source if line else None
        return Fault(rule=rule, severity=severity, path=path, line=line, message=message, fix=fix)

    def make_command_fault(
        self, rule: str, command: SpecCommand, message: str, severity: Severity = "error", fix: str = ""
    ) -> Fault:
        return self.make_fault(rule, command.location, command.text, message, severity, fix)

    @cached_property
    def _paths(self) -> list[PathPatterns]:
        return [
            self.compile_patterns(entries)
            for entries in (self.spec.unlock, self.spec.protect, self.spec.only)
        ]

    @cached_property
    def _positions(self) -> Positions | None:
        return Positions(self.files.text(self.source)) if self.source else None

    def _command(
        self, role: Role, at: Location, text: str | None, check: Check | None = None
    ) -> SpecCommand | None:
        if not text:
            return None
        if len(re.findall(r"&&|\|+", text)) > MAX_OPERATORS:
            raise UsageError(
                f"`{one_line(text, 60)}` has more than {MAX_OPERATORS} of `&&`, `||` and `|`, which is too many to "
                "audit; put its steps in a script, one to a line"
            )
        script = self.follow(text)
        return SpecCommand(role, at, script, list_steps(script), check)
