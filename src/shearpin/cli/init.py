"""The `init` command."""

import os
import shlex
import shutil
import sys
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path

import click
from rich.text import Text

from shearpin.agents.choose import PRESETS
from shearpin.auditing.audit import audit
from shearpin.cli.interview import LoopNotNeeded, ask_design_questions
from shearpin.cli.options import DEFAULT_FILE, replace_found_check_option
from shearpin.cli.plain_output import json_option, print_json
from shearpin.core.errors import UsageError
from shearpin.core.findings import Finding
from shearpin.core.record import Record
from shearpin.core.spec_fields import validate_text
from shearpin.specfile import templates
from shearpin.specfile.load import load
from shearpin.specfile.templates.inputs import TemplateInputs
from shearpin.system import home
from shearpin.system.files import write_durably
from shearpin.system.git import remotes
from shearpin.system.git.repository import Repository
from shearpin.system.known_agents import KNOWN_AGENTS
from shearpin.toolchains import stacks
from shearpin.views.lines import format_field, format_finding, format_line, make_console

SKILL = Path(".claude/skills/shearpin/SKILL.md")


@click.command("init")
@click.argument("template", required=False)
@click.option("--goal", metavar="TEXT", type=validate_text, help="The goal, in place of the template's.")
@replace_found_check_option
@click.option(
    "--agent", type=click.Choice(list(KNOWN_AGENTS)), metavar="NAME", help="[default: the one installed]"
)
@click.option(
    "-f", "--file", type=Path, default=DEFAULT_FILE, metavar="FILE", help="The spec. [default: loop.toml]"
)
@click.option(
    "--skill", is_flag=True, help="Write a Claude Code skill; and a spec only if TEMPLATE is given."
)
@click.option("--force", is_flag=True, help="Replace a file that is already there.")
@click.option("-y", "--yes", is_flag=True, help="Ask nothing, even on a terminal.")
@json_option
def command(
    template: str | None,
    goal: str | None,
    done: tuple[str, ...],
    agent: str | None,
    file: Path,
    skill: bool,
    force: bool,
    yes: bool,
    as_json: bool,
) -> int:
    """Write a spec for the project in this folder, with the checks and the agent that are found.

    On a terminal and without TEMPLATE, it asks which kind of loop fits, if any does. The templates:

    \b
      fix-tests         until the tests pass
      strict-types      until the type checker passes
      coverage          until coverage reaches 90%
      lint-backlog      until the linter passes
      major-upgrade     port the code to a dependency that you have upgraded
      refactor          until the agent has finished, while the checks hold
      measure           keep only the turns that prove a gain on a benchmark
      task-queue        a run for each row of TASKS.md
      greenfield        plan and write acceptance tests, then build
      keep-green        fix this branch whenever its tests fail
      watch-pr          the same, until its pull request's checks pass
      nightly-guardian  each night: three tries, then a draft pull request
    """
    console = make_console(stderr=as_json)
    root = home.find_enclosing_repository()
    name = None if template is None else templates.resolve_template_name(template)
    wants_spec = name is not None or not skill
    skill_file = Path(os.path.relpath(Path(root or Path.cwd(), SKILL)))
    if wants_spec and not force:
        _refuse_existing(file)
    if skill and not force:
        _refuse_existing(skill_file)

    result = _InitResult()
    if wants_spec:
        inputs = _detect_inputs(agent, goal, done, in_repository=bool(root))
        console.print(*_format_inputs(inputs), sep="\n")
        if name is None and not yes and not as_json and _is_on_terminal():
            try:
                name, inputs = ask_design_questions(inputs)
            except LoopNotNeeded as reason:
                console.print(
                    format_line(("No loop is warranted. ", "bold"), f"{reason} Nothing was written.")
                )
                return 0
        result = _write_spec(file, name or templates.choose_default_template(inputs), inputs)
    if skill:
        _write_file(skill_file, files(templates).joinpath("skill.md").read_text("utf-8"))
        result.files.append(str(skill_file))
        result.notes.append("Commit and push the skill: a run that starts from unpushed work gets no draft.")
    if not root:
        result.notes.append("A run needs a repository: `git init`, and a first commit.")
    console.print(*_format_result(result), sep="\n")
    if as_json:
        print_json(result.model_dump())
    if any(finding.severity == "error" for finding in result.findings):
        return UsageError.exit_code
    return 0


def _refuse_existing(path: Path) -> None:
    if os.path.lexists(path):
        raise UsageError(f"{path} already exists; --force replaces it")


def _is_on_terminal() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


def _detect_inputs(
    agent: str | None, goal: str | None, done: tuple[str, ...], in_repository: bool
) -> TemplateInputs:
    """Add to the user's flags what the project and this machine show: the stack, an agent and the remote.

    The stack is the kind of project, such as Python, with its usual checks.
    """
    cwd = Path.cwd()
    push_target = None
    if in_repository:
        push_target = remotes.find_push_target(Repository.find_enclosing(cwd))
    installed_agents = filter(shutil.which, PRESETS)
    return TemplateInputs(
        cwd, stacks.detect(cwd), agent or next(installed_agents, None), push_target, goal, done
    )


def _format_inputs(inputs: TemplateInputs) -> Iterator[Text]:
    yield format_field("Project", inputs.stack.name if inputs.stack else "of no known kind")
    yield format_field("Agent", inputs.agent or "none on PATH; see `shearpin doctor`")


class _InitResult(Record):
    template: str | None = None
    stack: str | None = None
    agent: str | None = None
    checks: list[str] = []
    files: list[str] = []
    notes: list[str] = []
    findings: list[Finding] = []
    """The findings of the audit of the new spec."""
    next: str | None = None


def _write_spec(file: Path, name: str, inputs: TemplateInputs) -> _InitResult:
    template = templates.TEMPLATES[name](inputs)
    other_files = {path: text for path, text in template.files.items() if not os.path.lexists(path)}
    for path, text in {str(file): template.text, **other_files}.items():
        _write_file(Path(path), text)
    spec = load(file, flags={})
    flags = []
    if file != DEFAULT_FILE:
        flags += ["-f", str(file)]
    if spec.repeat:
        flags.append("--once")
    return _InitResult(
        template=name,
        stack=inputs.stack.name if inputs.stack else None,
        agent=inputs.agent,
        checks=[check.label for check in spec.done or spec.keep],
        files=[str(file), *other_files],
        notes=list(filter(None, template.notes)),
        findings=audit(spec, inputs.folder).findings,
        next=shlex.join(["shearpin", "run", *flags]),
    )


def _format_result(result: _InitResult) -> Iterator[Text]:
    for check in result.checks:
        yield format_field("Keep" if result.template in ("refactor", "measure") else "Done", check)
    written = ", ".join(result.files)
    if result.template:
        written += f", from the template {result.template}"
    yield format_field("Wrote", written)
    for note in result.notes:
        yield format_field("Note", note)
    for finding in result.findings:
        yield format_field("Audit", "") + format_finding(finding, indent=0)
    if result.next:
        yield format_field("Next", f"read {result.files[0]}, then `{result.next}`")


def _write_file(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_durably(path, text.encode(errors="replace"))
    except OSError as error:
        raise UsageError(f"{path} cannot be written: {error.strerror}") from None
