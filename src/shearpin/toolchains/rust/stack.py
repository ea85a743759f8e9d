"""This module detects a Rust project, and suggests the commands that check it."""

import shutil
from pathlib import Path

from shearpin.system.user_files import text_of
from shearpin.toolchains.stack import Stack, SuggestedCheck, find_sources, present


def find(folder: Path) -> Stack | None:
    if not present(folder, "Cargo.toml"):
        return None
    workspace_flag = " --workspace" if "[workspace]" in text_of(folder / "Cargo.toml") else ""
    return Stack(
        name="Rust",
        tests=SuggestedCheck(f"cargo test{workspace_flag}"),
        tested=any("test]" in text_of(folder / path) for path in find_sources(folder, r"\.rs$")),
        types=SuggestedCheck(f"cargo check{workspace_flag} --all-targets"),
        lint=SuggestedCheck(
            f"cargo clippy{workspace_flag} --all-targets -- -D warnings", silencers=("allow",)
        ),
        coverage=SuggestedCheck(
            f"cargo llvm-cov{workspace_flag} --ignore-run-fail --lcov --output-path lcov.info",
            None if shutil.which("cargo-llvm-cov") else "cargo install cargo-llvm-cov",
            report="lcov.info",
        ),
        manifests=present(folder, "Cargo.toml", "Cargo.lock"),
        # cargo finds tests/NAME.rs, and tests/NAME/main.rs.
        acceptance="tests/acceptance*",
    )
