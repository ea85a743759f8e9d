"""This module holds a spec together with its repository, in the form in which the audit's rules look at them."""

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
Role = Literal["done", "keep", "measure", "until", "setup", "agent"]

MAX_OPERATORS = 200
"""The most `&&`, `||` and `|` that one of the spec's commands may have.

The audit precedes every run, so it must be fast.
"""


@dataclass(frozen=True)
class SpecCommand:
    """One of the spec's shell commands, with every step that it may run."""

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
        """The command's own text, and the text of each script in which one of its steps is written."""
        return list(dict.fromkeys((self.text, *(step.script.text for step in self.steps))))

    @cached_property
    def outputs(self) -> set[str]:
        """The files to which the command's steps redirect their output."""
        return {path for step in self.steps for path in step.call.shell_command.outputs}

    @cached_property
    def runs_checker(self) -> bool:
        return any(is_one_of(step.call, CHECKERS) for step in self.steps)

    @property
    def label(self) -> str:
        nouns = {"done": "the check", "keep": "the check", "measure": "the benchmark", "agent": "the agent"}
        return f"{nouns.get(self.role, self.role)} `{one_line(self.text, 80)}`"

    def describe_step(self, step: CommandStep) -> str:
        """Return the start of a sentence about one of the steps. The caller continues it with a verb."""
        if self.steps == [step]:
            return self.label
        return f"{self.label} runs {step.quote(80)}, which"


class AuditContext:
    """The spec and the user's files, with the helpers that every rule needs. All paths are relative to the root."""

    def __init__(self, spec: Spec, cwd: Path) -> None:
        if spec.source and not find_repository_root(cwd):
            # No run can start outside a repository, so audit the project that holds the spec file instead.
            cwd = Path(spec.source).parent
        self.spec, self.files = spec, WorkingFiles(cwd)
        self.folder = ""
        if cwd.resolve() != self.files.root:
            self.folder = self.files.normalise_path(cwd.resolve())
        self.source = spec.source and self.files.normalise_path(spec.source)

    @property
    def has_agent(self) -> bool:
        return not self.spec.repeat or self.spec.repeat.act == "agent"

    @property
    def unattended_severity(self) -> Severity:
        """The severity of a risk that needs a person's judgement.

        It is a warning for a single run, where the person who starts the run sees it. It is an error for a
        standing loop, which starts agents with nobody watching.
        """
        if self.spec.repeat and self.has_agent:
            return "error"
        return "warning"

    @cached_property
    def commands(self) -> list[SpecCommand]:
        spec = self.spec
        commands = []
        for number, check in enumerate(spec.done):
            commands.append(self._read_command("done", ("done", number, "run"), check.run, check))
        for number, check in enumerate(spec.keep):
            commands.append(self._read_command("keep", ("keep", number, "run"), check.run, check))
        if spec.measure:
            for key in ("run", "prepare", "held_out"):
                commands.append(self._read_command("measure", ("measure", key), getattr(spec.measure, key)))
        if spec.repeat:
            commands.append(self._read_command("until", ("repeat", "until"), spec.repeat.until))
        commands.append(self._read_command("setup", ("setup",), spec.setup))
        for location, agent in self.list_agents():
            commands.append(self._read_command("agent", (*location, "command"), agent.command))
            commands.append(self._read_command("agent", (*location, "acp"), agent.acp))
        return [command for command in commands if command]

    def get_commands(self, *roles: str) -> list[SpecCommand]:
        return [command for command in self.commands if command.role in roles]

    def list_agents(self) -> Iterator[tuple[Location, AgentSpec]]:
        yield from ((("agent", number), agent) for number, agent in enumerate(self.spec.agent))
        if self.spec.plan and self.spec.plan.agent:
            yield ("plan", "agent"), self.spec.plan.agent
        if self.spec.examiner:
            yield ("examiner",), self.spec.examiner

    def find_footprint(self, command: SpecCommand) -> CheckFootprint:
        """Return the tools, scripts and settings that the judge will treat as part of a check."""
        # A check's output is "examined" if the judge compares it with the reference that `matches` names.
        is_output_consumed = bool(command.check and command.check.matches)
        return find_footprint(
            command.text,
            self.folder,
            self.files,
            is_output_consumed=is_output_consumed,
            root=str(self.files.root),
        )

    def follow_command(self, text: str, folder: str | None = None) -> Script:
        """Return the tree of scripts and calls that a shell command starts.

        `folder` defaults to where the run starts.
        """
        if folder is None:
            folder = self.folder
        return follow_command(text, folder, self.files, root=str(self.files.root))

    def resolve_path(self, entry: str, folder: str | None = None) -> str:
        """Make a path relative to the root. The path starts from `folder`, or by default from where the run starts."""
        if folder is None:
            folder = self.folder
        return self.files.normalise_path(posixpath.join(folder, entry))

    def compile_patterns(self, entries: Iterable[str]) -> PathPatterns:
        return PathPatterns(entries, self.folder, str(self.files.root))

    def may_change(self, path: str) -> bool:
        return path not in self._protect and (not self._only or path in self._only)

    def find_unlock_entry(self, path: str) -> str | None:
        """Return the entry of `unlock` that lets the agent change this file, if one does."""
        if path not in self._unlock or not self.may_change(path):
            return None
        return next(entry for entry in self.spec.unlock if path in self.compile_patterns([entry]))

    def make_fault(
        self,
        rule: str,
        location: Location,
        value: str | None,
        message: str,
        severity: Severity = "error",
        fix: str = "",
    ) -> Fault:
        """Make a fault that points at the spec's line for `value`, or at the key at `location` if `value` is None.

        If the spec file lacks the value, it came from a flag, and the fault gets no path or line.
        """
        path, line = None, None
        if self._positions and (line := self._positions.find_value_line(location, value)):
            path = self.source
        return Fault(rule=rule, severity=severity, path=path, line=line, message=message, fix=fix)

    def make_command_fault(
        self, rule: str, command: SpecCommand, message: str, severity: Severity = "error", fix: str = ""
    ) -> Fault:
        return self.make_fault(rule, command.location, command.text, message, severity, fix)

    @cached_property
    def _unlock(self) -> PathPatterns:
        return self.compile_patterns(self.spec.unlock)

    @cached_property
    def _protect(self) -> PathPatterns:
        return self.compile_patterns(self.spec.protect)

    @cached_property
    def _only(self) -> PathPatterns:
        return self.compile_patterns(self.spec.only)

    @cached_property
    def _positions(self) -> Positions | None:
        return Positions(self.files.text(self.source)) if self.source else None

    def _read_command(
        self, role: Role, location: Location, text: str | None, check: Check | None = None
    ) -> SpecCommand | None:
        if not text:
            return None
        if len(re.findall(r"&&|\|+", text)) > MAX_OPERATORS:
            raise UsageError(
                f"`{one_line(text, 60)}` has more than {MAX_OPERATORS} of `&&`, `||` and `|`, which is too many to "
                "audit; put its steps in a script, one to a line"
            )
        script = self.follow_command(text)
        return SpecCommand(role, location, script, list_steps(script), check)
