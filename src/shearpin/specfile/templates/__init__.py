"""This package holds the templates of the specs that `shearpin init` writes."""

import difflib
import re
from collections.abc import Callable

from shearpin.core.errors import UsageError
from shearpin.core.text import one_line
from shearpin.specfile.templates import measure, one_off, standing
from shearpin.specfile.templates.inputs import TemplateInputs
from shearpin.specfile.templates.spec_template import SpecTemplate

TEMPLATES: dict[str, Callable[[TemplateInputs], SpecTemplate]] = {
    "fix-tests": one_off.build_fix_tests,
    "strict-types": one_off.build_strict_types,
    "coverage": one_off.build_coverage,
    "lint-backlog": one_off.build_lint_backlog,
    "major-upgrade": one_off.build_major_upgrade,
    "refactor": one_off.build_refactor,
    "measure": measure.build_measure,
    "nightly-guardian": standing.build_nightly_guardian,
    "watch-pr": standing.build_watch_pr,
    "task-queue": one_off.build_task_queue,
    "greenfield": one_off.build_greenfield,
    "keep-green": standing.build_keep_green,
}
# Each pattern matches the names that people may type for a template, in lower case and with spaces, hyphens and
# underscores removed. For example, "Fix the tests" becomes `fixthetests`. "Servo" and "regulator" are the
# audit's words for a one-off loop and a standing loop.
_SPELLINGS = {
    "fix-tests": r"fix|(fix(the)?)?(failing)?tests?|servo",
    "strict-types": r"strict|(strict)?typ(es?|ing|echeck)",
    "coverage": r"(test)?cov(erage)?",
    "lint-backlog": r"lint(backlog)?",
    "major-upgrade": r"(major)?(version)?upgrade|migration",
    "refactor": r"refactor(ing)?|restructure",
    "measure": r"measure|faster|speed(up)?|perf(ormance)?|bench(mark)?|optimi[sz]e|smaller",
    "nightly-guardian": r"nightly(guardian)?|guardian|schedule",
    "watch-pr": r"watch|(watcha?)?([pm]r|(pull|merge)request)",
    "task-queue": r"tasks|(tasks?|document)?queue",
    "greenfield": r"greenfield|plan",
    "keep-green": r"keepgreen|regulator",
}


def resolve_template_name(text: str) -> str:
    """Return the name of the template that a person means by `text`, or raise `UsageError`."""
    normalized = re.sub(r"[\s_-]", "", text.lower())
    for name, spellings in _SPELLINGS.items():
        if re.fullmatch(spellings, normalized):
            return name
    problem = f"there is no template {one_line(text, 80)!r}"
    choices = f"The templates are {', '.join(TEMPLATES)}"
    if nearest := difflib.get_close_matches(text[:80], TEMPLATES, n=1):
        raise UsageError(f"{problem}; did you mean {nearest[0]}? {choices}")
    raise UsageError(f"{problem}. {choices}")


def choose_default_template(inputs: TemplateInputs) -> str:
    """Return the name of the template for a person who names none."""
    if inputs.done or (inputs.stack and inputs.stack.has_tests):
        return "fix-tests"
    return "greenfield"
