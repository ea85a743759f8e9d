"""Go and Rust, each of which has one way to do everything."""

import shutil
from pathlib import Path

from shearpin.specfile.stack.record import Stack, Tool, present, sources
from shearpin.system.user_files import text_of

_GO_PROBLEM = r"\.go:\d+:\d+: "

# Go writes a profile of its own, and the judge reads LCOV. The tests' own status is kept.
_GO_COVERAGE = (
    "go test -coverprofile=cover.out ./...; status=$?; "
    """sed "1d; s|^$(go list -m)/||" cover.out | awk -F '[:, ]' '{ print "SF:" $1; """
    """for (n = int($2); n <= int($3); n++) print "DA:" n "," $5; print "end_of_record" }' > lcov.info; """
    "exit $status"
)


def go(folder: Path) -> Stack | None:
    if not present(folder, "go.mod"):
        return None
    vet = Tool("go vet ./...", count=_GO_PROBLEM)
    linted = any(folder.glob(".golangci.*"))
    return Stack(
        name="Go",
        tests=Tool("go test ./..."),
        tested=any(sources(folder, r"_test\.go$")),
        types=vet,
        lint=Tool("golangci-lint run", count=_GO_PROBLEM, silencers=("nolint",)) if linted else vet,
        coverage=Tool(_GO_COVERAGE, report="lcov.info"),
        manifests=present(folder, "go.mod", "go.sum"),
        acceptance="acceptance/",
    )


def rust(folder: Path) -> Stack | None:
    if not present(folder, "Cargo.toml"):
        return None
    every = " --workspace" if "[workspace]" in text_of(folder / "Cargo.toml") else ""
    return Stack(
        name="Rust",
        tests=Tool(f"cargo test{every}"),
        tested=any("test]" in text_of(folder / path) for path in sources(folder, r"\.rs$")),
        types=Tool(f"cargo check{every} --all-targets"),
        lint=Tool(f"cargo clippy{every} --all-targets -- -D warnings", silencers=("allow",)),
        coverage=Tool(
            f"cargo llvm-cov{every} --ignore-run-fail --lcov --output-path lcov.info",
            None if shutil.which("cargo-llvm-cov") else "cargo install cargo-llvm-cov",
            report="lcov.info",
        ),
        manifests=present(folder, "Cargo.toml", "Cargo.lock"),
        # cargo finds tests/NAME.rs, and tests/NAME/main.rs.
        acceptance="tests/acceptance*",
    )
