"""This module writes the examiner's prompt.

A wrong test costs more than a missing one, because it holds up right work until a person drops it. So much of
the prompt is about expecting no more than the goal says.
"""

from shearpin.core.durations import format_duration
from shearpin.core.run_descriptions import describe_check
from shearpin.core.state import RunState
from shearpin.core.text import format_list, one_line
from shearpin.judging.exam.exam_runner import select_test_checks
from shearpin.judging.exam.shown_test import BASIS_LABEL

_PROMPT = """\
# Goal

{goal}

# Your part: write the exam for this goal, and do not work on the goal

After you, another agent, the builder, works on this goal until the project's checks pass. A builder often stops \
at a change that satisfies the visible tests and is still wrong. You write the tests that catch such a change. \
The builder cannot see them, and you will never see its work. Nobody is there to reply. You have {time}.

Your tests must pass on EVERY correct solution, and fail on the plausible wrong ones. A test that fails a correct \
solution stops the work and wakes a person, so it is worse than no test.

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

- Write 10 to 40 small tests, in the style of the project's own. Give each test one expectation, because a failing \
test is shown to the builder by itself, and a person may drop it by itself. Keep a test's data inside the test.
- Put a comment directly above each test that quotes the sentence which it rests on, word for word, as in \
`{basis_label} "Refunds are rounded down." (README.md)`. If you cannot quote a sentence, do not write the test.
- Put them in NEW files, with `exam` in their names, where this runs them:
{checks}
- If that runs only certain files, add your tests to the end of one of those instead, and leave its tests as they are.
- Add a line to a build file only if the runner needs it to find your files. Any other change to an existing file, \
and any new file that is not a test or its data, is thrown away. Do not fix the code, and add no dependency.
- Run your tests. They must load and compile, except for a name that the goal asks for and that does not exist yet. \
Many will fail now, and that is right. Check that each one fails because of the project, and not by a slip of yours.

## Last

Go through your expected values once more, working each one out from its quoted sentence. Ask of each test: could \
a correct solution that is quite unlike mine fail it? If so, loosen the test or delete it. Then exit.
"""


def build_prompt(state: RunState, timeout: float) -> str:
    spec, baseline = state.spec, state.steps[0].verdict
    assert baseline
    documents = ""
    if spec.context:
        documents = f" (first {one_line(format_list(spec.context, 12), 400)})"
    checks = [
        f"    `{one_line(check.run, 300)}` (now: {describe_check(result)})"
        for check, result in select_test_checks(spec, baseline)
    ]
    return _PROMPT.format(
        goal=spec.goal.strip(),
        time=format_duration(round(timeout)),
        documents=documents,
        basis_label=BASIS_LABEL,
        checks="\n".join(checks),
    )
