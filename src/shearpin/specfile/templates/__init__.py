"""The specs that `shearpin init` writes."""

import difflib
import re
from collections.abc import Callable

from shearpin.core.errors import UsageError
from shearpin.core.text import one_line
from shearpin.specfile.templates import servos, standing
from shearpin.specfile.templates.brief import Brief
from shearpin.specfile.templates.sheet import Sheet

TEMPLATES: dict[str, Callable[[Brief], Sheet]] = {
    "fix-tests": servos.fix_tests,
    "strict-types": servos.strict_types,
    "coverage": servos.coverage,
    "lint-backlog": servos.lint_backlog,
    "major-upgrade": servos.major_upgrade,
    "nightly-guardian": standing.nightly_guardian,
    "watch-pr": standing.watch_pr,
    "task-queue": servos.task_queue,
    "greenfield": servos.greenfield,
    "keep-green": standing.keep_green,
}
_SPELLINGS = {
    "fix-tests": r"fix|(fix(the)?)?(failing)?tests?|servo",
    "strict-types": r"strict|(strict)?typ(es?|ing|echeck)",
    "coverage": r"(test)?cov(erage)?",
    "lint-backlog": r"lint(backlog)?",
    "major-upgrade": r"(major)?(version)?upgrade|migration",
    "nightly-guardian": r"nightly(guardian)?|guardian|schedule",
    "watch-pr": r"watch|(watcha?)?([pm]r|(pull|merge)request)",
    "task-queue": r"tasks|(tasks?|document)?queue",
    "greenfield": r"greenfield|plan",
    "keep-green": r"keepgreen|regulator",
}


def named(written: str) -> str:
    """The template that a person means by this."""
    squeezed = re.sub(r"[\s_-]", "", written.lower())
    if found := next((name for name, forms in _SPELLINGS.items() if re.fullmatch(forms, squeezed)), None):
        return found
    guess = "".join(
        f"; did you mean {name}?" for name in difflib.get_close_matches(written[:80], TEMPLATES, n=1)
    )
    raise UsageError(
        f"there is no template {one_line(written, 80)!r}{guess or '.'} The templates are {', '.join(TEMPLATES)}"
    )


def usual(brief: Brief) -> str:
    """The template for a person who names none."""
    return "fix-tests" if brief.done or (brief.stack and brief.stack.tested) else "greenfield"
