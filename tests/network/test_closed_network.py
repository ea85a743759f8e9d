"""What real programs can and cannot reach when the spec has `network`, among the hosts of `small_internet`."""

import io
import json
import re
import shlex
import tarfile
import tempfile
import zipfile
from contextlib import ExitStack

import pytest
import toolbox
from network.online import CURL, DIRECT, FORCED, list_lines
from network.small_internet import NAMED_PORT, NUMBERED, NUMBERED_V6, OTHER, OTHER_PORT, PROXY, PROXY_LOGIN

pytestmark = pytest.mark.slow
AS_ORDINARY_USER = ["unshare", "--map-user=1000", "--map-group=1000"]
NETWORK = ["allowed.test", "*.wild.test", "ported.test:8080", "listed.test", f"127.0.0.1:{NAMED_PORT}"]
NETWORK += [NUMBERED, f"[{NUMBERED_V6}]:8080", f"pinned.test:{OTHER_PORT}", "localhost:7003"]


def python(code):
    return f"python -IS -c {shlex.quote('import os, socket; ' + code)}"


def with_own_server(port, command):
    server = (
        f"s = socket.create_server(('', {port})); os.fork() and os._exit(0); c = s.accept()[0]; c.recv(999)"
    )
    return python(server + r"; c.sendall(b'HTTP/1.0 200 OK\r\n\r\nown')") + f" && {command} | grep own"


REACHED = {
    "a host": f"{CURL} http://allowed.test/",
    "a host over TLS": f"{CURL} https://allowed.test/",
    "a host in another spelling": f"{CURL} http://ALLOWED.test./",
    "a host on any port": f"{CURL} http://allowed.test:8080/",
    "a subdomain": f"{CURL} https://a.wild.test/",
    "a named port": f"{CURL} http://ported.test:8080/",
    "an address": f"{CURL} http://{NUMBERED}/",
    "a name for loopback with its port": f"{CURL} http://pinned.test:{OTHER_PORT}/",
    "a large upload": f"head -c 3000000 /dev/zero | {CURL} --data-binary @- http://allowed.test/ | grep 3000000",
    "an upload in chunks": f"seq 50000 | {CURL} -X POST -T - http://allowed.test/up | grep 288894",
    "many at once": f"[ $({CURL} -Z --parallel-immediate 'https://allowed.test/[1-40]' | grep -c hello) = 40 ]",
    "a host, directly": f"{DIRECT} https://allowed.test/",
    "a host on any port, directly": f"{DIRECT} http://allowed.test:8080/ && {DIRECT} http://allowed.test:8080/",
    "an address on any port, directly": f"{DIRECT} http://{NUMBERED}:8080/",
    "a subdomain, directly": f"{DIRECT} http://a.wild.test/",
    "a named port, directly": f"{DIRECT} http://ported.test:8080/",
    "a host in /etc/hosts, directly": f"{DIRECT} http://listed.test/",
    "an address, directly": f"{DIRECT} http://{NUMBERED}/",
    "an IPv6 address, directly": f"{DIRECT} http://[{NUMBERED_V6}]:8080/",
    "a loopback port, directly": f"{DIRECT} http://127.0.0.1:{NAMED_PORT}/ && {DIRECT} localhost:{NAMED_PORT}",
    "a loopback port, by proxy": f"{FORCED} http://localhost:{NAMED_PORT}/",
    "its own server": with_own_server(7100, f"{CURL} localhost:7100"),
    "its own server, by proxy": with_own_server(7101, f"{FORCED} 127.0.0.1:7101"),
    "its own server, by a name": with_own_server(7102, f"{CURL} mine.test:7102"),
    "its own server, on a named port": with_own_server(7003, f"{CURL} localhost:7003"),
    "a socket that `writable` names": python(
        "socket.socket(socket.AF_UNIX).connect(os.environ['SOCKETS'] + '/named')"
    ),
}
REFUSED = {
    "another host": f"{CURL} http://other.test/",
    "another host over TLS": f"{CURL} https://other.test/",
    "the wildcard's own domain": f"{CURL} https://wild.test/",
    "another port": f"{CURL} http://ported.test/",
    "another address": f"{CURL} http://{OTHER}/",
    "a subdomain that leads to loopback": f"{CURL} http://rebound.wild.test:{OTHER_PORT}/",
    "another site of an allowed server": f"{CURL} --connect-to ::allowed.test: https://mirror.test/",
    "another site of an allowed server, directly": f"{DIRECT} --connect-to ::allowed.test: https://mirror.test/",
    "another host, directly": f"{DIRECT} http://model.test/",
    "another port, directly": f"{DIRECT} http://ported.test/",
    "a host in /etc/hosts, directly too": f"{DIRECT} http://unlisted.test/",
    "another address, directly": f"{DIRECT} http://{OTHER}:8080/",
    "another port of an IPv6 address": f"{DIRECT} http://[{NUMBERED_V6}]/",
    "another loopback port": f"{DIRECT} http://127.0.0.1:{OTHER_PORT}/",
    "another loopback port, by proxy": f"{FORCED} http://127.0.0.1:{OTHER_PORT}/",
    "another loopback port, by a name": f"{CURL} http://alias.test:{OTHER_PORT}/",
    "the name server": python(
        r"s = socket.socket(type=socket.SOCK_DGRAM); s.settimeout(9); "
        rf"s.connect(('{PROXY}', 53)); s.send(bytes(12) + b'\5other\4test\0\0\1\0\1'); s.recv(99)"
    ),
    "a socket in the home folder": python("socket.socket(socket.AF_UNIX).connect(os.environ['HOME'] + '/s')"),
    "a socket in /tmp": python("socket.socket(socket.AF_UNIX).connect(os.environ['SOCKETS'] + '/other')"),
}
SUGGESTED = {
    "other.test",
    "wild.test",
    "ported.test:80",
    f"{OTHER}:80",
    f"rebound.wild.test:{OTHER_PORT}",
    "mirror.test",
}
SUGGESTED |= {"model.test", "unlisted.test", f"{OTHER}:8080", f"[{NUMBERED_V6}]:80"}
SUGGESTED |= {f"localhost:{OTHER_PORT}", f"alias.test:{OTHER_PORT}"}
# The sockets must be bound inside the namespace, whose kernel table is the one that Shearpin reads.
WITH_SOCKETS = """
import os, socket, subprocess, sys
paths = os.environ['HOME'] + '/s', os.environ['SOCKETS'] + '/other', os.environ['SOCKETS'] + '/named'
for path in filter(os.path.exists, paths):
    os.unlink(path)
servers = [socket.create_server(path, family=socket.AF_UNIX) for path in paths]
project = os.getcwd()
os.chdir('/')
sys.exit(subprocess.call(sys.argv[1:], cwd=project))
"""


@pytest.fixture
def with_sockets(online):
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp"))
        online.project.env["SOCKETS"] = folder
        online.under += ["python", "-IS", "-c", WITH_SOCKETS]
        yield f"{folder}/named"


@pytest.mark.parametrize("user", [[], AS_ORDINARY_USER], ids=["root", "ordinary user"])
def test_a_job_reaches_only_what_is_named(online, with_sockets, user):
    online.under += user
    worked, advice = online.attempt(NETWORK, REACHED | REFUSED, writable=[with_sockets])
    assert worked == set(REACHED), online.log
    assert not [
        line for line in online.seen if re.search(rf"other|model|unlisted|mirror|alias|{OTHER}", line)
    ]
    assert sorted(list_lines(advice)) == sorted([*NETWORK, entry] for entry in SUGGESTED)


def test_without_network_everything_is_reached(online, with_sockets):
    worked, advice = online.attempt(None, REFUSED | {"no proxy": '[ -z "$HTTPS_PROXY" ]'})
    assert (worked, advice) == ({*REFUSED, "no proxy"}, []), online.log


def test_the_offered_lines_allow_what_was_refused(online):
    scripts = {name: script for name, script in REFUSED.items() if "curl" in script}
    assert online.attempt([*NETWORK, *SUGGESTED], scripts) == (set(scripts), []), online.log


def test_bare_localhost_opens_every_port_and_nothing_else(online):
    scripts = {
        host: f"{DIRECT} {host}"
        for host in (f"localhost:{NAMED_PORT}", f"[::1]:{OTHER_PORT}", "allowed.test")
    }
    assert online.attempt(["localhost"], scripts)[0] == set(scripts) - {"allowed.test"}


def test_the_users_own_proxy_carries_only_what_is_allowed(online):
    two_requests = (
        r"s = socket.create_connection(os.environ['http_proxy'][7:].split(':')); s.sendall(b''.join("
        r"b'GET http://%s/ HTTP/1.1\r\n\r\n' % host for host in (b'allowed.test', b'other.test'))); "
        "assert s.makefile().read().count('hello') == 1"
    )
    reached = {
        "plain": f"{CURL} http://allowed.test/plain",
        "tunnel": f"{CURL} https://allowed.test/",
        "direct": f"{DIRECT} https://a.wild.test/",
        "in NO_PROXY": f"{CURL} http://ported.test:8080/",
        "the proxy by its own name": f"{CURL} -x proxy.test:3128 http://allowed.test/named",
        "one request a connection": python(two_requests),
    }
    refused = {
        "other": f"{CURL} https://other.test/",
        "other in NO_PROXY": f"{CURL} http://model.test/",
        "other by the proxy's own name": f"{CURL} -x {PROXY_LOGIN}@proxy.test:3128 http://other.test/",
        "other by the proxy's address": f"{CURL} -x {PROXY_LOGIN}@{PROXY}:3128 http://other.test/",
        "the proxy's password": "env | grep -q pa55word || grep -qa pa55word /proc/*/environ",
    }
    env = dict.fromkeys(("HTTP_PROXY", "https_proxy", "PIP_PROXY"), f"http://{PROXY_LOGIN}@proxy.test:3128")
    worked, _ = online.attempt(NETWORK, reached | refused, env | {"NO_PROXY": ".ported.test, model.test"})
    assert worked == set(reached), online.log
    assert {line for line in online.seen if line.startswith("proxy")} == {
        *(f"proxy GET http://allowed.test/{path}" for path in ("plain", "named", "")),
        *(f"proxy CONNECT {host}:443" for host in ("allowed.test", "a.wild.test")),
    }


def test_the_users_proxy_may_use_socks_or_tls(online):
    env = {
        "ALL_PROXY": f"socks5h://{PROXY_LOGIN}@{PROXY}",
        "HTTPS_PROXY": f"https://{PROXY_LOGIN}@proxy.test:3129",
    }
    scripts = {scheme: f"{CURL} {scheme}://allowed.test/" for scheme in ("http", "https")}
    assert online.attempt(["allowed.test"], scripts, env)[0] == set(scripts), online.log
    assert {"socks allowed.test:80", "proxy CONNECT allowed.test:443"} <= set(online.seen)


def publish_packages(online):
    site = online.folder / "site"
    name = "tiny-1.0-py3-none-any.whl"
    toolbox.write(site, {"simple/tiny/index.html": f'<a href="/{name}">{name}</a>'})
    with zipfile.ZipFile(site / name, "w") as wheel:
        wheel.writestr("tiny.py", "")
        wheel.writestr("tiny-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1.0\n")
        wheel.writestr(
            "tiny-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        )
        wheel.writestr("tiny-1.0.dist-info/RECORD", "")
    manifest = {"name": "tiny", "version": "1.0.0"}
    with tarfile.open(site / "tiny.tgz", "w:gz") as package:
        entry = tarfile.TarInfo("package/package.json")
        entry.size = len(json.dumps(manifest))
        package.addfile(entry, io.BytesIO(json.dumps(manifest).encode()))
    versions = {"1.0.0": manifest | {"dist": {"tarball": "https://mirror.test/tiny.tgz"}}}
    toolbox.write(
        site,
        {"npm/tiny": json.dumps({"name": "tiny", "dist-tags": {"latest": "1.0.0"}, "versions": versions})},
    )
    online.project.commit().git("clone", "-q", "--bare", ".", site / "repo.git")
    online.project.git("update-server-info", cwd=site / "repo.git")


def test_package_managers_reach_the_users_mirrors(online):
    publish_packages(online)
    cert = str(online.folder / "cert.pem")
    settings = {
        ".npmrc": "registry=https://mirror.test/npm/\nupdate-notifier=false\nfetch-retries=0\n",
        ".config/pip/pip.conf": "[global]\nindex-url = https://ported.test/simple\ndisable-pip-version-check = 1\n",
    }
    toolbox.write(online.project.base / "home", settings)
    env = {
        "PATH": toolbox.toolchain_env("npm", "node", "uv")["PATH"],
        "UV_DEFAULT_INDEX": "http://listed.test:8080/simple",
    }
    env |= dict.fromkeys(("PIP_CERT", "npm_config_cafile", "NODE_EXTRA_CA_CERTS", "GIT_SSL_CAINFO"), cert)
    reached = {
        "pip": "python -m pip download -q -d $(mktemp -d) tiny",
        "uv": "uv pip install -q --python python --target $(mktemp -d) tiny",
        "npm": "cd $(mktemp -d) && npm install --no-audit --no-fund tiny && ls node_modules/tiny",
        "git": "git clone -q https://allowed.test/repo.git $(mktemp -d)",
        "Node, which ignores the proxy": "node -e \"fetch('https://allowed.test/')\"",
    }
    refused = {
        "uv elsewhere": "uv pip install --python python --target $(mktemp -d) --default-index http://other.test/simple tiny",
        "git elsewhere": "git clone -q https://model.test/repo.git $(mktemp -d)",
    }
    worked, advice = online.attempt(["registries", "allowed.test"], reached | refused, env)
    assert worked == set(reached), online.log
    assert [line[-1] for line in list_lines(advice)] == ["other.test", "model.test"]
