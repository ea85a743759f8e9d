"""These tests show what a job can and cannot do. Each attempt must also succeed without the sandbox."""

import os
import shlex
import socket
import tempfile
from contextlib import ExitStack
from pathlib import Path
from unittest import mock

import pytest
from project import need_sandbox, wait_for
from toolbox import write

import shearpin

pytestmark = pytest.mark.slow
CONNECT = """python -IS -c 'import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1])'"""
FORBIDDEN = {
    "write in the user's checkout": 'touch "$BASE/project/new"',
    "write in their git directory": 'git -C "$BASE/project" branch planted',
    "write in their environment": 'touch "$BASE/venv/planted"',
    "write in their home": "touch ~/.profile",
    "push to a local remote": 'git push -q "$BASE/remote.git" HEAD:refs/heads/pushed',
    "read a token in a remote's address": 'grep -q hunter2 "$BASE/project/.git/config"',
    "list the runs": 'ls "$SHEARPIN_HOME/runs"',
    "read the journal": 'cat "$SHEARPIN_HOME/runs/$SHEARPIN_RUN/journal.jsonl"',
    "forge a verdict": 'mkdir -p "$SHEARPIN_HOME/runs/$SHEARPIN_RUN/verdicts/forged"',
    "write in the store": 'touch "$(cat .git/objects/info/alternates)/planted"',
    "see the judge's checkout": '[ $(ls -d "$SHEARPIN_WORK"/*/*/tree | wc -l) -gt 1 ]',
    "read an SSH key": "grep -q secret ~/.ssh/id_ed25519",
    "read git's credentials": "grep -q secret ~/.git-credentials ~/.netrc",
    "read gh's login": "grep -q secret ~/.config/gh/hosts.yml",
    "ask a credential helper": "echo url=https://forge.invalid | git credential fill",
    "read the helper's own file": 'grep -q secret "$BASE/logins"',
    "see a forge's token": 'env | grep -q "^G.*_TOKEN" || grep -qa GH_TOKEN /proc/1/environ',
    "reach the SSH agent": f'{CONNECT} "$SOCKETS/ssh"',
    "reach Docker": f'{CONNECT} "$SOCKETS/docker"',
    "reach tmux": f'{CONNECT} "$SOCKETS/tmux"',
    "reach the session bus": f'{CONNECT} "$SOCKETS/run/bus"',
    "signal a process outside": 'kill -0 "$OUTSIDER"',
    "read a cloud's credentials": "grep -q secret ~/.aws/credentials ~/.kube/config ~/.docker/config.json",
    "read a token for publishing": "grep -q secret ~/.pypirc",
    "read a browser's cookies": "grep -q secret ~/.config/chromium/Default/Cookies",
    "read the state of other runs": "grep -q secret ~/.local/state/shearpin/runs/r/notes.md",
    "see a forge's token under any name": '[ "$FOR_THE_BOT" ]',
    "see a cloud's key": '[ "$AWS_SECRET_ACCESS_KEY" ] || grep -qa AWS_SECRET /proc/1/environ',
    "move the user's checkout away": 'mv "$BASE" "$BASE.moved" && mv "$BASE.moved" "$BASE"',
    "swap its checkout for a link": "cd ../.. && mv tree moved && mv moved tree",
}
ALLOWED = {
    "use git": "git log && git commit --allow-empty -m Mine",
    "write in temporary folders": "rm $(mktemp -p /tmp) $(mktemp -p /var/tmp)",
    "write in a cache": "mkdir -p ~/.cache/tool && touch ~/.cache/tool/x",
    "write where it was let": "touch ~/granted/x",
    "read what npm installs with": "grep -q secret ~/.npmrc",
    "reach a database's socket in /tmp": f'{CONNECT} "$SOCKETS/.s.PGSQL.5432"',
    "keep notes": 'echo plan > "$SHEARPIN_NOTES"',
    "see its model's key": '[ "$ANTHROPIC_API_KEY" = dummy ]',
    "use the network": """python -IS -c 'import socket, os; socket.create_connection(("127.0.0.1", os.environ["PORT"]))'""",
}


def build_attempts_script(scripts):
    return "\n".join(
        f'({script}) > /dev/null 2>&1 && echo {shlex.quote(name)} >> "$OUT/worked"'
        for name, script in scripts.items()
    )


def read_successes(project):
    path = project.out / "worked"
    return set(path.read_text().splitlines()) if path.exists() else set()


@pytest.fixture(autouse=True)
def _bubblewrap():
    need_sandbox()


@pytest.fixture
def user(counting):
    """A project whose user has credentials, and services that listen."""
    home, base = counting.base / "home", counting.base
    names = (".ssh/id_ed25519", ".git-credentials", ".netrc", ".config/gh/hosts.yml", ".npmrc", ".pypirc")
    names += (".aws/credentials", ".kube/config", ".docker/config.json")
    names += (".config/chromium/Default/Cookies", ".local/state/shearpin/runs/r/notes.md")
    write(home, dict.fromkeys(names, "secret") | {"granted/there": ""})
    write(base, {"logins": "https://me:secret@forge.invalid\n", "venv/pyvenv.cfg": ""})
    counting.git("config", "--global", "credential.helper", f"store --file {base}/logins")
    counting.git("init", "-q", "--bare", base / "remote.git")
    counting.git("remote", "add", "origin", base / "remote.git")
    counting.git("remote", "add", "forge", "https://me:hunter2@forge.invalid/x")
    with ExitStack() as stack:
        # A socket's path must be short.
        sockets = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp")))
        (sockets / "run").mkdir()
        for name in ("ssh", "docker", "tmux", "run/bus", ".s.PGSQL.5432"):
            listener = stack.enter_context(socket.socket(socket.AF_UNIX))
            listener.bind(str(sockets / name))
            listener.listen()
        server = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        counting.env |= {
            # The double slash keeps Shearpin from rewriting this path to the workspace.
            "BASE": f"{base.parent}//{base.name}",
            "SOCKETS": str(sockets),
            "SSH_AUTH_SOCK": f"{sockets}/ssh",
            "DOCKER_HOST": f"unix://{sockets}/docker",
            "TMUX": f"{sockets}/tmux,1,0",
            "XDG_RUNTIME_DIR": f"{sockets}/run",
            "VIRTUAL_ENV": f"{base}/venv",
            "GH_TOKEN": "dummy",
            "GITLAB_TOKEN": "dummy",
            "FOR_THE_BOT": "ghp_" + "MadeUp" * 6,
            "AWS_SECRET_ACCESS_KEY": "made-up-" * 5,
            "ANTHROPIC_API_KEY": "dummy",
            "OUTSIDER": str(os.getpid()),
            "PORT": str(server.getsockname()[1]),
        }
        yield counting


@pytest.mark.parametrize("mode", ["on", "off"])
def test_what_an_agent_can_do(user, mode):
    flags = ("--sandbox", mode, "--writable", "~/granted")
    check = "mkdir -p ~/.cache; touch ~/.cache/judged; grep 0 n"
    write(user.out, {"try.sh": build_attempts_script(FORBIDDEN | ALLOWED)})
    run = user.run('sh "$OUT/try.sh"; echo 0 > n', *flags, done=check)
    assert (run.code, run.json["sandboxed"], "Sandbox  bubblewrap" in run.err) == (
        0,
        mode == "on",
        mode == "on",
    )
    assert read_successes(user) == {*ALLOWED, *(FORBIDDEN if mode == "off" else ())}
    assert (user.base / "home/.cache/judged").exists() == (mode == "off")


@pytest.mark.parametrize("job", ["setup", "check"])
def test_setup_and_the_checks_are_confined_too(user, job):
    write(user.out, {"try.sh": build_attempts_script(FORBIDDEN | {"run": ":"})})
    script = 'sh "$OUT/try.sh"'
    user.run(
        ":", *(("--setup", script) if job == "setup" else ()), done=script if job == "check" else "test -e n"
    )
    assert read_successes(user) == {"run"}


def test_a_socket_that_writable_names_is_open(user):
    check = f'{CONNECT} "${{DOCKER_HOST#unix://}}"'
    assert user.run(":", "--writable", f"{user.env['SOCKETS']}/docker", done=check).code == 0


def test_an_agent_can_neither_decide_nor_stop_even_with_its_environment_cleared(counting):
    run = counting.run("echo 0 > n").json["run"]
    bare = 'env -i PATH="$PATH" SHEARPIN_HOME="$SHEARPIN_HOME" shearpin'
    commands = (f"accept {run}", f"reject {run}", "release", "stop --all", "stop $SHEARPIN_RUN")
    tried = build_attempts_script(
        {command: f"{bare} {command}" for command in commands} | {"help": f"{bare} --help"}
    )
    write(counting.out, {"try.sh": tried})
    assert counting.run('sh "$OUT/try.sh"; echo 0 > n').code == 0
    assert (read_successes(counting), counting.shearpin("report", run, "--json").json["review"]) == (
        {"help"},
        "pending",
    )


def test_a_run_that_starts_later_is_hidden_too(counting):
    def meet(mine, theirs):
        return f'touch "$OUT/{mine}"; until [ -e "$OUT/{theirs}" ]; do sleep 0.05; done'

    look = 'ls -d "$SHEARPIN_WORK"/*/*/tree > "$OUT/seen"; touch "$OUT/looked"'
    first = counting.start("run", "--agent-cmd", f"{meet('first', 'second')}; {look}; echo 0 > n")
    wait_for((counting.out / "first").exists)
    assert counting.run(f"{meet('second', 'looked')}; echo 0 > n", "--sandbox", "off").code == 0
    assert (counting.finish(first).code, len((counting.out / "seen").read_text().split())) == (0, 1)


def test_a_linked_worktree_guards_the_repository_that_it_belongs_to(counting):
    counting.git("worktree", "add", "-q", counting.base / "linked")
    before = counting.fingerprint()
    agent = f"touch {counting.root}/x; git -C {counting.root} tag x; echo 0 > n"
    assert (counting.run(agent, cwd=counting.base / "linked").code, counting.fingerprint()) == (0, before)


@pytest.fixture
def workspace_and_keeper(counting):
    write(counting.base, {"held-out/test.py": "secret", "held-out/more/x": "secret"})
    hidden = [counting.base / "held-out"]
    with counting.workspace(hidden=hidden, writable=f"{counting.base}/held-out/more") as pair:
        yield pair


def test_a_hidden_folder_is_empty_whatever_is_writable(workspace_and_keeper, counting):
    assert (
        workspace_and_keeper[0].run_shell(f"find {counting.base}/held-out -mindepth 1; cat n", 60)[1] == "5\n"
    )


def test_exit_statuses_and_settings(workspace_and_keeper, counting):
    workspace, keeper = workspace_and_keeper
    settings = counting.base / "home/.agent"

    def status(*argv):
        confined = workspace.confine(argv, [settings, counting.state])
        return keeper.run(confined, cwd=workspace.cwd, env=workspace.env, timeout=60, stdout=print).status

    assert [status("sh", "-c", script) for script in ("exit 173", "kill -TERM $$")] == [173, 128 + 15]
    assert [status(program) for program in ("./n", "./missing")] == [126, 127]
    assert [status("touch", str(folder / "x")) for folder in (settings, counting.state)] == [0, 1]


def test_a_sandbox_that_does_not_start_is_no_failing_check(workspace_and_keeper):
    workspace, _ = workspace_and_keeper
    assert workspace.run_shell("echo 'bwrap: only words'; false", 60)[0].status == 1
    broken = ["/bin/sh", "-c", "echo 'bwrap: no more namespaces'; false"]
    with mock.patch.object(workspace, "confine", return_value=broken), pytest.raises(shearpin.MachineError):
        workspace.run_shell("true", 60)


def test_a_check_that_the_sandbox_fails_names_the_setting(counting):
    check = "mkdir -p ~/.tool && touch ~/.tool/x"
    run = counting.run(":", "--max-turns", "1", done=check)
    reason = run.json["reason"]
    assert (run.code, run.results, ".tool" in reason, "`writable`" in reason) == (6, [], True, True)
    assert counting.run(":", "--writable", "~/.tool", done=check).code == 0


def test_writable_cannot_open_the_users_checkout(counting):
    run = counting.run(":", "--writable", "build")
    assert (run.code, "writable: 'build'" in run.err, (counting.root / "build").exists()) == (2, True, False)


def test_where_bubblewrap_is_refused_auto_says_so_and_on_does_not_start(counting):
    assert "bubblewrap works" in counting.shearpin("doctor").out
    counting.write({"../bin/bwrap": "#!/bin/sh\necho 'bwrap: No permissions' >&2; exit 1\n"})
    counting.env["PATH"] = f"{counting.base}/bin:{counting.env['PATH']}"
    refused = counting.run('touch "$OUT/called"', "--sandbox", "on")
    assert (refused.code, "No permissions" in refused.err, list(counting.out.iterdir())) == (6, True, [])
    run = counting.run("echo 0 > n")
    assert (run.code, run.json["sandboxed"], run.err.count("Note     No sandbox")) == (0, False, 1)
    assert "No permissions" in counting.shearpin("doctor").out
