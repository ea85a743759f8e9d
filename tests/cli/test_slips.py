"""Slips at the command line, and terminals that lack a character. In this process, to be quick."""

import pytest
from click.testing import CliRunner

from shearpin.cli.main import shearpin
from shearpin.core.errors import UsageError
from shearpin.system import stopping


@pytest.fixture(autouse=True)
def state(tmp_path, monkeypatch):
    monkeypatch.setenv("SHEARPIN_HOME", str(tmp_path))
    monkeypatch.delenv("SHEARPIN_RUN", raising=False)


@pytest.mark.parametrize("name", ["stop", "release", "accept", "reject", "resume", "report", "status"])
def test_a_name_from_an_unset_variable_does_not_mean_everything(name):
    stopping.latch()
    with pytest.raises(UsageError, match="there is no run ''"):
        CliRunner().invoke(shearpin, [name, ""], catch_exceptions=False)
    assert stopping.is_latched()


@pytest.mark.parametrize(("flags", "advice"), [(["--model", "x"], "--agent"), (["--html", "-"], "a file")])
def test_the_demo_names_what_its_flag_needs(flags, advice):
    with pytest.raises(UsageError, match=advice):
        CliRunner().invoke(shearpin, ["demo", *flags], catch_exceptions=False)


def test_a_character_that_the_terminal_lacks_is_no_error():
    result = CliRunner(charset="latin-1").invoke(
        shearpin, ["handoff", "--require", "city"], input='{"city": "東京"}'.encode()
    )
    assert (result.exit_code, result.output) == (0, "city: ??\nPASSED  0 missing\n")
