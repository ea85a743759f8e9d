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
from shearpin.cli.interview import NoLoop, interview
from shearpin.cli.options import DEFAULT_FILE
from shearpin.cli.plain_output import as_json, print_json
from shearpin.core.errors import UsageError
from shearpin.core.findings import Finding
from shearpin.core.record import Record
from shearpin.core.spec_fields import usable
from shearpin.specfile import templates
from shearpin.specfile.load import load
from shearpin.specfile.templates.inputs import TemplateInputs
from shearpin.system import home
from shearpin.system.files import write_durably
from shearpin.system.git import remotes
from shearpin.system.git.repository import Repository
from shearpin.toolchains import stacks
from shearpin.views.lines import console, field, finding_line, line

SKILL = Path(".claude/skills/shearpin/SKILL.md")


@click.command("init")
@click.argument("template", required=False)
@click.option("--goal", metavar="TEXT", type=usable, help="The goal, in place of the template's.")
@click.option(
    "--done",
    metavar="COMMAND",
    type=usable,
    multiple=True,
    help="A check, in place of the one found. Repeatable.",
)
@click.option("--agent", type=click.Choice(list(PRESETS)), help="[default: the one installed]")
@click.option(
    "-f", "--file", type=Path, default=DEFAULT_FILE, metavar="FILE", help="The spec. [default: loop.toml]"
)
@click.option(
    "--skill", is_flag=True, help="Write a Claude Code skill; and a spec only if TEMPLATE is given."
)
@click.option("--force", is_flag=True, help="Replace a file that is already there.")
@click.option("-y", "--yes", is_flag=True, help="Ask nothing, even on a terminal.")
@as_json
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
      task-queue        a run for each row of TASKS.md
      greenfield        plan and write acceptance tests, then build
      keep-green        mend this branch whenever its tests fail
      watch-pr          the same, until its pull request's checks pass
      nightly-guardian  each night: three tries, then a draft pull request
    """
    out, cwd, root = console(stderr=as_json), Path.cwd(), home.enclosing_repository()
    name = None if template is None else templates.named(template)
    wants_spec = name is not None or not skill
    skill_file = Path(os.path.relpath(Path(root or cwd, SKILL)))
    for path in [file] * wants_spec + [skill_file] * skill:
        if os.path.lexists(path) and not force:
            raise UsageError(f"{path} already exists; --force replaces it")
    made = _InitResult()
    if wants_spec:
        target = remotes.target(Repository.around(cwd)) if root else None
        brief = TemplateInputs(
            cwd, stacks.detect(cwd), agent or next(filter(shutil.which, PRESETS), None), target, goal, done
        )
        out.print(field("Project", brief.stack.name if brief.stack else "of no known kind"))
        out.print(field("Agent", brief.agent or "none on PATH; see `shearpin doctor`"))
        if name is None and not (yes or as_json) and sys.stdin.isatty() and sys.stderr.isatty():
            try:
                name, brief = interview(brief)
            except NoLoop as verdict:
                out.print(line(("No loop is warranted. ", "bold"), f"{verdict} Nothing was written."))
                return 0
        made = _write_spec(file, name or templates.usual(brief), brief)
    if skill:
        _write(skill_file, files(templates).joinpath("skill.md").read_text("utf-8"))
        made.files.append(str(skill_file))
        made.notes.append("Commit and push the skill: a run that starts from unpushed work gets no draft.")
    if not root:
        made.notes.append("A run needs a repository: `git init`, and a first commit.")
    out.print(*_lines(made), sep="\n")
    if as_json:
        print_json(made.model_dump())
    return UsageError.exit_code if any(finding.severity == "error" for finding in made.findings) else 0


class _InitResult(Record):
    template: str | None = None
    stack: str | None = None
    agent: str | None = None
    checks: list[str] = []
    files: list[str] = []
    notes: list[str] = []
    findings: list[Finding] = []
    """The audit's."""
    next: str | None = None


def _write_spec(file: Path, name: str, brief: TemplateInputs) -> _InitResult:
    sheet = templates.TEMPLATES[name](brief)
    others = {path: text for path, text in sheet.files.items() if not os.path.lexists(path)}
    for path, text in {str(file): sheet.text, **others}.items():
        _write(Path(path), text)
    spec = load(file, {})
    flags = ([] if file == DEFAULT_FILE else ["-f", str(file)]) + ["--once"] * bool(spec.repeat)
    return _InitResult(
        template=name,
        stack=brief.stack.name if brief.stack else None,
        agent=brief.agent,
        checks=[check.label for check in spec.done],
        files=[str(file), *others],
        notes=list(filter(None, sheet.notes)),
        findings=audit(spec, brief.folder).findings,
        next=shlex.join(["shearpin", "run", *flags]),
    )


def _lines(made: _InitResult) -> Iterator[Text]:
    yield from (field("Done", check) for check in made.checks)
    yield field(
        "Wrote", ", ".join(made.files) + (f", from the template {made.template}" if made.template else "")
    )
    yield from (field("Note", note) for note in made.notes)
    yield from (field("Audit", "") + finding_line(finding, 0) for finding in made.findings)
    if made.next:
        yield field("Next", f"read {made.files[0]}, then `{made.next}`")


def _write(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_durably(path, text.encode(errors="replace"))
    except OSError as error:
        raise UsageError(f"{path} cannot be written: {error.strerror}") from None
