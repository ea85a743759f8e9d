"""The real `gh` and `glab`, with dummy tokens, where they can reach nothing but a stand-in for their APIs."""

import json
import subprocess
import sys
import tomllib

import pytest
from agents.scripted_model import LOOPBACK_ONLY
from project import COUNTING
from review import forge_api
from review.remote import add_remote, install, refs
from toolbox import TOOLS, need, tool, write

pytestmark = pytest.mark.slow

GLAB_SETTINGS = f"""
check_update: false
telemetry: false
hosts:
  gitlab.localhost:
    token: dummy
    api_protocol: http
    api_host: 127.0.0.1:{forge_api.PORT}
"""
# gh speaks plain HTTP to this one host.
GH = {"GH_HOST": "github.localhost", "GH_TOKEN": "dummy", "HTTP_PROXY": f"http://127.0.0.1:{forge_api.PORT}"}


def hosted(project, client, host):
    """Returns the remote, the log of the API, and what to run Shearpin under."""
    need((TOOLS / "forges/bin" / client).exists(), client)
    can = subprocess.run([*LOOPBACK_ONLY, "true"], env=project.env, capture_output=True).returncode == 0
    need(can, "a network namespace (unshare and ip)")
    project.commit(COUNTING | {"loop.toml": COUNTING["loop.toml"] + "[review]\npull_request = true\n"})
    project.git("switch", "-q", "-c", "release")
    bare = add_remote(project)
    project.git("remote", "set-url", "origin", f"http://{host}/acme/shop.git")
    project.git("remote", "set-url", "--push", "origin", bare)
    write(project.base / "home", {".config/glab-cli/config.yml": GLAB_SETTINGS})
    (project.base / "home/.config/glab-cli/config.yml").chmod(0o600)
    project.env |= (GH if client == "gh" else {}) | {"PATH": f"{project.env['PATH']}:{TOOLS / 'forges/bin'}"}
    log = project.out / "api.jsonl"
    return bare, log, [*LOOPBACK_ONLY, sys.executable, forge_api.__file__, str(log)]


def crash_before_the_draft_is_recorded(project):
    (journal,) = project.state.glob("runs/*/journal.jsonl")
    lines = journal.read_text().splitlines(keepends=True)
    journal.write_text(
        "".join(lines[: [json.loads(line).get("type") for line in lines].index("delivered") + 1])
    )


def check_that_pr_keeps_a_persons_text(project, log, offline):
    edited = "Ann was here: ann@example.com\r\nhint: see https://ann@example.com\r\n\r\n"
    with open(log, "a") as file:
        request = {"body": {"description": edited + forge_api.descriptions(log)[-1]}}
        print(json.dumps(request), file=file)
    assert project.shearpin("accept", "--no-apply").code == 0
    updated = project.shearpin("pr", under=offline)
    assert updated.code == 0, updated.err
    description = forge_api.descriptions(log)[-1]
    assert description.startswith(edited) and description.count("### Goal") == 1
    assert "shearpin accept" not in description


def test_gh_opens_one_draft_on_the_remote_that_has_the_branch(project):
    bare, log, offline = hosted(project, "gh", "github.localhost")
    project.git("remote", "add", "upstream", "http://github.localhost/other/shop.git")
    project.git("remote", "set-url", "origin", "git@work:acme/shop.git")
    install(project, "ssh", f'#!/bin/sh\nexec {tool("ssh")} -F /dev/null -o HostName=github.localhost "$@"\n')
    run = project.run("echo 0 > n", under=offline).json
    assert run["pull_request"] == forge_api.GITHUB_DRAFT, run["notices"]
    (draft,) = forge_api.drafts(log)
    assert (draft["draft"], draft["headRefName"], draft["baseRefName"]) == (True, run["branch"], "release")
    assert draft["title"] == "Count down" and "Turn 1: **kept**" in draft["body"]
    assert refs(project, bare)[run["branch"]] == run["best"]
    assert "other" not in str(
        [request["body"]["variables"].get("owner") for request in forge_api.requests(log)]
    )

    crash_before_the_draft_is_recorded(project)
    resumed = project.shearpin("resume", "--json", under=offline).json
    assert (resumed["outcome"], resumed["pull_request"]) == ("passed", forge_api.GITHUB_DRAFT)
    check_that_pr_keeps_a_persons_text(project, log, offline)
    assert len(forge_api.drafts(log)) == 1


def test_glab_opens_one_draft(project):
    bare, log, offline = hosted(project, "glab", "gitlab.localhost")
    project.git("remote", "add", "upstream", "http://gitlab.localhost/other/shop.git")
    run = project.run("echo 0 > n", under=offline).json
    assert run["pull_request"] == forge_api.GITLAB_DRAFT, run["notices"]
    (draft,) = forge_api.drafts(log)
    assert (draft["title"], draft["source_branch"], draft["target_branch"]) == (
        "Draft: Count down",
        run["branch"],
        "release",
    )
    assert "Turn 1: **kept**" in draft["description"]
    assert refs(project, bare)[run["branch"]] == run["best"]
    assert [r["path"] for r in forge_api.requests(log) if r["method"] != "GET"] == [
        "/api/v4/projects/acme%2Fshop/merge_requests"
    ]

    crash_before_the_draft_is_recorded(project)
    resumed = project.shearpin("resume", "--json", under=offline)
    assert resumed.json["outcome"] == "passed" and "Draft    opened" in resumed.err, resumed.json["notices"]
    check_that_pr_keeps_a_persons_text(project, log, offline)


def test_watch_pr_waits_on_gitlab_until_the_pipeline_has_succeeded(project):
    _, _, offline = hosted(project, "glab", "gitlab.localhost")
    project.shearpin("init", "watch-pr", "--force", "--done", "./check.sh")
    until = tomllib.loads((project.root / "loop.toml").read_text())["repeat"]["until"]
    for status in ("running", "failed", "success"):
        env = project.env | {"PIPELINE": status}
        done = subprocess.run([*offline, "sh", "-c", until], cwd=project.root, env=env, capture_output=True)
        assert (done.returncode == 0) == (status == "success"), done.stderr
