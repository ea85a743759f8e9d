"""Slips at the command line, and terminals that lack a character. In this process, to be quick."""

import click
import pytest
from click.testing import CliRunner

from shearpin.cli.root import shearpin
from shearpin.core.errors import UsageError
from shearpin.system.process import live_runs


@pytest.fixture(autouse=True)
def state(tmp_path, monkeypatch):
    monkeypatch.setenv("SHEARPIN_HOME", str(tmp_path))
    monkeypatch.delenv("SHEARPIN_RUN", raising=False)


@pytest.mark.parametrize("name", ["stop", "release", "accept", "reject", "resume", "report", "status"])
def test_a_name_from_an_unset_variable_does_not_mean_everything(name):
    live_runs.latch()
    with pytest.raises(UsageError, match="there is no run ''"):
        CliRunner().invoke(shearpin, [name, ""], catch_exceptions=False)
    assert live_runs.is_latched()


@pytest.mark.parametrize(("flags", "advice"), [(["--model", "x"], "--agent"), (["--html", "-"], "a file")])
def test_the_demo_names_what_its_flag_needs(flags, advice):
    with pytest.raises(UsageError, match=advice):
        CliRunner().invoke(shearpin, ["demo", *flags], catch_exceptions=False)


def test_the_demo_does_not_start_if_its_page_would_replace_a_file(tmp_path):
    (tmp_path / "index.html").write_text("Mine")
    with pytest.raises(UsageError, match="another name"):
        CliRunner().invoke(shearpin, ["demo", "--html", str(tmp_path / "index.html")], catch_exceptions=False)
    assert not (tmp_path / "runs").exists()


@pytest.mark.parametrize(
    "words",
    [
        "report --html --json",
        "report --html --jsno",
        "report --html -h",
        "demo --html --agent=claude",
        "init -f --force",
        "init --goal --yes",
        "resume --answer --json",
        "run Goal --done --json",
        "run Goal --agent-arg --model --protect --once",
        "guard --name -- bot",
        "fleet submit --task-queue --wait",
    ],
)
def test_a_flag_is_not_taken_for_a_missing_value(words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = CliRunner().invoke(shearpin, words.split())
    assert result.exit_code == 2 and "looks like a flag" in result.output
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "words",
    [
        "report --html=--json",
        "report --html -",
        "run --agent-arg --model --agent-arg -v",
        "resume --answer --force",
        "guard bot --name --verbose",
        "guard -- bot --name --verbose",
    ],
)
def test_a_value_may_start_with_a_hyphen_where_that_is_meant(words):
    name, _, rest = shearpin.resolve_command(click.Context(shearpin), words.split())
    assert [name, *rest] == words.split()


def test_a_character_that_the_terminal_lacks_is_no_error():
    result = CliRunner(charset="latin-1").invoke(
        shearpin, ["handoff", "--require", "city"], input='{"city": "東京"}'.encode()
    )
    assert (result.exit_code, result.output) == (0, "city: ??\nPASSED  0 missing\n")
