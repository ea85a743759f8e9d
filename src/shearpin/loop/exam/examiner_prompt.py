"""This module writes the examiner's prompt.

A wrong test costs more than a missing one, because it blocks correct work until a person drops it. So
much of the prompt is about expecting no more than the goal says.

There are two versions. For a repair, the exam adds to tests that fail already. For a feature, it is the
only test of the goal, and so it also defines the interface.

The exam is hidden tests that one agent, the examiner, writes for another, the builder, which works on the goal.
"""

from pathlib import Path

from shearpin.core.durations import format_duration
from shearpin.core.goal.status import is_feature
from shearpin.core.run_descriptions import describe_check
from shearpin.core.state import RunState
from shearpin.core.text import format_list, one_line
from shearpin.judging.exam.exam_runner import select_test_checks
from shearpin.judging.exam.interface import INTERFACE_LIMIT
from shearpin.judging.exam.shown_test import BASIS_LABEL
from shearpin.judging.test_places import find_test_places
from shearpin.system.git.stored_tree import StoredTree

_OPENING = """\
# Goal

{goal}

# Your part: write the exam for this goal, and do not work on the goal

{part} Nobody is there to reply. You have {time}.

Your tests must pass on EVERY correct solution, and fail on the plausible wrong ones. A test that fails a correct \
solution stops the work and wakes a person, so it is worse than no test.
"""
_PART_IN_REPAIR = """\
After you, another agent, the builder, works on this goal until the project's checks pass. A builder often stops \
at a change that satisfies the visible tests and is still wrong. You write the tests that catch such a change. \
The builder cannot see them, and you will never see its work."""
_PART_IN_FEATURE = """\
Nothing tests this goal yet, and any check that fails now is no part of it. After you, another agent, the builder, works \
until your tests pass. It is shown only your description of the interface, and one failing test at a time. Your \
tests then become part of the project, and a maintainer reviews them first."""
_WHAT_TO_TEST_IN_REPAIR = """
## First read

Read the goal, the documents that say how the project should behave{documents}, the tests that fail now, and the \
code behind them. Remember that the code has faults: take each expected value from the goal and the documents, \
never from what the code returns today.

## What to test

For each behaviour that the goal asks for, or that a failing test is about:

- Inputs that differ in every way from those in the visible tests: other sizes, signs, lengths, orders and dates, \
and both sides of each stated limit. A formula or a table that was fitted to the visible tests must get some wrong.
- What the same code already does right, and a lazy fix might remove: each documented rejection, error, limit and \
side effect. Check that a documented failure still reaches the caller, and is not turned into a default value. \
Where something must be saved, sent or written, check the file or the receiver itself, and not only the code's \
own report of it.
- The same call made twice, on two separate objects, and in another order, where the result must not depend on that.
- Data and settings that the goal calls right, if editing them would make a visible test pass.
"""
_WHAT_TO_TEST_IN_FEATURE = """
## First read

Read the goal, the project's documents{documents}, the code that the goal concerns, and its tests.

## Then fix the interface

Use every name and form that the goal gives. Where it gives none, choose the smallest public interface that fits \
the project's style. Describe it in {notes}, in at most {interface_limit:,} characters: where each new name lives, \
its signature, what it returns or prints, and the errors that it raises. State every choice that a test relies on, \
because the builder can know nothing else. Leave out your tests' inputs and expected values. From here on, that \
description counts as part of the goal.

## What to test

- Each behaviour that the goal asks for, through the public interface, with several unlike inputs and on both sides \
of each stated limit. Code that was fitted to one test must fail another.
- Each stated rejection and error. Where something must be saved, sent or written, check the file or the receiver itself.
- How the new behaviour works together with the existing options nearest to it, and that it is off where not asked for.
- At least one test must fail now. If an existing test expects the old behaviour, leave it: a person settles that.
"""
_CLOSING = """
## What not to test

- Anything on which the goal and the documents are silent, or that a careful reader could take in two ways. Do not \
pin an error's exact type or wording, an order, a rounding, a format, or the handling of strange input, unless it \
is stated. Where a rejection is stated but its form is not, accept any form.
- Extremes and borderline cases, even if the goal says "all inputs". That means the inputs of real use, and not \
numbers past the ordinary integer types, or huge or exotic text. To test a rejection, use an input that anyone would \
reject, and never one that a tolerant solution could make sense of.
- Faults that you notice but that the goal does not ask to have fixed.
- Private names, the layout of the code, speed, or anything that the goal allows the builder to change. Use only \
names that the goal, the documents or the existing tests use.
- Anything that needs the network, the real time or chance.

If the goal asks for no behaviour that a test can show, such as a tidier style, test only that the documented \
behaviour of the code concerned stays as it is. If there is nothing of that kind either, write no file.

## How to write them

- Write {test_count} small tests, in the style of the project's own. Give each test one expectation, because a failing \
test is shown to the builder by itself, and a person may drop it by itself. Keep a test's data inside the test.
- Put a comment directly above each test that quotes the sentence which it rests on, word for word, as in \
`{basis_label} "Refunds are rounded down." (README.md)`. If you cannot quote a sentence, do not write the test.
- Put them in NEW files, {file_names}, where this runs them:
{checks}
{places}\
- If that runs only certain files, add your tests to the end of one of those instead, and leave its tests as they are.
- Add a line to a build file only if the runner needs it to find your files. Any other change to an existing file, \
and any new file that is not a test or its data, is thrown away. Do not fix the code, and add no dependency.
- Run your tests. They must load and compile, except for a name that the goal asks for and that does not exist yet. \
Many will fail now, and that is right. Check that each one fails because of the project, and not by a slip of yours.
{linters}
## Last

Go through your expected values once more, working each one out from its quoted sentence. Ask of each test: could \
a correct solution that is quite unlike mine fail it? If so, loosen the test or delete it. Then exit.
"""
_REPAIR_WORDS = {
    "part": _PART_IN_REPAIR,
    "test_count": "10 to 40",
    "file_names": "with `exam` in their names",
}
_FEATURE_WORDS = {
    "part": _PART_IN_FEATURE,
    "test_count": "5 to 25",
    "file_names": "named for what they test as the project's own are",
}


def build_prompt(state: RunState, timeout: float, notes: Path, project: StoredTree) -> str:
    """`notes` is the file in which the examiner of a feature describes the interface."""
    spec, baseline = state.spec, state.steps[0].verdict
    assert baseline
    documents = places = linters = ""
    if spec.context:
        documents = f" (first {one_line(format_list(spec.context, 12), 400)})"
    if test_places := find_test_places(project.blobs, state.start.folder):
        listed = one_line(format_list(test_places, 12), 600)
        places = f"- The project keeps its tests in {listed}. Use the place nearest to the code.\n"
    test_checks = select_test_checks(spec, baseline)
    checks = [
        f"    `{one_line(check.run, 300)}` (now: {describe_check(result)})" for check, result in test_checks
    ]

    what_to_test, words = _WHAT_TO_TEST_IN_REPAIR, _REPAIR_WORDS
    if is_feature(state):
        what_to_test, words = _WHAT_TO_TEST_IN_FEATURE, _FEATURE_WORDS
        linters = _describe_linters(state, test_commands=[check.run for check, _ in test_checks])
    return (_OPENING + what_to_test + _CLOSING).format(
        goal=spec.goal.strip(),
        time=format_duration(round(timeout)),
        documents=documents,
        notes=notes,
        interface_limit=INTERFACE_LIMIT,
        basis_label=BASIS_LABEL,
        checks="\n".join(checks),
        places=places,
        linters=linters,
        **words,
    )


def _describe_linters(state: RunState, test_commands: list[str]) -> str:
    """Ask for files that suit the project's formatter and its other checks, because nobody may edit them later."""
    checks = (*state.spec.done, *state.spec.keep)
    commands = [
        check.run for check in checks if check.run and not check.hidden and check.run not in test_commands
    ]
    text = "- Format your files as the project does, because the builder may not edit them."
    if commands:
        listed = format_list([f"`{one_line(command, 120)}`" for command in commands], 6)
        text += f" Once the feature exists, they must also satisfy {listed}."
    return f"{text}\n"
