import json
import os
import pty
import socket

import pytest
from click.testing import CliRunner
from project import Project, need_sandbox, put, turns

from shearpin.cli.handoff import command
from shearpin.core.errors import UsageError
from shearpin.subagent.check import SIZE_LIMIT, handoff

URL = "https://github.com/acme/widgets/pull/7"
INVENTED = "9f3c2e1"


@pytest.fixture(autouse=True)
def outside_any_repository(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    made = Project(tmp_path_factory.mktemp("handoff")).commit({"a": "a"})
    made.git("tag", "-a", "-m", "One", "v1")
    made.git("branch", INVENTED)
    return made


@pytest.mark.parametrize(
    "result",
    [
        f"Opened {URL}.",
        f"See [the change]({URL}), or (**{URL}**).",
        f"- **URL:** <{URL}>",
        f"URL:\n{URL}",
        f"| URL | {URL} |",
        f"Read https://docs.python.org first.\nPR URL: {URL}",
        f"Not https://github.com/OWNER/REPO but \x1b[4m{URL}\x1b[0m",
        f'Done:\n```json\n{{"url": "{URL}"}}\n```\nBye',
        json.dumps({"summary": f"Opened\n{URL}\nfor review"}).replace("/", "\\/"),
        {"result": {"htmlUrl": URL}},
        f"URL: {URL}\r\n".encode("utf-16"),
    ],
)
def test_a_url_is_found(result):
    assert handoff(result, ["url"]).found == {"url": URL}


@pytest.mark.parametrize(
    "result",
    [
        "",
        "I pushed it to the repository.",
        "URL: <url>",
        "URL: N/A\nSee https://docs.python.org for more.",
        {"url": None, "notes": "see https://docs.python.org"},
        {"url": "the usual place"},
        "https://github.com/OWNER/REPO",
        "https://github.com/<owner>/<repo>",
        "https://github.com/{owner}/{repo}",
        "https://github.com/[owner]/[repo]",
        "https://github.com/your-username/widgets",
        "https://github.com/acme/...",
        "https://",
        "http://[::",
    ],
)
def test_a_url_is_missing(result):
    checked = handoff(result, "url")
    assert (checked.passed, checked.missing, checked.found) == (False, ["url"], {})


@pytest.mark.parametrize(
    "result",
    [
        "The page was defaced and effaced.",
        "Commit: deadbeef",
        "Commit: 20260302",
        "Commit: " + "0" * 40,
        "Commit: HEAD",
        "Commit: TODO\nThe base is 9f3c2e1.",
        "Job 550e8400-e29b-41d4-a716-446655440000, colour #1a2b3c4d, md5 9e107d9d372bb6826bd81d3542a419d6",
        "https://ci.acme.io/jobs/9f3c2e1",
    ],
)
def test_what_only_looks_like_hex_is_no_commit(result):
    assert handoff(result, "commit").missing == ["commit"]


def test_outside_a_repository_only_the_form_is_checked():
    checked = handoff(f"Committed as {INVENTED}.", "commit")
    assert checked.passed and "only its form" in checked.findings[0].message


def test_a_commit_must_exist_as_a_commit(repo, monkeypatch):
    head, *others = repo.git("rev-parse", "HEAD", "HEAD^{tree}", "HEAD:a", "v1").split()
    for result in (f"Pushed {head[:7].upper()}.", {"commit": {"sha": head}}, f"https://a.io/r/commit/{head}"):
        checked = handoff(result, "commit", repo=repo.root)
        assert (checked.found, checked.findings) == ({"commit": head}, [])
    monkeypatch.chdir(repo.root)
    for result in (
        *others,
        INVENTED,
        f"Committed {INVENTED} on top of {head}",
        {"sha": INVENTED, "base": head},
    ):
        assert "is not a commit in this repository" in handoff(result, "commit").findings[0].message


def test_named_fields():
    result = {"pr": {"headRef": "fix", "files": [{"path": "a"}]}, "failed": 0, "draft": False, "tags": []}
    wanted = ["pr.head_ref", "pr.files.0.path", "failed,draft", "tags", "path"]
    checked = handoff(result, wanted)
    assert checked.found == {"pr.head_ref": "fix", "pr.files.0.path": "a", "failed": 0, "draft": False}
    assert checked.missing == ["tags", "path"] and "pr.files.0.path" in checked.findings[1].message
    text = "1. **Test plan**: ran it\nOwner:\nBranch: `fix`\nFiles:\n- a.py\nThe reviewer is away."
    checked = handoff(text, "test_plan,owner,branch,files,reviewer")
    assert checked.found == {"test_plan": "ran it", "branch": "fix", "files": "a.py"}


@pytest.mark.parametrize(
    "value",
    [
        None,
        " ",
        "n/a",
        "N/A (not pushed)",
        "TODO: fill in",
        "<name>",
        "{{name}}",
        "[name]",
        "...",
        "`null`",
        [""],
        {},
    ],
)
def test_a_placeholder_is_missing(value):
    assert handoff({"name": value}, "name").missing == ["name"]


def test_a_schema_names_each_fault():
    schema = {
        "required": ["a", "b"],
        "properties": {"c": {"$ref": "#/$defs/n"}},
        "$defs": {"n": {"type": "integer"}},
    }
    assert handoff('Here:\n```json\n{"a": 1, "b": 2}\n```', schema=schema).passed
    assert handoff({"c": "x"}, schema=schema).missing == ["a", "b", "c"]
    assert handoff('{"outer":\n{"a": 1, "b": 2}\n', schema=schema).missing == ["JSON"]


@pytest.mark.parametrize(("result", "cause"), [(" \n", "is empty"), ('{"name": "x",}', "broken JSON")])
def test_an_unreadable_result_is_named_as_the_cause(result, cause):
    assert cause in handoff(result, "name").findings[-1].message


def test_nothing_is_fetched():
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/schema.json"
        assert handoff(url, "url").passed
        with pytest.raises(UsageError, match="never fetched"):
            handoff({}, schema={"$ref": url})
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize(
    ("result", "asked", "message"),
    [
        ("x", {}, "say what the result must hold"),
        ("x", {"require": ""}, "cannot be required"),
        ("x", {"require": "url", "repo": "."}, "not in a git repository"),
        ("x", {"require": "url", "repo": "nowhere"}, "not a folder"),
        ("x", {"schema": "nowhere.json"}, "cannot be read"),
        ("x", {"schema": {"type": "thing"}}, "not a JSON Schema"),
        ("x", {"schema": {"$schema": []}}, "not a JSON Schema"),
        ("{}", {"schema": {"$ref": "#"}}, "without end"),
        pytest.param("[" * 100_000, {"require": "url"}, "nested", id="deep"),
        pytest.param("x" * (SIZE_LIMIT + 1), {"require": "url"}, "1,000 KB", id="large"),
    ],
)
def test_bad_usage(result, asked, message):
    with pytest.raises(UsageError, match=message):
        handoff(result, **asked)


def test_the_command_reads_a_file_or_standard_input(tmp_path):
    (tmp_path / "result").write_text(f"Opened {URL}")
    shown = CliRunner().invoke(command, ["--require", "url", "result"], standalone_mode=False)
    assert (shown.return_value, shown.stdout) == (0, f"url: {URL}\nPASSED  0 missing\n")
    shown = CliRunner().invoke(command, ["--require", "url,commit", "--json"], URL, standalone_mode=False)
    assert shown.return_value == 1
    assert json.loads(shown.stdout) | {"findings": []} == {
        "passed": False,
        "findings": [],
        "found": {"url": URL},
        "missing": ["commit"],
    }


@pytest.mark.slow
def test_a_terminal_is_not_waited_for(project):
    ours, theirs = pty.openpty()
    message = project.sh(f"shearpin handoff --require url < {os.ttyname(theirs)} 2>&1; echo $?")
    os.close(ours), os.close(theirs)
    assert "pipe it in" in message and message.endswith("2")


@pytest.mark.slow
def test_as_a_done_check_its_distance_is_the_number_of_missing_facts(project):
    need_sandbox()
    check = "cat RESULT.md | shearpin handoff --require url --require commit --require branch"
    project.commit(
        {"loop.toml": f"goal = 'Report in RESULT.md'\n[[done]]\nrun = '{check}'\ncount = '(\\d+) missing'\n"}
    )
    head = project.git("rev-parse", "HEAD")
    results = [
        f"URL: {URL}",
        f"URL: {URL}\nBranch: main\nCommit: {INVENTED}",
        f"{URL}\nBranch: main\nCommit: {head}",
    ]
    run = project.run(turns(*(put("RESULT.md", result) for result in results)), "--sandbox", "on")
    assert run.code == 0, run.err
    assert [turn["distance"] for turn in run.json["turns"]] == [2, 1, 0]
    assert run.results == ["kept"] * 3
    assert f"{INVENTED} is not a commit" in project.prompt(3)
