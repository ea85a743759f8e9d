"""What a web page or a word processor does to a command or a rule gets a message that names it."""

import pytest

from shearpin.core.errors import UsageError
from shearpin.core.spec import Spec
from shearpin.judging.boundaries import config, user_rules


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("pytest\u00a0-q", r"special space \(U\+00A0\)"),
        ("pytest -k \u201ctax\u201d", "straight quote"),
        ("pytest \u2013q", "hyphen"),
    ],
)
def test_a_pasted_character_in_a_command_is_named(tmp_path, command, cause):
    with pytest.raises(UsageError, match=cause):
        config.validate_spec(Spec(goal="g", done=command), tmp_path, "")
    config.validate_spec(Spec(goal="g", done=f"grep '{command}' log # {command}"), tmp_path, "")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("id:\u00a0a\nlanguage: python\n", "r.yml:2: .*special space"),
        ("```yaml\nid: a\n```", "r.yml:1: .*Markdown fence"),
        ("language: python\nrule:\n  any:\n    - pattern: f($A,\u00a0$B)\n", "special space"),
        ("language: python\nrule:\n  pattern: f(\u201cx\u201d)\n", "straight quote"),
    ],
)
def test_a_pasted_character_in_a_rule_is_named(tmp_path, text, cause):
    (tmp_path / "r.yml").write_text(text)
    with pytest.raises(UsageError, match=cause):
        user_rules.load(["r.yml"], {"r.yml": tmp_path / "r.yml"})
