"""This module gathers everything in this folder into one record. List a new tool for Ruby here."""

from shearpin.toolchains.ruby.language import RUBY
from shearpin.toolchains.tool import Tool
from shearpin.toolchains.toolchain import Toolchain

RUBY_TOOLCHAIN = Toolchain(
    languages=(RUBY,),
    tools=(
        Tool(name="rspec", kind="tests", settings=(".rspec",), test_commands=("rspec",)),
        Tool(name="rubocop", kind="lint", settings=(".rubocop*.yml",), check_commands=("rubocop",)),
        Tool(name="rake", kind="tasks", settings=("Rakefile",)),
    ),
)
