"""This module picks the files of a refused turn that a person's consent can cover.

Those are tests and their data, the settings and scripts of the checks (the harness), and CI files. Every
such file that the turn changed is picked, even if no finding names it, because the judge stops reporting
at the first broken boundary. The picked files then join the reference, which is the snapshot whose tests
a turn may not weaken.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from shearpin.core.consent.proposal import LIFTABLE_RULES
from shearpin.core.findings import Finding
from shearpin.core.verdict import Verdict
from shearpin.judging.boundaries.config import BoundaryConfig
from shearpin.judging.boundaries.paths import AGENT_RULES, CI_RULES
from shearpin.judging.consent.inline_tests import take_inline_tests
from shearpin.judging.diff import Diff
from shearpin.judging.file_roles import is_loaded_by_runner
from shearpin.judging.patterns.path_patterns import PathPatterns
from shearpin.judging.reference import ReferenceSnapshot
from shearpin.system.git.snapshot_store import TreeEntry
from shearpin.toolchains import settings
from shearpin.toolchains.languages import find_language

_AGENT_FILES, _CI_FILES = PathPatterns(AGENT_RULES), PathPatterns(CI_RULES)

Files = dict[str, str | TreeEntry | None]
"""Maps a path to its new text, to a stored file, or to None if the file is removed."""


def list_liftable_violations(verdict: Verdict, config: BoundaryConfig) -> list[Finding]:
    """Return the broken boundaries that a person's consent could lift."""
    return [
        finding
        for finding in verdict.violations
        if finding.rule in LIFTABLE_RULES and not (finding.path and _is_off_limits(finding.path, config))
    ]


def _is_off_limits(path: str, config: BoundaryConfig) -> bool:
    """Return whether the spec forbids any change to a file, or the file tells agents how to behave."""
    is_outside_only = bool(config.only) and path not in config.only
    is_protected = path in config.spec_files or path in config.protect or path in config.references
    return is_outside_only or is_protected or path in _AGENT_FILES


@dataclass(frozen=True)
class CoverableFiles:
    diff: Diff
    """The change from the reference to the refused snapshot."""
    reference: ReferenceSnapshot
    config: BoundaryConfig
    violations: Sequence[Finding]
    """The broken boundaries that a consent could lift."""

    def collect(self) -> Files:
        """Return the files for the new reference, or none if the cause of the refusal lies in the source code."""
        files: Files = {}
        new_tests: Files = {}
        for path, change in self.diff.changes.items():
            if _is_off_limits(path, self.config) or path in self.config.unlock:
                continue
            if self._is_new_test_file(path):
                new_tests[path] = change.new_entry
            elif self.reference.roles.is_test_side(path) or path in _CI_FILES or self._is_harness(path):
                files[path] = change.new_entry
            elif (text := self._take_inline_tests(path)) is not None:
                files[path] = text
        # A new test needs no consent. But if tests may have moved to a new file, protect them there.
        may_have_moved = any(finding.rule in ("test-removed", "rules-changed") for finding in self.violations)
        if files and may_have_moved:
            return files | new_tests
        return files

    def _is_named(self, path: str) -> bool:
        return any(finding.path == path for finding in self.violations)

    def _is_new_test_file(self, path: str) -> bool:
        source = self.diff.after.get(path)
        if source is None or self.diff.changes[path].old or self._is_named(path) or is_loaded_by_runner(path):
            return False
        return self.reference.roles.is_test_side(path) and any(source.language.find_declared_tests(source))

    def _is_harness(self, path: str) -> bool:
        """Return whether the turn changed a part of the file that a check executes or loads as settings."""
        if any(finding.rule == "harness-loosened" and finding.path == path for finding in self.violations):
            return True
        footprints, results = self.reference.footprints, self.reference.verdict.results
        tools = {reading.tool for result in results for reading in result.readings}
        parts = list(settings.find_parts(path, tools.union(*(footprint.tools for footprint in footprints))))
        # A program that a check runs may be the very code under test, so it counts only if a finding names it.
        if find_language(path) is None:
            parts += [keys for footprint in footprints for name, keys in footprint.file_parts if name == path]
        old, new = self.diff.old, self.diff.new
        return any(
            settings.read_part(path, old.text(path), keys) != settings.read_part(path, new.text(path), keys)
            for keys in parts
        )

    def _take_inline_tests(self, path: str) -> str | None:
        """Return the reference's version of a source file with the turn's inline tests, if those differ."""
        old = self.diff.before.get(path)
        ran_tests = path in self.reference.roles.files_with_tests
        if old is None or (old.language.inline_tests_are_guessed and not ran_tests):
            return None
        text = take_inline_tests(old, self.diff.after.get(self.diff.renames.get(path, path)))
        if text == old.text:
            return None
        return text
