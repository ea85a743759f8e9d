"""guard.toml, the flags, and the examples in the manual."""

import configparser
import plistlib
import shlex
import socket

import pytest
from click.testing import CliRunner
from guard.guards import ROOT, read_documented_code

from shearpin.cli.guard import command
from shearpin.core.errors import UsageError
from shearpin.core.guard_spec import GuardSpec
from shearpin.guard.routes import ROUTES, plan_routes
from shearpin.guard.safeguards import list_safeguards
from shearpin.specfile.guard_file import load_guard

EXAMPLES = ROOT / "examples/guard"


def load_settings(tmp_path, text, encoding="utf-8"):
    (tmp_path / "guard.toml").write_text(text, encoding)
    return load_guard(tmp_path / "guard.toml", {})


def test_the_manual_gives_the_defaults_and_its_example_runs(tmp_path):
    assert (
        load_settings(tmp_path, read_documented_code("## Settings")).model_dump() == GuardSpec().model_dump()
    )
    assert load_guard(EXAMPLES / "openclaw.toml", {}).chat.owners == ("1234",)
    exec(read_documented_code("## In process"), names := {})
    assert names["ruling"].allowed


def test_a_file_as_people_save_and_type_it(tmp_path):
    chat = load_settings(tmp_path, '[chat]\r\nowners = 1234\r\nstop_words = "halt"\r\n', "utf-16").chat
    assert (chat.owners, chat.stop_words) == (("1234",), ("halt",))


def test_the_start_says_when_an_owner_is_a_name(tmp_path):
    (row,) = [
        row
        for row in list_safeguards(
            load_settings(tmp_path, '[chat]\nowners = [1, "alice", "slack:U1"]'), wraps_command=True
        )
        if "owner" in row.name
    ]
    assert row.says.endswith(
        "(chat.owners); alice will never match, because owners are known by user id and not by name"
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[chat]\nper_minut = 3", ":2: unknown key `per_minut` in [chat]; did you mean `per_minute`?"),
        ("max_output_tokens = 9", "it belongs under [model]"),
        ("[guard.model]\nmax_output_tokens = 9", "unknown key `guard`"),
        ("[chat]\nper_minute = 0", "chat.per_minute: must be greater than 0"),
        ('[chat]\nowners = ["@alice"]', "is not a user id"),
        ("[watch]\ntimeout = 30", "is not a duration"),
        ('[watch]\nping = "localhost:80"', "must be an http or https address"),
        ('[upstream]\nopnai = "http://a"', ":2: upstream.opnai: there is no such route"),
        ('[upstream]\nopenai = "http://me:hunter2@a"', "with no password"),
        ('[upstream]\nopenai = "http://a:114340"', "a port up to 65535"),
        ('[watch]\nping = "http://a:87890/healthz"', "a port up to 65535"),
        ('name = "../x"', "letters, digits"),
    ],
)
def test_a_fault_is_named_with_its_line(tmp_path, text, message):
    with pytest.raises(UsageError) as error:
        load_settings(tmp_path, text)
    assert message in str(error.value) and "hunter2" not in str(error.value)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--upstream openai", "NAME=URL"),
        ("--upstream irc=http://127.0.0.1:1", "--upstream irc: there is no such route"),
        ("--upstream openai=file:///etc", "--upstream openai: must be an http"),
        ("--port 70000", "--port: must be less than"),
        ("--port {taken}", "the port is in use"),
        ("-f missing.toml", "missing.toml"),
        ("-- 'python bot.py'", "sh -c"),
    ],
)
def test_bad_usage_starts_nothing(tmp_path, monkeypatch, flags, message):
    monkeypatch.setenv("SHEARPIN_HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        error = CliRunner().invoke(command, flags.format(taken=taken.getsockname()[1])).exception
    assert isinstance(error, UsageError) and message in str(error)


def test_the_service_files_give_a_command_line_that_the_guard_takes():
    (unit := configparser.ConfigParser(interpolation=None)).read(EXAMPLES / "bot.service")
    launchd = plistlib.loads((EXAMPLES / "bot.plist").read_bytes())["ProgramArguments"]
    for _, name, *arguments in (shlex.split(unit["Service"]["ExecStart"]), launchd):
        assert (name, command.make_context(name, arguments).params["bot"]) == ("guard", ("python3", "bot.py"))
    assert "5" in unit["Service"]["RestartPreventExitStatus"].split()


@pytest.mark.parametrize("address", ["http://a:70000/v1", "http://a:port", "http://me:pw@a", "a:80"])
def test_a_variable_that_is_no_address_is_refused_at_the_start(address):
    with pytest.raises(UsageError, match="OPENAI_BASE_URL is not"):
        plan_routes("http://127.0.0.1:9100", {}, {"OPENAI_BASE_URL": address}, ROUTES)
