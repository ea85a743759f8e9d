"""A check must not use a server that serves the user's own checkout, and must still reach a database."""

import json
import os
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from project import need_sandbox, wait_for
from toolbox import need

from shearpin.core.lenient_json import JsonObject
from shearpin.system.dev_servers import containers
from shearpin.system.dev_servers.watcher import DevServerWatcher


@pytest.fixture
def listen(project):
    """Starts a Python program that listens on the port in its last argument."""

    def start(*words, cwd=project.root):
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        argv = [sys.executable, *map(str, words), str(port)]
        project.started.append(
            subprocess.Popen(argv, cwd=cwd, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        )
        wait_for(lambda: socket.socket().connect_ex(("127.0.0.1", port)) == 0)
        return port

    return start


ECHO = """import socket, sys
server = socket.create_server(("127.0.0.1", int(sys.argv[1])))
while True:
    server.accept()[0].close()
"""
WEB = ("-m", "http.server", "--bind", "127.0.0.1")


def client(port):
    """A program that makes several short connections, because Linux keeps no record of about one in 500."""
    script = f"import socket\nfor _ in range(4): socket.create_connection(('127.0.0.1', {port})).close()"
    return [sys.executable, "-IS", "-c", script]


def test_a_check_that_uses_the_users_dev_server_ends_the_run_before_a_turn(counting, listen):
    port = listen(*WEB)
    fetch = f"import urllib.request as r; assert b'0' in [r.urlopen('http://127.0.0.1:{port}/n').read() for _ in 'abc']"
    run = counting.run("echo 0 > n", done=f'python -IS -c "{fetch}"')
    assert (run.code, run.results, f"your own server on port {port}" in run.json["reason"]) == (6, [], True)
    assert counting.run("echo 0 > n").code == 0


@pytest.mark.parametrize(
    ("program", "started_in", "is_refused"),
    [
        (["server.py"], "project", True),
        (["{base}/project/server.py"], "out", True),
        ([*WEB, "--directory", "{base}/project"], "out", True),
        ([*WEB, "--directory", "project"], ".", True),
        (WEB, "out", False),
        (["{base}/out/server.py"], "project", False),
        (["-c", ECHO], "project", False),
        (["mongo_api.py"], "project", True),
        (["-m", "minio", "--bind", "127.0.0.1"], "project", False),
    ],
)
def test_a_dev_server_is_told_from_a_database(project, listen, program, started_in, is_refused):
    project.write(dict.fromkeys(["server.py", "mongo_api.py", "../out/server.py"], ECHO))
    project.write({"minio/__main__.py": "import runpy; runpy.run_module('http.server', run_name='__main__')"})
    port = listen(
        *(word.replace("{base}", str(project.base)) for word in program), cwd=project.base / started_in
    )
    status, server = DevServerWatcher(project.root).watch(lambda look: subprocess.call(client(port)))
    assert (status, bool(server)) == (0, is_refused)


def test_the_users_own_visit_to_their_server_is_not_the_checks(project, listen):
    port, visits = listen(*WEB), iter([True, False])

    def job(look):
        if next(visits):
            socket.create_connection(("127.0.0.1", port)).close()

    assert DevServerWatcher(project.root).watch(job) == (None, None)


UNIX_SERVER = """import socket, sys
server = socket.socket(socket.AF_UNIX)
server.bind(sys.argv[1])
server.listen()
print(flush=True)
while True:
    with server.accept()[0] as line:
        line.recv(100)
        line.sendall(sys.argv[2].encode())
"""
UNIX_CLIENT = """import os, socket
line = socket.socket(socket.AF_UNIX)
line.connect(os.environ["ADDRESS"])
line.sendall(b"hello")
assert line.recv(100)
"""


@pytest.fixture
def unix_socket(counting):
    """Starts a server in the user's checkout. Returns the path of its socket, which is also in ADDRESS."""
    counting.commit({"server.py": UNIX_SERVER, "client.py": UNIX_CLIENT})
    counting.write({"../out/web.py": UNIX_SERVER, "../out/redis.py": UNIX_SERVER})
    # A socket's path must be short.
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:

        def start(script, answer):
            counting.env["ADDRESS"] = str(Path(folder, "socket").resolve())
            argv = [sys.executable, script, counting.env["ADDRESS"], answer]
            counting.started.append(subprocess.Popen(argv, cwd=counting.root, stdout=subprocess.PIPE))
            counting.started[-1].stdout.readline()
            return counting.env["ADDRESS"]

        yield start


@pytest.mark.parametrize(
    ("script", "answer", "is_refused"),
    [
        ("server.py", "hello", True),
        ("../out/web.py", "HTTP/1.0 200 OK", True),
        ("../out/web.py", "rows of an unknown database", False),
        ("../out/redis.py", "HTTP/1.0 200 OK", False),
    ],
)
def test_a_dev_server_on_a_unix_socket_is_told_from_a_database(
    counting, unix_socket, script, answer, is_refused
):
    need_sandbox()
    path = unix_socket(script, answer)
    run = counting.run("echo 0 > n", done="python -IS client.py && grep 0 n")
    assert run.code == (6 if is_refused else 0)
    assert (f"your own server on the socket {path}" in run.json["reason"]) == is_refused


def test_without_the_sandbox_a_dev_servers_socket_is_known_by_its_path(counting, unix_socket):
    path = unix_socket("server.py", "hello")
    run = counting.run("echo 0 > n", "--sandbox", "off", done=f"ADDRESS={path} python client.py && grep 0 n")
    assert (run.code, run.results) == (6, [])


def test_a_dev_servers_socket_that_no_check_uses_does_no_harm(counting, unix_socket):
    unix_socket("server.py", "hello")
    assert counting.run("echo 0 > n").code == 0


CONTAINERS = """
ip link set lo up
tar -C "$OUT/image" -c . | podman import -q - localhost/web
podman tag localhost/web docker.io/library/elasticsearch
start() { podman run -d --rm --name "$1" -p "127.0.0.1:$2:80" -v "$3:/site" "$4" /busybox httpd -f -h /site; }
trap 'podman rm --all --force --time 0' EXIT
start shop 8001 "$PWD" localhost/web
start search 8002 "$PWD" docker.io/library/elasticsearch
start other 8003 "$OUT" localhost/web
for port in 8001 8002 8003; do
    shearpin run Fix --done "python -IS hold.py $port && grep 0 n" --agent-cmd 'echo 0 > n' --json >"$OUT/$port" || :
done
"""
HOLD = "import socket, sys, time\nline = socket.create_connection(('127.0.0.1', int(sys.argv[1])))\ntime.sleep(1)\n"


@pytest.mark.slow
def test_a_dev_server_in_a_container_is_told_from_a_database(counting):
    need(all(map(shutil.which, ["podman", "runc", "busybox"])), "podman, runc and a static busybox")
    need(os.geteuid() == 0, "root, to start containers in a network namespace of their own")
    counting.commit({"hold.py": HOLD})
    (counting.out / "image").mkdir()
    shutil.copy(shutil.which("busybox"), counting.out / "image")
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        Path(folder, "storage.conf").write_text(
            f"[storage]\ndriver = 'vfs'\ngraphroot = '{folder}/images'\nrunroot = '{folder}/run'\n"
        )
        Path(folder, "containers.conf").write_text(
            "[containers]\ndefault_ulimits = ['nofile=1024:1024', 'nproc=1024:1024']\n"
            f"[engine]\nruntime = 'runc'\ncgroup_manager = 'cgroupfs'\ntmp_dir = '{folder}/tmp'\nlock_type = 'file'\n"
        )
        counting.env["CONTAINERS_STORAGE_CONF"] = f"{folder}/storage.conf"
        counting.env["CONTAINERS_CONF"] = f"{folder}/containers.conf"
        counting.sh(f"unshare --net --pid --fork --mount-proc sh -ec {shlex.quote(CONTAINERS)}")
    shop, search, other = (json.loads((counting.out / port).read_text()) for port in ("8001", "8002", "8003"))
    assert (shop["outcome"], shop["turns"]) == ("error", [])
    assert "your own server on port 8001 (container shop, `localhost/web" in shop["reason"]
    assert (search["outcome"], other["outcome"]) == ("passed", "passed")


PUBLISHED = {
    "NetworkSettings": {
        "Ports": {"80/tcp": [{"HostPort": "81"}], "53/udp": [{"HostPort": "54"}], "9/tcp": None}
    }
}


@pytest.mark.parametrize(
    ("fields", "ports"),
    [
        ({"Mounts": [{"Source": "/host_mnt/code/shop/src"}]}, [81]),
        ({"Mounts": [{"Source": "/code"}]}, [81]),
        ({"Mounts": [{"Source": "/code/shop2"}, {"Type": "tmpfs", "Source": ""}]}, []),
        ({"Config": {"Labels": {"com.docker.compose.project.working_dir": "/code/shop"}}}, [81]),
        (
            {
                "Mounts": [{"Source": "/code/shop"}],
                "HostConfig": {"NetworkMode": "host"},
                "Config": {"ExposedPorts": {"3000/tcp": {}, "53/udp": {}}},
            },
            [3000],
        ),
    ],
)
def test_dockers_description_of_a_container_is_read(monkeypatch, fields, ports):
    monkeypatch.setattr(containers, "_inspect_running_containers", lambda _: [JsonObject(PUBLISHED | fields)])
    assert [server.address for server in containers.list_servers(Path("/code/shop"), ["dockerd"])] == ports
    assert containers.list_servers(Path("/code/shop"), ["bash"]) == []
