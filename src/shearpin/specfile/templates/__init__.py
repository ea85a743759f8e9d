"""The specs that `shearpin init` writes."""

import difflib
import re
from collections.abc import Callable

from shearpin.core.errors import UsageError
from shearpin.core.text import one_line
from shearpin.specfile.templates import one_off, standing
from shearpin.specfile.templates.inputs import TemplateInputs
from shearpin.specfile.templates.spec_template import SpecTemplate

TEMPLATES: dict[str, Callable[[TemplateInputs], SpecTemplate]] = {
    "fix-tests": one_off.fix_tests,
    "strict-types": one_off.strict_types,
    "coverage": one_off.coverage,
    "lint-backlog": one_off.lint_backlog,
    "major-upgrade": one_off.major_upgrade,
    "nightly-guardian": standing.nightly_guardian,
    "watch-pr": standing.watch_pr,
    "task-queue": one_off.task_queue,
    "greenfield": one_off.greenfield,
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


def usual(brief: TemplateInputs) -> str:
    """The template for a person who names none."""
    return "fix-tests" if brief.done or (brief.stack and brief.stack.tested) else "greenfield"
