"""`pull_request = true`, against a bare remote."""

import os
from contextlib import closing

import pytest
from project import COUNTING, turns, wait_for
from review.remote import DRAFT, add_remote, calls, install, option, refs
from toolbox import tool

from shearpin.core.errors import MachineError
from shearpin.loop.review import forge
from shearpin.system.git import remotes
from shearpin.system.git.repository import Repository
from shearpin.system.process.keeper import Keeper

SPEC = COUNTING["loop.toml"] + "[review]\npull_request = true\n"
FINISH = "echo 0 > n"


@pytest.fixture
def bare(project):
    """The remote of a counting project that asks for drafts."""
    project.commit(COUNTING | {"loop.toml": SPEC})
    install(project)
    return add_remote(project)


@pytest.mark.slow
def test_only_the_runs_branch_is_pushed_whatever_the_settings_say(project, bare):
    project.git("tag", "-a", "v1", "-m", "Private")
    project.git("branch", "private")
    for key, value in {
        "push.followTags": "true",
        "remote.origin.mirror": "true",
        "push.pushOption": "merge",
    }.items():
        project.git("config", key, value)
    project.write({".git/hooks/pre-push": "#!/bin/sh\ntouch $OUT/hooked\n"})
    project.write({"loop.toml": SPEC + "[waive]\nstale-context = 'The rule is frozen'\n"})
    main = refs(project, bare)["main"]
    run = project.run(FINISH)
    assert refs(project, bare) == {"main": main, run.json["branch"]: run.json["best"]}, run.json["notices"]
    assert project.changed(run) == ["n"] and not (project.out / "hooked").exists()
    (call,) = calls(project)
    assert call[:4] == ["gh", "pr", "create", "--draft"]
    assert (option(call, "--head"), option(call, "--base")) == (run.json["branch"], "main")
    report = project.shearpin("report").out
    assert run.json["pull_request"] == DRAFT and DRAFT in report
    assert "The rule is frozen" in report and "The rule is frozen" in option(call, "--body")


@pytest.mark.slow
def test_a_run_gets_its_draft_when_it_passes_and_not_before(project, bare):
    agent = turns("echo 3 > n", FINISH)
    assert project.run(agent, "--max-turns", 1).code == 3
    assert list(refs(project, bare)) == ["main"] and not calls(project)
    assert project.shearpin("resume", "--max-turns", 2).code == 0
    assert project.shearpin("accept").code == 0
    assert len(calls(project)) == 1


@pytest.mark.slow
def test_uncommitted_work_is_never_pushed(project, bare):
    run = project.write({"private.txt": "mine\n"}).run(FINISH)
    assert run.code == 0 and "uncommitted work, so it is not pushed" in run.err
    assert list(refs(project, bare)) == ["main"] and not calls(project)


@pytest.mark.slow
def test_a_secret_in_any_commit_is_never_pushed(project, bare):
    agent = turns("echo 3 > n; echo $MY_API_KEY > config", f"{FINISH}; rm config")
    run = project.run(agent, env={"MY_API_KEY": "k3y-0f-mine-123456"})
    assert run.code == 0 and "looks like a key" in run.err
    assert list(refs(project, bare)) == ["main"] and not calls(project)


@pytest.mark.slow
def test_unpushed_commits_are_never_pushed(project, bare):
    run = project.commit({"private.txt": "mine\n"}).run(FINISH)
    assert run.code == 0 and run.err.index("only if you have pushed your work") < run.err.index("Baseline")
    assert "it would publish 1 commit of yours that origin lacks" in run.json["notices"][-1]
    assert list(refs(project, bare)) == ["main"] and not calls(project)


@pytest.fixture
def client(project, bare, monkeypatch):
    """Makes the `Forge` for the project's remote as it is set up then."""
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    with closing(Keeper(lambda: None)) as keeper:

        def made():
            repo = Repository(project.root)
            return forge.Forge(repo, remotes.find_push_target(repo), keeper, project.env)

        yield made


def test_the_remote_is_asked_what_it_has_whatever_was_last_fetched(project, bare, client):
    start, mine = project.git("rev-parse", "HEAD"), project.commit({"a": "a"}).git("rev-parse", "HEAD")
    assert client().find_unpushed(mine) == [mine]

    project.git("push", "-q", bare, "main")
    theirs = project.git("commit-tree", "main^{tree}", "-p", "main", "-m", "Theirs", cwd=bare)
    project.git("update-ref", "refs/heads/main", theirs, cwd=bare)
    before = project.fingerprint()
    assert client().find_unpushed(mine) == [] and project.fingerprint() == before

    project.git("fetch", "-q")
    project.git("update-ref", "refs/heads/main", start, cwd=bare)
    assert client().find_unpushed(mine) == [mine]

    project.git("init", "-q", "--bare", elsewhere := project.base / "public.git")
    project.git("remote", "set-url", "--push", "origin", elsewhere)
    assert client().find_unpushed(mine) == [mine, start]


@pytest.mark.parametrize(
    ("url", "program", "named"),
    [
        ("git@work:acme/shop.git", "gh", "git@github.com:acme/shop.git"),
        ("work:acme/shop", "gh", "github.com:acme/shop"),
        ("ssh://git@Lab/acme/shop.git", "glab", "ssh://git@gitlab.example.com/acme/shop.git"),
        ("git@gitlab.internal:acme/shop.git", "glab", "git@gitlab.internal:acme/shop.git"),
        ("short:shop", "gh", "git@github.com:acme/shop"),
        ("https://work/acme/shop", "gh", "https://work/acme/shop"),
    ],
)
def test_the_client_is_told_the_real_host_of_an_ssh_alias(project, client, url, program, named):
    hosts = {"work": "ssh.github.com", "Lab": "gitlab.example.com", "gitlab.internal": "127.0.0.1"}
    (settings := project.out / "ssh_config").write_text(
        "".join(f"Host {alias}\n  HostName {host}\n" for alias, host in hosts.items())
    )
    # ssh finds its settings through the password file, and not through HOME.
    install(project, "ssh", f'#!/bin/sh\nexec {tool("ssh")} -F {settings} "$@"\n')
    install(project, "glab")
    project.git("config", "url.git@work:acme/.insteadOf", "short:")
    project.git("remote", "set-url", "origin", url)
    project.git("remote", "add", "upstream", "https://example.com/other/shop")
    client().open_draft("shearpin/x", "Title", "Body")
    (call,) = calls(project)
    assert (call[0], option(call, "--repo")) == (program, named)


@pytest.mark.slow
def test_someone_elses_commits_on_the_branch_are_not_overwritten(project, bare):
    theirs = project.git("commit-tree", "main^{tree}", "-p", "main", "-m", "Theirs", cwd=bare)
    run = project.run(f"{FINISH}; git -C {bare} branch shearpin/$SHEARPIN_RUN {theirs}", "--sandbox", "off")
    assert (run.code, run.json["pull_request"], project.show(run, "n")) == (0, None, "0")
    assert refs(project, bare)[run.json["branch"]] == theirs and not calls(project)
    assert "The branch was not pushed" in project.shearpin("report").out


@pytest.mark.slow
def test_a_client_that_fails_is_reported_without_its_token(project, bare):
    install(project, script='#!/bin/sh\necho "HTTP 401 for $GH_TOKEN" >&2\nexit 1\n')
    run = project.run(FINISH, env={"GH_TOKEN": "t0ken-0f-mine-123456"})
    assert run.code == 0 and run.json["branch"] in refs(project, bare)
    assert "no draft was opened: gh failed: HTTP 401" in run.err and "t0ken" not in run.err + run.out


@pytest.mark.slow
def test_a_stop_ends_a_client_that_hangs_and_the_run_still_passed(project, bare):
    install(project, script="#!/bin/sh\ntouch $OUT/asked\nsleep 1000\n")
    process = project.start("run", "--agent-cmd", FINISH, "--json")
    wait_for((project.out / "asked").exists)
    project.shearpin("stop")
    run = project.finish(process)
    assert (run.code, run.json["outcome"]) == (0, "passed") and "gh was stopped" in run.err


@pytest.mark.slow
def test_without_a_remote_the_run_passes_and_says_so_at_once(project):
    run = project.commit(COUNTING | {"loop.toml": SPEC}).run(FINISH)
    assert run.code == 0 and run.err.index("no remote to push to") < run.err.index("Baseline")


def test_a_push_that_hangs_is_cut_short(project, client, monkeypatch):
    monkeypatch.setattr(forge, "TIME_LIMIT", 0.2)
    project.git("config", "remote.origin.receivepack", "sleep 1000; :")
    with pytest.raises(MachineError, match="git push gave no answer"):
        client().push(project.git("rev-parse", "HEAD"), "shearpin/x")


def test_the_target_is_the_branch_that_the_work_started_from(project, bare, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)

    def target(ref=None):
        found = remotes.find_push_target(Repository(project.root), ref)
        return found.remote, found.branch

    project.git("switch", "-q", "-c", "local")
    assert target() == ("origin", None)
    project.git("branch", "-u", "origin/main")
    assert target() == ("origin", "main")
    project.git("switch", "-q", "-c", "team/feature")
    add_remote(project, "fork")
    assert target() == target("fork/team/feature") == ("fork", "team/feature")
    assert target("origin/main") == target("main") == ("origin", "main")
    project.git("switch", "-q", "--detach")
    assert target() == ("origin", None)


@pytest.mark.parametrize(
    ("url", "host"),
    [
        ("git@github.com:acme/shop.git", "github.com"),
        ("ssh://git@GitLab.example.com:2222/acme/shop", "gitlab.example.com"),
        ("https://github.com/acme/gitlab-tools", "github.com"),
        ("/srv/github/shop.git", ""),
        ("file:///srv/shop.git", ""),
        ("gitlab/shop.git", ""),
    ],
)
def test_the_host_of_a_remote(url, host):
    assert remotes.PushTarget("origin", url, True, None).host == host


def test_the_draft_states_a_confirmed_gain(project, bare):
    measure = ("--measure", "cat n", "--figure", r"(\d+)", "--exact", "--max-turns", 1)
    assert project.run(FINISH, *measure).code == 0
    assert "### The gain\n\n- `5 → 0, 100% better (exact)`" in option(calls(project)[0], "--body")
