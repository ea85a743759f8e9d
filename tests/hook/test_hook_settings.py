"""Install and uninstall keep all that a settings file holds, or refuse it."""

import json
import os

import pytest
from hook.hooked import QUICK
from hypothesis import given, settings
from hypothesis import strategies as st

from shearpin.hook import settings_file
from shearpin.hook.command_line import HookChecks
from shearpin.hook.hosts import HOSTS

CHECKS = HookChecks(("pytest -q -k 'é or \"b\"'", "ruff check"), "my api")
THEIRS = {"hooks": [{"type": "command", "command": "echo shearpin"}]}
SAVED = {
    "empty object": "{}",
    "empty parts": '{"hooks": {"AfterAgent": []}}\n',
    "one line": '{"model":"x","big":1e400,"exact":1.10,"text":"\\u00e9 // ]"}',
    "windows": "\ufeff"
    + json.dumps({"a": [1], "hooks": {"AfterAgent": [THEIRS]}}, indent=4).replace("\n", "\r\n"),
    "tabs": json.dumps({"hooks": {"BeforeTool": [THEIRS], "AfterAgent": [None, {"hooks": 1}]}}, indent="\t"),
    "comments": '// Top\n{\n  /* "hooks": { */\n  "a": "http://x" // Last\n}\n// End',
    "only a comment inside": '{\n  "hooks": {\n    // None yet\n  }\n}\n',
    "trailing commas": '{\n  "hooks": {\n    "AfterAgent": [\n      {"hooks": []},\n    ],\n  },\n}\n',
}


def check_round_trip(text, host):
    installed = settings_file.add_entries(text, host, ["/my tools/shearpin"], CHECKS, 600)
    entries = list(settings_file.list_entries(installed, host))
    assert [(entry.call.kind, entry.call.checks) for entry in entries] == [
        (kind, CHECKS) for kind in host.events
    ]
    assert settings_file.get_timeout(entries[0], host) == 600
    assert settings_file.add_entries(installed, host, ["/my tools/shearpin"], CHECKS, 600) == installed
    changed = settings_file.add_entries(installed, host, ["shearpin"], HookChecks(("make",)), 60)
    assert changed.count("hook answer") == len(entries)
    for version in (installed, changed):
        assert settings_file.remove_entries(version, host, settings_file.list_empty_parts(text, host)) == text
    return installed


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_a_file_as_people_save_it_comes_back_byte_for_byte(text):
    installed = check_round_trip(text, HOSTS["gemini"])
    if "\r\n" in text:
        assert "\n" not in installed.replace("\r\n", "")


VALUES = st.recursive(
    st.none() | st.integers() | st.text('a"\\/{],\né', max_size=4),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text('a"/', max_size=2), inner, max_size=3)
    ),
    max_leaves=6,
)


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(
    VALUES, st.lists(VALUES, max_size=2), st.sampled_from([None, 0, 2, "\t"]), st.sampled_from(list(HOSTS))
)
def test_any_other_content_survives(other, hooks, indent, name):
    content = {"version": 1, "hooks": {HOSTS[name].events["stop"]: hooks, "other": other}, "other": other}
    check_round_trip(json.dumps(content, indent=indent), HOSTS[name])


def test_a_hook_that_the_person_added_to_the_same_group_stays():
    host = HOSTS["claude"]
    content = json.loads(settings_file.add_entries("", host, ["shearpin"], CHECKS, 600))
    content["hooks"]["Stop"][0]["hooks"] += THEIRS["hooks"]
    assert json.loads(settings_file.remove_entries(json.dumps(content), host, [])) == {
        "hooks": {"Stop": [THEIRS]}
    }


@pytest.mark.parametrize(
    "data",
    [
        b'{"a": ',
        b"[]",
        b'{"hooks": null}',
        b'{"hooks": {"Stop": {}}}',
        b'{"a": 1, "a": 2}',
        b"// Hi\n{}",
        b'{"a": "\xe9"}',
    ],
)
def test_a_file_that_cannot_be_parsed_is_refused_and_left(project, data):
    path = project.commit({".claude/settings.json": ""}).root / ".claude/settings.json"
    path.write_bytes(data)
    for arguments in (["install", "claude", "--done", "true"], ["uninstall", "claude"]):
        result = project.shearpin("hook", *arguments)
        assert result.code == 2 and "settings.json" in result.err
    assert path.read_bytes() == data and not project.state.exists()


def test_install_writes_through_a_link_and_keeps_the_mode_and_the_earlier_checks(project):
    target = project.commit(QUICK | {"shared.json": '{"model": "x"}'}).root / "shared.json"
    target.chmod(0o640)
    link = project.root / ".claude/settings.json"
    link.parent.mkdir()
    link.symlink_to("../shared.json")
    assert project.shearpin("hook", "install", "claude", "--done", "./check.sh", "--timeout", "20m").code == 0
    again = project.shearpin("hook", "install", "claude", "--json").json
    assert (again["changed"], again["checks"]) == (
        False,
        ["./check.sh"],
    ) and '"timeout": 1200' in target.read_text()
    assert project.shearpin("hook", "uninstall", "claude").code == 0
    assert (
        link.is_symlink()
        and target.read_text() == '{"model": "x"}'
        and target.stat().st_mode & 0o777 == 0o640
    )


def test_uninstall_leaves_nothing_of_what_install_made(project):
    project.commit(QUICK | {"loop.toml": "goal = 'g'\ndone = 'no-such-check'\n"})
    before = sorted(os.listdir(project.root))
    for host in ("copilot", "codex"):
        assert "cannot be judged until" in project.shearpin("hook", "install", host).out
    for host in ("copilot", "codex", "codex"):
        assert project.shearpin("hook", "uninstall", host).code == 0
    assert sorted(os.listdir(project.root)) == before and list(project.state.glob("hooks/*")) == []


def test_install_asks_for_a_check_when_it_finds_none(project):
    result = project.commit({"README": ""}).shearpin("hook", "install", "cursor")
    assert result.code == 2 and "--done" in result.err and not (project.root / ".cursor").exists()
