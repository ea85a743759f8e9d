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
    stack_finders=(StackFinder(stack.find, rank=20),),
    linted_manifests=("Cargo.toml",),
)
