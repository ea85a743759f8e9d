"""The design questions, which `init` asks on a terminal."""

from dataclasses import replace

import click
from pydantic import ValidationError

from shearpin.core.repeat_spec import Repeat
from shearpin.specfile import templates
from shearpin.specfile.errors import explain
from shearpin.specfile.templates.inputs import TemplateInputs

_ENDS = {
    "fix-tests": "the tests, or a command of yours, pass",
    "strict-types": "the type checker passes",
    "coverage": "coverage reaches a target",
    "lint-backlog": "the linter passes",
    "major-upgrade": "the code works with a new major version",
    "task-queue": "each task in a list is solved",
    "greenfield": "something new is built, which no test covers yet",
}
_STANDING = {
    "keep-green": "Is there a state to hold, such as a green branch?",
    "watch-pr": "Is there something to wait for, such as a pull request's checks?",
    "nightly-guardian": "Is there a time to keep, such as every night?",
}
_CLOCKS = {
    "keep-green": {"every": ("How often should it look?", "30m")},
    "watch-pr": {
        "until": ("Which command passes when the wait is over? (Enter for this branch's checks)", "")
    },
    "nightly-guardian": {"cron": ("When, as a cron line in your time zone?", "0 2 * * *")},
}


class NoLoop(Exception):
    """The answers show that no loop is warranted. Says why, and what to do instead."""


def interview(brief: TemplateInputs) -> tuple[str, TemplateInputs]:
    """The template that fits, and the brief with the person's answers in it."""
    if not _confirm("Can a command tell whether the work is right, as tests or a compiler can?", True):
        raise NoLoop(
            "With nothing to judge it, a loop only repeats a guess. Work with the agent, or write a test first."
        )
    name = _pick_end(templates.usual(brief)) if _confirm("Is there a clear end?", True) else _pick_standing()
    if name == "greenfield" and not brief.goal:
        brief = replace(
            brief, goal=_ask("What should be built? (Enter if SPEC.md or README.md says)", "") or None
        )
    if name == "fix-tests" or name in _STANDING:
        brief = _with_check(brief)
    answers = {key: _ask_clock(key, *asked) for key, asked in _CLOCKS.get(name, {}).items()}
    return name, replace(brief, repeat={key: answer for key, answer in answers.items() if answer})


def _pick_end(usual: str) -> str:
    for number, end in enumerate(_ENDS.values(), 1):
        click.echo(f"  {number}. {end}", err=True)
    names = list(_ENDS)
    kind = click.IntRange(1, len(names))
    chosen: int = click.prompt("Which end?", default=names.index(usual) + 1, type=kind, err=True)
    return names[chosen - 1]


def _pick_standing() -> str:
    name = next((name for name, question in _STANDING.items() if _confirm(question, False)), None)
    if name is None:
        raise NoLoop(
            "With no end, state, wait or time, it would not know when to act. Give the agent one prompt."
        )
    if name != "watch-pr" and not _confirm("Does this work come up at least once a week?", True):
        raise NoLoop(
            "It would cost more to look after than it saves. Use `shearpin run` when the work comes up."
        )
    return name


def _with_check(brief: TemplateInputs) -> TemplateInputs:
    if brief.done:
        return brief
    found = brief.stack.tests.run if brief.stack else None
    command = _ask("Which command passes when all is well?", found)
    if command == found:
        return brief
    goal = brief.goal or _ask("What is the agent to do?", "Make the checks pass, by fixing the code.")
    return replace(brief, done=(command,), goal=goal)


def _ask_clock(key: str, question: str, default: str) -> str:
    while answer := _ask(question, default):
        try:
            Repeat.model_validate({key: answer} | ({"every": "10m"} if key == "until" else {}))
            break
        except ValidationError as error:
            click.echo(explain(error.errors()[0], key), err=True)
    return answer


def _confirm(question: str, default: bool) -> bool:
    return click.confirm(question, default=default, err=True, prompt_suffix=" ")


def _ask(question: str, default: str | None) -> str:
    return str(
        click.prompt(question, default, show_default=bool(default), err=True, prompt_suffix=" ")
    ).strip()
