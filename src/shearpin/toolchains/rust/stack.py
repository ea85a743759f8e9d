"""This module detects a Rust project, and suggests the commands that check it."""

import shutil
from pathlib import Path

from shearpin.system.user_files import read_text_or_empty
from shearpin.toolchains.stack import Stack, SuggestedCheck, find_sources, select_existing


def find(folder: Path) -> Stack | None:
    if not select_existing(folder, "Cargo.toml"):
        return None
    workspace_flag = " --workspace" if "[workspace]" in read_text_or_empty(folder / "Cargo.toml") else ""
    # The `silencers` of a check are the constructs that silence its tool, by the names that the spec's `forbid` takes.
    clippy = SuggestedCheck(
        f"cargo clippy{workspace_flag} --all-targets -- -D warnings", silencers=("allow",)
    )
    return Stack(
        name="Rust",
        tests=SuggestedCheck(f"cargo test{workspace_flag}"),
        # This finds `#[test]`, `#[tokio::test]` and the like.
        has_tests=any(
            "test]" in read_text_or_empty(folder / path) for path in find_sources(folder, r"\.rs$")
        ),
        types=SuggestedCheck(f"cargo check{workspace_flag} --all-targets"),
        # Clippy is always the linter to suggest, but the project counts as using it only if it is installed.
        lint=clippy,
        linters_in_use=(clippy,) if shutil.which("cargo-clippy") else (),
        coverage=SuggestedCheck(
            f"cargo llvm-cov{workspace_flag} --ignore-run-fail --lcov --output-path lcov.info",
            install=None if shutil.which("cargo-llvm-cov") else "cargo install cargo-llvm-cov",
            report="lcov.info",
        ),
        manifests=select_existing(folder, "Cargo.toml", "Cargo.lock"),
        # The `*` covers both forms that cargo finds: tests/acceptance.rs and tests/acceptance/main.rs.
        acceptance_path="tests/acceptance*",
    )
