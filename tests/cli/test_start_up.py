"""A run starts without the code that it may never need."""

import re
import subprocess
import sys

import pytest

from shearpin.core.regex import compile_lazily

LATER = ["judging.boundaries.rule_order", "judging.exam.exam", "judging.measuring.sampler", "guard.chat"]
LATER += ["loop.attempts.agent_processes", "loop.review.decisions", "loop.review.forge", "standing.status"]


def test_run_imports_no_feature_before_it_is_used():
    script = "import sys, shearpin.cli.run; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert [name for name in LATER if f"shearpin.{name}" in loaded] == []


def test_a_lazy_pattern_is_compiled_only_when_it_is_used():
    broken = compile_lazily("(")
    assert broken.pattern == "("
    with pytest.raises(re.error):
        broken.search("")
    assert compile_lazily("a(b)", re.IGNORECASE).findall("AB ab") == ["B", "b"]
