"""This module gathers everything in this folder into one record. List a new Rust tool here."""

from shearpin.toolchains.rust import cargo, rustc, stack
from shearpin.toolchains.rust.language import RUST
from shearpin.toolchains.stack import StackFinder
from shearpin.toolchains.toolchain import Toolchain

RUST_TOOLCHAIN = Toolchain(
    languages=(RUST,),
    tools=(
        cargo.CARGO,
        rustc.RUSTC,
    ),
    # The finder recognises a Rust project. If a folder holds several kinds of project, the lowest rank is preferred.
    stack_finders=(StackFinder(stack.find, rank=20),),
    # A project with this file counts as having a linter, because Rust comes with one.
    linted_manifests=("Cargo.toml",),
)
