"""This module gathers everything in this folder into one record. List a new tool for Ruby here."""

from shearpin.toolchains.ruby import minitest, rspec, stack
from shearpin.toolchains.ruby.language import RUBY
from shearpin.toolchains.stack import StackFinder
from shearpin.toolchains.tool import Tool
from shearpin.toolchains.toolchain import Toolchain

RUBY_TOOLCHAIN = Toolchain(
    languages=(RUBY,),
    tools=(
        minitest.MINITEST,
        rspec.RSPEC,
        Tool(name="rubocop", kind="lint", settings=(".rubocop*.yml",), check_commands=("rubocop",)),
        Tool(
            name="rake",
            kind="tasks",
            start_failures=(
                r"Don't know how to build task '",
                r"No Rakefile found",
                r"Could not locate Gemfile",
            ),
            settings=("[Rr]akefile", "[Rr]akefile.rb", "*.rake"),
        ),
    ),
    # If a folder holds several kinds of project, the one with the lowest rank is preferred.
    stack_finders=(StackFinder(stack.find, rank=55),),
)
