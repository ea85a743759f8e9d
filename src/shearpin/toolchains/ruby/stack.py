"""This module detects a Ruby project, and suggests the commands that check it."""

from pathlib import Path

from shearpin.toolchains.stack import Stack, SuggestedCheck, find_sources, select_existing

_LOAD_EVERY_TEST = (
    """ruby -Ilib -Itest -e 'Dir["test/**/{*_test,test_*}.rb"].sort.each { |file| require "./#{file}" }'"""
)


def find(folder: Path) -> Stack | None:
    has_specs = any(find_sources(folder, r"^spec/.*_spec\.rb$"))
    has_tests = any(find_sources(folder, r"^test/(.*_test|(.*/)?test_[^/]*)\.rb$"))
    manifests = select_existing(folder, "Gemfile", "Gemfile.lock")
    if not (has_specs or has_tests or manifests):
        return None
    prefix = "bundle exec " if manifests else ""
    if has_specs:
        command = f"{prefix}rspec"
    elif select_existing(folder, "bin/rails"):
        command = "bin/rails test"
    elif select_existing(folder, "Rakefile"):
        command = f"{prefix}rake test"
    else:
        command = prefix + _LOAD_EVERY_TEST
    lint = None
    if select_existing(folder, ".rubocop.yml"):
        lint = SuggestedCheck(f"{prefix}rubocop", count=r"(\d+) offenses? detected")
    return Stack(
        name="Ruby",
        tests=SuggestedCheck(command),
        has_tests=has_specs or has_tests,
        lint=lint,
        linters_in_use=(lint,) if lint else (),
        manifests=manifests,
        acceptance_path="spec/acceptance/" if has_specs else "test/acceptance/",
    )
