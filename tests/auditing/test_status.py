"""These tests compare the predicted exit statuses of scripts with those that a real shell gives."""

import subprocess

from hypothesis import given, settings
from hypothesis import strategies as st

from shearpin.auditing.commands.exit_status import find_outcomes
from shearpin.auditing.working_files import WorkingFiles
from shearpin.judging.harness.footprint import follow_command

FORMS = [
    *(
        "{} && {}",
        "{} || {}",
        "{}; {}",
        "{{ {}; }} | {{ {}; }}",
        "({}; {})",
        "! {{ {}; }} && {}",
        "{} 2>&1 | cat && {}",
    ),
    *("if {}; then {}; fi", "if a; then {}; else {}; fi", "for x in 1 2; do {}; done; {}", "x=$({}); {}"),
    *("{{ f() {{ {}; }}; f || {}; }}", "case $A in 0) {};; *) {};; esac", "while {}; do {}; break; done"),
]
SCRIPTS = st.recursive(
    st.sampled_from(["a", "b", "true", "exit 0", "exit 1", "exit", "set -e", "set -o pipefail"]),
    lambda inner: st.builds(str.format, st.sampled_from(FORMS), inner, inner),
    max_leaves=6,
)


@settings(max_examples=60)
@given(SCRIPTS)
def test_every_status_that_bash_gives_is_foreseen(tmp_path_factory, text):
    script = follow_command(text, "", WorkingFiles(tmp_path_factory.getbasetemp()))
    foreseen = {end.ok for end in find_outcomes(script, lambda call: call.words[0] in ("a", "b"))}
    trials = f"a() {{ return $A; }}; b() {{ return $B; }}; for A in 0 1; do for B in 0 1; do ( {text} ); echo $?; done; done"
    statuses = subprocess.run(
        ["bash", "-c", trials], capture_output=True, text=True, check=True
    ).stdout.split()
    assert {status == "0" for status in statuses} <= foreseen
