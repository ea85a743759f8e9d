"""This module detects a Go project, and suggests the commands that check it."""

import shutil
from pathlib import Path

from shearpin.toolchains.stack import Stack, SuggestedCheck, find_sources, select_existing

_GO_PROBLEM = r"\.go:\d+:\d+: "
"""Matches the location in a line such as `cart.go:3:12: ...`.

Shearpin has no reader for Go's linters, so the suggested checks count the matches instead."""

# Go writes coverage in a format of its own, so this command converts it to LCOV for the judge. sed drops the header
# line and the module's name. awk turns each `file:3.5,7.2 statements count` into an entry for each line from 3 to 7.
# The command exits with the status of the tests.
_GO_COVERAGE = (
    "go test -coverprofile=cover.out ./...; status=$?; "
    """sed "1d; s|^$(go list -m)/||" cover.out | awk -F '[:, ]' '{ print "SF:" $1; """
    """for (n = int($2); n <= int($3); n++) print "DA:" n "," $5; print "end_of_record" }' > lcov.info; """
    "exit $status"
)


def find(folder: Path) -> Stack | None:
    if not select_existing(folder, "go.mod"):
        return None
    vet = SuggestedCheck("go vet ./...", count=_GO_PROBLEM)
    lint = vet
    if any(folder.glob(".golangci.*")):
        # `silencers` names the constructs that silence the tool, here the comment `//nolint`.
        lint = SuggestedCheck("golangci-lint run", count=_GO_PROBLEM, silencers=("nolint",))
    return Stack(
        name="Go",
        tests=SuggestedCheck("go test ./..."),
        has_tests=any(find_sources(folder, r"_test\.go$")),
        types=vet,
        lint=lint,
        linters_in_use=(lint if shutil.which("golangci-lint") else vet,),
        coverage=SuggestedCheck(_GO_COVERAGE, report="lcov.info"),
        manifests=select_existing(folder, "go.mod", "go.sum"),
        # This is where the test command will find new acceptance tests.
        acceptance_path="acceptance/",
    )
