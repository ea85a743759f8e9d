"""This module holds the design questions that `init` asks on a terminal, to choose a template."""

from dataclasses import replace

import click
from pydantic import ValidationError

from shearpin.core.repeat_spec import Repeat
from shearpin.specfile import templates
from shearpin.specfile.errors import explain_error
from shearpin.specfile.templates.inputs import TemplateInputs

_WHEN_EACH_TEMPLATE_ENDS = {
    "fix-tests": "the tests, or a command of yours, pass",
    "strict-types": "the type checker passes",
    "coverage": "coverage reaches a target",
    "lint-backlog": "the linter passes",
    "major-upgrade": "the code works with a new major version",
    "task-queue": "each task in a list is solved",
    "greenfield": "something new is built, which no test covers yet",
    "refactor": "the code is restructured, and the tests still pass",
}
_QUESTION_BY_STANDING_TEMPLATE = {
    "keep-green": "Is there a state to hold, such as a green branch?",
    "watch-pr": "Is there something to wait for, such as a pull request's checks?",
    "nightly-guardian": "Is there a time to keep, such as every night?",
}
# For each standing template: its key in `[repeat]`, the question that fills the key, and the default answer.
_REPEAT_QUESTIONS = {
    "keep-green": ("every", "How often should it look?", "30m"),
    "watch-pr": ("until", "Which command passes when the wait is over? (Enter for this branch's checks)", ""),
    "nightly-guardian": ("cron", "When, as a cron line in your time zone?", "0 2 * * *"),
}


class LoopNotNeeded(Exception):
    """The answers show that no loop is warranted. The message says why, and what to do instead."""


def ask_design_questions(inputs: TemplateInputs) -> tuple[str, TemplateInputs]:
    """Return the name of the template that fits, and the inputs with the person's answers added."""
    if not _confirm(
        "Can a command tell whether the work is right, as tests or a compiler can?", default=True
    ):
        raise LoopNotNeeded(
            "With nothing to judge it, a loop only repeats a guess. Work with the agent, or write a test first."
        )
    if _confirm("Is there a clear end?", default=True):
        name = _pick_one_off_template(templates.choose_default_template(inputs))
    else:
        name = _pick_standing_template()
    if name == "greenfield" and not inputs.goal:
        goal = _ask("What should be built? (Enter if SPEC.md or README.md says)", default="")
        inputs = replace(inputs, goal=goal or None)
    if name == "fix-tests" or name in _QUESTION_BY_STANDING_TEMPLATE:
        inputs = _ask_for_check(inputs)
    repeat = {}
    if name in _REPEAT_QUESTIONS:
        key, question, default = _REPEAT_QUESTIONS[name]
        if answer := _ask_for_repeat_key(key, question, default):
            repeat[key] = answer
    return name, replace(inputs, repeat=repeat)


def _pick_one_off_template(default_name: str) -> str:
    for number, end in enumerate(_WHEN_EACH_TEMPLATE_ENDS.values(), 1):
        click.echo(f"  {number}. {end}", err=True)
    names = list(_WHEN_EACH_TEMPLATE_ENDS)
    kind = click.IntRange(1, len(names))
    chosen: int = click.prompt("Which end?", default=names.index(default_name) + 1, type=kind, err=True)
    return names[chosen - 1]


def _pick_standing_template() -> str:
    for name, question in _QUESTION_BY_STANDING_TEMPLATE.items():
        if not _confirm(question, default=False):
            continue
        if name != "watch-pr" and not _confirm("Does this work come up at least once a week?", default=True):
            raise LoopNotNeeded(
                "It would cost more to look after than it saves. Use `shearpin run` when the work comes up."
            )
        return name
    raise LoopNotNeeded(
        "With no end, state, wait or time, it would not know when to act. Give the agent one prompt."
    )


def _ask_for_check(inputs: TemplateInputs) -> TemplateInputs:
    if inputs.done:
        return inputs
    detected_command = inputs.stack.tests.run if inputs.stack else None
    command = _ask("Which command passes when all is well?", detected_command)
    if command == detected_command:
        return inputs
    goal = inputs.goal or _ask(
        "What is the agent to do?", default="Make the checks pass, by fixing the code."
    )
    return replace(inputs, done=(command,), goal=goal)


def _ask_for_repeat_key(key: str, question: str, default: str) -> str:
    """Ask until the answer is empty, or is a valid value for this key of `[repeat]`."""
    while answer := _ask(question, default):
        table = {key: answer}
        if key == "until":
            # Add a dummy schedule, because a `[repeat]` table is not valid without one.
            table["every"] = "10m"
        try:
            Repeat.model_validate(table)
            break
        except ValidationError as error:
            click.echo(explain_error(error.errors()[0], key), err=True)
    return answer


def _confirm(question: str, default: bool) -> bool:
    return click.confirm(question, default=default, err=True, prompt_suffix=" ")


def _ask(question: str, default: str | None) -> str:
    return str(
        click.prompt(question, default, show_default=bool(default), err=True, prompt_suffix=" ")
    ).strip()
