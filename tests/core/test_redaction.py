"""These tests check that secrets are found and removed, and that ordinary text is left alone."""

import pytest

from shearpin.core.redaction import drop_cut_words, find_secrets_in_file, find_secrets_in_variables, redact
from shearpin.system.process.output_capture import OutputCapture

BODY = "Zq7Xw2Lm9Rt4Yb6Nc8Vd1Hf3Jg5Kp0Ts2Ua4We6Q"


@pytest.mark.parametrize(
    "start", ["sk-ant-api03-", "sk-proj-", "sk-", "ghp_", "github_pat_", "glpat-", "ya29.", "xoxb-1", "hf_"]
)
def test_a_well_known_shape_needs_no_variable(start):
    assert redact(f'key="{start}{BODY}" next', {}) == 'key="[redacted]" next'


def test_a_private_key_goes_with_its_body():
    kind = "OPENSSH PRIVATE KEY-----"
    assert BODY not in redact(f"-----BEGIN {kind}\n{BODY}\n{BODY}==\n-----END {kind}", {})


def test_ordinary_text_and_ordinary_values_are_left_alone():
    env = {
        "POSTGRES_PASSWORD": "postgres",
        "MAX_TOKEN": "10000000",
        "SSH_AUTH_SOCK": "/run/agent.1",
        "API_KEY_FILE": "secrets/key.txt",
        "TOKENIZERS_PARALLELISM": "false-ish",
        "KEYBOARD": "dvorak-intl",
        "GIT_AUTHOR_NAME": "Ann Author",
        "AUTH_URL": "https://example.com/login",
    }
    text = " ".join(
        [*env.values(), f"task-{BODY} sk-learn-compatible-estimator-version-2 ghp_short", "a1" * 20]
    )
    assert redact(text, dict(find_secrets_in_variables(env.items()))) == text


def test_values_are_found_by_their_names_in_addresses_and_when_cut_short():
    env = {"MY_API_KEY": BODY, "PGPASSWORD": "hunter2!x", "DATABASE_URL": "postgres://me:s3cr3tpw@db/x"}
    redacted = redact(
        f"{BODY} hunter2!x {env['DATABASE_URL']} {BODY[:20]}…", dict(find_secrets_in_variables(env.items()))
    )
    assert (
        redacted == "[redacted $MY_API_KEY] [redacted $PGPASSWORD] postgres://me:[redacted]@db/x [redacted]…"
    )


def test_credential_files_give_their_secrets_and_not_their_settings():
    text = '{"accessToken": "abc-12345", "refresh": "def-67890", "model": "sonnet-4-5"}\nopenai-api-key: ghi-13579'
    assert find_secrets_in_file(text) == ["abc-12345", "def-67890", "ghi-13579"]


def test_half_a_secret_is_not_left_at_the_gap_in_long_output():
    output = OutputCapture(40)
    output(f"first {BODY} {'x ' * 50}{BODY} last".encode())
    text = drop_cut_words(output.text())
    assert (text.split("\n")[0], text.split("\n")[2]) == ("first ", " last")
