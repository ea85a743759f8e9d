"""This module sorts changed files for a reviewer. Tests and settings come first, since they define what passes."""

import re

from shearpin.core import run_descriptions
from shearpin.core.state import RunState
from shearpin.judging.boundaries.paths import AGENT_RULES, CI_RULES
from shearpin.judging.file_roles import FileRoles
from shearpin.judging.patterns.path_patterns import PathPatterns
from shearpin.toolchains import settings

GROUPS = ("Tests", "Settings", "Other files")
_SETTINGS_NAME = re.compile(
    r"\.(toml|ini|cfg|mk)$"  # `Cargo.toml`, `tox.ini`
    r"|[./](config|conf)\.\w+$"  # `vite.config.ts`
    r"|/\.[^/]+$"  # `.eslintrc`, `.gitignore`
    r"|/(Makefile|justfile|Gemfile|package\.json|composer\.json|go\.mod|setup\.py|requirements[^/]*\.txt)$"
)


class FileGroups:
    def __init__(self, state: RunState) -> None:
        self._roles = FileRoles(state.start.folder, baseline=(), references=())
        self._rule_files = PathPatterns((*AGENT_RULES, *CI_RULES))
        self._exam_files = set(state.exam.adopted.tests if state.exam.adopted else ())
        # The judge knows of tests inside source files, and of the scripts that a check runs.
        warnings = run_descriptions.collect_warnings(state)
        # Keep only the first word of a rule, such as "test" for `test-edited` or "harness" for a
        # check's scripts and settings.
        self._warned = {(finding.rule.partition("-")[0], finding.path) for finding in warnings}

    def classify(self, path: str) -> str:
        if path in self._exam_files or self._roles.is_test_side(path) or ("test", path) in self._warned:
            return "Tests"
        if (
            ("harness", path) in self._warned
            or _SETTINGS_NAME.search(f"/{path}")
            or path in self._rule_files
            or settings.find_build_tool(path)
            or list(settings.find_parts(path, settings.FOLLOWED_TOOLS))
        ):
            return "Settings"
        return "Other files"

    def rank(self, path: str) -> tuple[int, bool]:
        """Return the key by which to sort a path.

        Within their group, the exam's tests come first, because they describe what was built.
        """
        return GROUPS.index(self.classify(path)), path not in self._exam_files
