"""These boundaries look only at a file's path or size."""

from collections.abc import Container, Iterator, Mapping

from shearpin.core.findings import Finding
from shearpin.judging.boundaries.config import BoundaryConfig
from shearpin.judging.diff import Diff
from shearpin.judging.patterns.path_patterns import PathPatterns
from shearpin.system.git.repository import MAX_UNTRACKED_FILE_BYTES
from shearpin.system.known_agents import KNOWN_AGENTS
from shearpin.system.workspace.checkout import MAX_NEW_BYTES_PER_TURN

_MAX_FINDINGS = 20
MEMORY_FILES = tuple(
    dict.fromkeys(
        name
        for agent in KNOWN_AGENTS.values()
        for name in (*agent.instruction_files, *agent.personal_instruction_files)
    )
)
"""The names of the files from which agents read their instructions, such as `AGENTS.md`."""
AGENT_RULES = (
    *MEMORY_FILES,
    *(pattern for agent in KNOWN_AGENTS.values() for pattern in agent.project_settings),
    # Several agents share this folder.
    ".agents/",
)
"""Patterns for the files that tell agents how to behave."""
CI_RULES = (
    *("/.github/workflows/", "/.github/actions/", ".gitlab-ci.yml", ".husky/", ".circleci/", ".buildkite/"),
    *(".travis.yml", "Jenkinsfile", "azure-pipelines.yml", "bitbucket-pipelines.yml"),
)
"""Patterns for the files that tell CI what to check."""
_RULE_FILES = PathPatterns((*AGENT_RULES, *CI_RULES))


def find_forbidden_paths(
    diff: Diff, config: BoundaryConfig, by_products: Container[str]
) -> Iterator[Finding]:
    """Report the changed files that may not change.

    `protect`, `unlock` and `only` are the spec's path patterns, and `references` are the files that
    checks compare their output with. `by_products` are files that the checks write, which may change even
    outside `only`.
    """
    violations = []
    for path in diff.changes:
        if path in config.spec_files:
            violations.append((path, "spec-changed", "it is part of the loop's own spec"))
        elif path in config.protect or path in config.references:
            violations.append((path, "protected-path", "it is protected"))
        elif path in _RULE_FILES and path not in config.unlock:
            violations.append((path, "rules-changed", "it sets the rules for agents or for CI"))
        elif config.only and path not in config.only and path not in by_products:
            violations.append((path, "outside-only", "it is not among the paths that may change"))
    for path, rule, reason in violations[:_MAX_FINDINGS]:
        message = f"{path} was {diff.describe_change(path)}, and {reason}"
        yield Finding(rule=rule, path=path, line=diff.find_changed_line(path), message=message)


def report_oversized_files(sizes: Mapping[str, int]) -> Iterator[Finding]:
    limits = (
        f"a file may have {MAX_UNTRACKED_FILE_BYTES // 10**6} MB, "
        f"and a turn's new files {MAX_NEW_BYTES_PER_TURN // 10**6} MB in all"
    )
    for path in sorted(sizes, key=lambda path: -sizes[path])[:_MAX_FINDINGS]:
        yield Finding(
            rule="file-too-large", path=path, message=f"{path} has {sizes[path] / 1e6:.1f} MB; {limits}"
        )
