"""This module finds where a Ruby stack trace points inside the project."""

import re

from shearpin.core.regex import compile_lazily
from shearpin.toolchains.output.project_paths import PathResolver
from shearpin.toolchains.output.stack_traces import MAX_TRACE_LENGTH, FileLocation

# `lib/cart.rb:3:in 'add'` in a trace, `# ./lib/cart.rb:3` from RSpec, or `[test/cart_test.rb:3]` from Minitest.
_FRAME = compile_lazily(r"(?:^[ \t#]*+|\[)([^:\[\n]{1,500}+):(\d{1,9})", re.M)


def locate_ruby_failure(trace: str, resolver: PathResolver) -> FileLocation:
    """Return the innermost frame that is in the project's own files, and not in the gems that Bundler put there."""
    for name, line in _FRAME.findall(trace[:MAX_TRACE_LENGTH]):
        if "/gems/" not in name and (path := resolver.resolve_project_file(name)):
            return path, int(line)
    return None, None
