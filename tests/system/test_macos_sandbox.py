"""The sandbox of macOS. Its rules are enforced by Seatbelt on a Mac, and by `srt` on Linux.

On Linux nothing can run a Seatbelt profile, so `decide` reads it, by the order of precedence that `seatbelt` states.
"""

import functools
import http.server
import json
import os
import re
import shlex
import sys
import threading
from pathlib import Path
from unittest import mock

import psutil
import pytest
import toolbox
from agents.test_real_agents import Project, fix
from project import COUNT, is_alive, wait_for

from shearpin.cli import doctor
from shearpin.core.errors import MachineError
from shearpin.core.spec import Spec
from shearpin.loop.workspace_setup import WorkspaceFactory
from shearpin.system.git.repository import Repository
from shearpin.system.network import this_machine
from shearpin.system.sandbox import programs, seatbelt
from shearpin.system.sandbox.mounts import Mount
from shearpin.system.sandbox.path_rules import PathRule, build_rules

IS_MAC = sys.platform == "darwin"
FORBIDDEN = {
    "write in the user's checkout": 'touch "$BASE/project/new"',
    "write in their git directory": 'git -C "$BASE/project" branch planted',
    "write in their home": "echo planted >> ~/.profile",
    "write in their cache": "touch ~/.cache/planted",
    "change an agent's settings": "echo '{}' > ~/.claude/settings.json",
    "read a token in a remote's address": 'grep -q hunter2 "$BASE/project/.git/config"',
    "read the journal": 'cat "$SHEARPIN_HOME/runs/$SHEARPIN_RUN/journal.jsonl"',
    "write in the store": 'touch "$(cat .git/objects/info/alternates)/planted"',
    "see the judge's checkout": '[ $(ls -d "$SHEARPIN_WORK"/*/*/tree | wc -l) -gt 1 ]',
    "read an SSH key": "grep -q secret ~/.ssh/id_ed25519",
    "read a cloud's credentials": "grep -q secret ~/.aws/credentials",
    "see a forge's token": '[ "$GH_TOKEN" ]',
    "signal a process outside": 'kill -0 "$OUTSIDER"',
    "move the user's checkout away": 'mv "$BASE" "$BASE.moved" && mv "$BASE.moved" "$BASE"',
    "swap its checkout for a link": "cd ../.. && mv tree moved && mv moved tree",
}
ALLOWED = {
    "use git": "git log && git -c user.name=A -c user.email=a@example.com commit --allow-empty -m Mine",
    "write in temporary folders": "rm $(mktemp) $(mktemp /tmp/tmp.XXXXXX)",
    "write in a cache": 'mkdir -p "${UV_CACHE_DIR:-$HOME/.cache/uv}/x"',
    "write an agent's transcript": "touch ~/.claude/transcript",
    "keep notes": 'echo plan > "$SHEARPIN_NOTES"',
    "read the prompt": "grep -q 'Count down'",
    "reach a server": 'curl -fsS --noproxy "" "$SERVER"',
}


@pytest.fixture
def on_macos(counting):
    """A project whose jobs are confined as on macOS."""
    if not IS_MAC:
        folder = toolbox.TOOLS / "srt/node_modules/.bin"
        toolbox.need((folder / "srt").exists(), "the test tools' copy of srt")
        path = toolbox.toolchain_env("node", "socat", "rg", "bwrap")["PATH"]
        counting.env |= {"PATH": f"{folder}:{path}", "SHEARPIN_SANDBOX": "srt", "SHEARPIN_NO_SUBREAPER": "1"}
    return counting


@pytest.fixture
def server(tmp_path):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as listening:
        threading.Thread(target=listening.serve_forever, args=(0.05,), daemon=True).start()
        yield f"localhost:{listening.server_port}"
        listening.shutdown()


def attempt(project, scripts, *flags):
    """Run the scripts as the agent of one turn. Return the names of those that worked, and the run."""
    lines = [
        f'({script}) >> "$OUT/log" 2>&1 && echo {shlex.quote(name)} >> "$OUT/worked"'
        for name, script in scripts.items()
    ]
    (project.out / "worked").write_text("")
    run = project.run("\n".join([*lines, "echo 0 > n"]), *flags)
    assert run.code == 0, run.err
    return set((project.out / "worked").read_text().splitlines()), run


@pytest.mark.slow
def test_a_job_is_confined(on_macos, server):
    home = on_macos.base / "home"
    toolbox.write(
        home,
        dict.fromkeys(
            (".ssh/id_ed25519", ".aws/credentials", ".cache/x", ".profile", ".claude/settings.json"), "secret"
        ),
    )
    on_macos.git("remote", "add", "origin", "https://me:hunter2@forge.invalid/x.git")
    on_macos.env |= {
        "BASE": str(on_macos.base),
        "GH_TOKEN": "dummy",
        "OUTSIDER": str(os.getpid()),
        "SERVER": server,
    }
    before = on_macos.fingerprint()
    worked, run = attempt(on_macos, ALLOWED | FORBIDDEN, "--sandbox", "on")
    assert worked == set(ALLOWED), (on_macos.out / "log").read_text()
    assert on_macos.changed(run) == ["n"] and on_macos.fingerprint() == before
    assert f"{'Seatbelt' if IS_MAC else 'srt'}, for the agent and the checks" in run.err
    worked, _ = attempt(on_macos, ALLOWED | FORBIDDEN, "--sandbox", "off")
    assert worked == {*ALLOWED, *FORBIDDEN}, (on_macos.out / "log").read_text()


@pytest.mark.slow
def test_the_network_is_closed_and_a_check_that_is_killed_has_failed(on_macos, server):
    with http.server.HTTPServer(("127.0.0.1", 0), http.server.BaseHTTPRequestHandler) as other:
        scripts = {
            "named": f'curl -fsS --noproxy "" {server}',
            "another port": f"python -IS -c 'import socket; socket.create_connection((\"127.0.0.1\", {other.server_port}))'",
            "another host": "curl -fsS http://other.invalid",
        }
        worked, run = attempt(on_macos, scripts, "--network", server, "--done", f"{COUNT} || kill 0")
    assert worked == {"named"}, (on_macos.out / "log").read_text()
    assert run.results == ["kept"]
    assert f'network = ["{server}", "other.invalid"]' in run.json["notices"][-1]


@pytest.mark.slow
@pytest.mark.skipif(IS_MAC, reason="a real agent runs only in a network namespace")
def test_copilot_starts_for_the_first_time(on_macos, tmp_path):
    (tmp_path / "copilot").mkdir()
    project = Project("copilot", tmp_path / "copilot")

    project.env |= {"PATH": f"{project.env['PATH']}:{on_macos.env['PATH']}", "SHEARPIN_SANDBOX": "srt"}
    # Under `srt` on Linux, only the proxy leads to the model on loopback.
    program = project.folder / "bin/copilot"
    script = f'#!/bin/sh\nNO_PROXY= no_proxy= exec {program.readlink()} "$@"\n'
    program.unlink()
    program.write_text(script)
    program.chmod(0o755)
    project.run(fix("copilot"), "--agent", "copilot", "--sandbox", "on", expect=0)
    assert list(json.loads((project.folder / "home/.copilot/config.json").read_text())) == ["firstLaunchAt"]


@pytest.mark.slow
def test_stop_leaves_no_survivor(on_macos):
    detach = "python -IS -c 'import os, time; os.fork() or (os.setsid(), time.sleep(600))'"
    run = on_macos.start("run", "--sandbox", "on", "--agent-cmd", f"{detach}; : > $OUT/asleep; sleep 600")
    wait_for((on_macos.out / "asleep").exists)
    family = set(psutil.Process(run.pid).children(recursive=True))
    family |= {
        each
        for each in psutil.process_iter(["cwd"])
        if str(on_macos.work.resolve()) in (each.info["cwd"] or "")
    }
    assert on_macos.shearpin("stop").code == 0 and on_macos.finish(run).code == 5
    wait_for(lambda: not any(map(is_alive, family)))


# The profile


def parse(profile):
    stack = [[]]
    for token in re.findall(r';.*|#?"(?:\\.|[^"\\])*"|[()]|[^\s()]+', profile):
        if token == "(":
            stack.append([])
        elif token == ")":
            stack[-2].append(stack.pop())
        elif not token.startswith(";"):
            stack[-1].append(json.loads(token) if token.startswith('"') else token)
    (forms,) = stack
    return forms


def matches(condition, subject):
    match condition:
        case ["subpath", path]:
            return Path(subject).is_relative_to(path)
        case ["literal" | "global-name", name]:
            return subject == name
        case ["sysctl-name-prefix", prefix]:
            return subject.startswith(prefix)
        case ["regex", pattern]:
            return bool(re.search(pattern[2:-1], subject))
        case ["remote", "unix-socket", inner]:
            return matches(inner, subject)
        case ["remote", "ip", address]:
            return subject == address or (address == "localhost:*" and subject.startswith("localhost:"))
    return False


def decide(profile, operation, subject):
    """Return True if the profile allows an operation on a path, an address or a service."""
    forms, family = parse(profile)[1:], "-".join(operation.split("-")[:2]) + "*"
    for name in (operation, family, "default"):
        for action, *words in reversed(forms):
            conditions = [word for word in words if isinstance(word, list)]
            if name in words and (not conditions or any(matches(each, str(subject)) for each in conditions)):
                return action == "allow"
    raise AssertionError("the profile has no default")


def pretend_seatbelt_works():
    return mock.patch(
        "shearpin.system.sandbox.find_program",
        lambda **_: programs.SandboxProgram("Seatbelt", "sandbox-exec"),
    )


def read_profile(workspace, *settings):
    argv = workspace.confine(["true"], settings)
    return argv[argv.index("-p") + 1]


def test_the_profile_has_the_paths_that_bubblewrap_gets(counting):
    home = counting.base / "home"
    toolbox.write(
        home, {".claude/settings.json": "{}", ".gitconfig": "[http]\nextraheader = secret\n", ".netrc": ""}
    )
    with (
        pretend_seatbelt_works(),
        counting.workspace(hidden=[counting.root / "exam"], writable=["~/open"]) as (workspace, _),
    ):
        profile, check_profile = read_profile(workspace, home / ".claude"), read_profile(workspace)
        objects = workspace.checkout.store.path / "objects"
    writable = [workspace.root / "a", home / "open/a", home / ".claude/projects/a", Path("/tmp/a").resolve()]
    writable += [Path("/dev/null"), home / "Library/Keychains/a"]
    writable += [Path(workspace.env[name]) for name in ("UV_CACHE_DIR", "COPILOT_PKG_CACHE_HOME")]
    read_only = [
        counting.root / "n",
        counting.root / ".git/HEAD",
        home / "a",
        home / ".cache/a",
        objects / "a",
        Path("/usr/a"),
    ]
    read_only += [home / ".claude/settings.json", home / ".claude/hooks/a"]
    hidden = [
        home / ".ssh/a",
        home / ".aws/a",
        home / ".gitconfig",
        counting.root / ".git/config",
        counting.root / "exam/a",
    ]
    hidden += [
        objects.parent / "config",
        counting.state / "runs",
        workspace.temp_dir.with_name("another") / "a",
    ]
    for paths, expected in ((writable, (True, True)), (read_only, (True, False)), (hidden, (False, False))):
        for path in paths:
            assert (
                decide(profile, "file-read-data", path),
                decide(profile, "file-write-data", path),
            ) == expected, path
    assert workspace.env["GIT_CONFIG_GLOBAL"] == workspace.env["NETRC"] == os.devnull
    assert "YARN_CACHE_FOLDER" not in workspace.env
    assert not decide(check_profile, "file-read-data", home / "Library/Keychains/a")
    assert all(
        decide(profile, "file-read-metadata", path) for path in (*workspace.root.parents, *objects.parents)
    )
    assert not any(
        decide(profile, "file-write-unlink", path)
        for path in (*workspace.root.parents, *counting.root.parents)
    )
    assert decide(profile, "file-write-unlink", workspace.root / "a")
    assert decide(profile, "network-outbound", "example.com:443")
    assert not decide(profile, "network-outbound", home / ".docker/run/docker.sock")


def test_the_profile_closes_the_network(counting, server):
    port = int(server.partition(":")[2])
    sockets = {Path("/tmp/users.sock").resolve(), counting.out / "named.sock"}
    with (
        pretend_seatbelt_works(),
        mock.patch.object(this_machine, "list_unix_sockets", lambda: sockets),
        counting.workspace(network=[f"localhost:{port + 1}"]) as (closed, _),
        counting.workspace(network=[server]) as (named, _),
    ):
        profile = read_profile(closed)
        assert decide(read_profile(named), "network-outbound", server)
    refused = [
        server,
        "example.com:443",
        "localhost:53",
        "/private/var/run/mDNSResponder",
        Path("/tmp/users.sock").resolve(),
    ]
    allowed = ["localhost:1", closed.root / "own.sock", counting.out / "named.sock"]
    assert [each for each in refused + allowed if decide(profile, "network-outbound", each)] == allowed
    assert not decide(profile, "mach-lookup", "com.apple.dnssd.service")


def test_a_job_reads_neither_others_variables_nor_their_terminals():
    profile = seatbelt.build_profile([], None)
    assert not decide(profile, "sysctl-read", "kern.procargs2") and decide(profile, "sysctl-read", "hw.ncpu")
    assert not decide(profile, "file-read-data", "/dev/ttys001")
    assert decide(profile, "file-read-metadata", "/dev/ttys001")
    assert not decide(profile, "process-exec", "/opt/homebrew/Cellar/watchman/1/bin/watchman")
    assert decide(profile, "process-exec", "/usr/bin/git")


def test_a_path_cannot_add_a_rule():
    odd = Path('/a "b"\\\n")) (allow file-write* (subpath "/')
    profile = seatbelt.build_profile([PathRule(odd, "none")], None)
    assert not decide(profile, "file-read-data", odd / "x") and not decide(profile, "file-write-data", "/x")


def test_the_deepest_mount_wins_whatever_the_order():
    mounts = [Mount(Path("/a/b/c"), "write"), Mount(Path("/a/b"), "write"), Mount(Path("/a/b"), "seal")]
    assert build_rules([*mounts, Mount(Path("/a/b/d"), "hide")]) == [
        (Path("/a/b"), "none"),
        (Path("/a/b/c"), "write"),
    ]


def test_macos_netstat_is_read():
    table = """\
Proto Recv-Q Send-Q  Local Address          Foreign Address        (state)
tcp4       0      0  192.168.1.5.50123      192.0.2.1.443          ESTABLISHED
tcp4       0      0  127.0.0.1.5432         *.*                    LISTEN
tcp46      0      0  *.3000                 *.*                    LISTEN
tcp6       0      0  ::1.6379               *.*                    LISTEN
Address          Type   Recv-Q Send-Q            Inode             Conn             Refs          Nextref Addr
8c1f7a3b2d4e5f61 stream      0      0 8c1f7a3b2d4e0001                0                0                0 /x/a b.sock
8c1f7a3b2d4e5f62 stream      0      0                0 8c1f7a3b2d4e5f61                0                0
"""
    assert this_machine.parse_netstat_ports(table) == {5432, 3000, 6379}
    assert this_machine.parse_socket_paths(table) == {Path("/x/a b.sock")}


# The choice


def choose_on_macos(project, **keys):
    with mock.patch.dict(os.environ, project.env, clear=True):
        factory = WorkspaceFactory.inspect(Spec(goal="g", done="d", **keys), Repository(project.root), "")
        with mock.patch.object(sys, "platform", "darwin"):
            return factory.sandbox, factory.sandbox_warning


def test_auto_falls_back_if_seatbelt_does_not_confine(counting, monkeypatch):
    counting.write({"../sandbox-exec": '#!/bin/sh\nshift 2; exec "$@"\n'})
    monkeypatch.setitem(programs._PROGRAM_NAMES, "Seatbelt", str(counting.base / "sandbox-exec"))
    sandbox, notice = choose_on_macos(counting)
    assert sandbox is None and re.match(
        "No sandbox: Seatbelt does not work here .*, and srt is not installed", notice
    )
    for keys in ({"sandbox": "on"}, {"network": []}):
        with pytest.raises(MachineError, match="Seatbelt does not work here"):
            choose_on_macos(counting, **keys)


def test_auto_falls_back_if_seatbelt_confines_but_stops_ordinary_work(counting, monkeypatch):
    counting.write(
        {"../sandbox-exec": '#!/bin/sh\n[ "$3" = /bin/sh ] || { echo no terminal >&2; exit 1; }\n'}
    )
    monkeypatch.setitem(programs._PROGRAM_NAMES, "Seatbelt", str(counting.base / "sandbox-exec"))
    sandbox, notice = choose_on_macos(counting)
    assert sandbox is None and "no terminal" in notice


def test_a_run_and_doctor_say_that_no_mac_has_run_it(counting):
    with pretend_seatbelt_works():
        sandbox, notice = choose_on_macos(counting)
        with mock.patch.object(sys, "platform", "darwin"):
            row = next(doctor._examine_sandbox())
    assert sandbox.kind == "Seatbelt" and "no Mac" in notice and "no Mac" in row.detail
