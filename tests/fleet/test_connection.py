"""Temporal's own settings, and what is said when they lead nowhere."""

import asyncio
import shutil
import ssl
import threading
from contextlib import contextmanager, suppress

import pytest
from fleet.fleets import free_port
from toolbox import need

from shearpin.core.errors import MachineError, UsageError
from shearpin.fleet import connection
from shearpin.fleet.connection import ServerFlags

PROFILE = """
[profile.prod]
address = "{address}"
namespace = "platform"
api_key = "dummy-key"
[profile.prod.tls]
server_name = "temporal.test"
server_ca_cert_path = "{folder}/server.crt"
"""


@pytest.fixture
def settings(tmp_path, monkeypatch):
    monkeypatch.setenv("TEMPORAL_CONFIG_FILE", str(tmp_path / "temporal.toml"))
    for name in ("ADDRESS", "NAMESPACE", "PROFILE", "API_KEY", "TLS"):
        monkeypatch.delenv(f"TEMPORAL_{name}", raising=False)
    (tmp_path / "server.crt").write_text("a certificate")
    (tmp_path / "temporal.toml").write_text(PROFILE.format(address="file:1", folder=tmp_path))


def test_flags_override_the_environment_which_overrides_the_profile(settings, monkeypatch):
    assert connection.load_settings(ServerFlags()) == {"target_host": "localhost:7233"}
    found = connection.load_settings(ServerFlags(profile="prod"))
    assert (found["target_host"], found["namespace"], found["api_key"]) == ("file:1", "platform", "dummy-key")
    assert found["tls"].server_root_ca_cert == b"a certificate"
    monkeypatch.setenv("TEMPORAL_ADDRESS", "variable:2")
    assert connection.load_settings(ServerFlags(profile="prod"))["target_host"] == "variable:2"
    found = connection.load_settings(ServerFlags("flag:3", "other", "prod"))
    assert (found["target_host"], found["namespace"]) == ("flag:3", "other")


@pytest.mark.parametrize(
    ("server", "said"),
    [
        (ServerFlags("localhost"), "HOST:PORT"),
        (ServerFlags("http://x:1"), "HOST:PORT"),
        (ServerFlags(profile="nope"), "nope"),
    ],
)
def test_settings_that_cannot_work_are_refused(settings, server, said):
    with pytest.raises(UsageError, match=said):
        connection.load_settings(server)


def test_a_server_that_is_down_is_named(settings):
    async def connect(address):
        async with connection.connect(ServerFlags(address), wait=0):
            pass

    with pytest.raises(
        MachineError, match=rf"at {(address := f'127.0.0.1:{free_port()}')}: the connection was refused"
    ):
        asyncio.run(connect(address))


@contextmanager
def behind_tls(port, folder):
    """The development server has no TLS of its own. This wants a client's certificate, too."""
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=folder / "client.crt")
    context.load_cert_chain(folder / "server.crt", folder / "server.key")
    context.verify_mode = ssl.CERT_REQUIRED
    context.set_alpn_protocols(["h2"])

    async def pump(reader, writer):
        with suppress(OSError):
            while data := await reader.read(65536):
                writer.write(data)
        writer.close()

    async def forward(reader, writer):
        back, onward = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(pump(reader, onward), pump(back, writer))

    loop = asyncio.new_event_loop()
    server = loop.run_until_complete(asyncio.start_server(forward, "127.0.0.1", 0, ssl=context))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    try:
        yield f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
    finally:
        loop.call_soon_threadsafe(server.close)
        loop.call_soon_threadsafe(loop.stop)


@pytest.mark.slow
def test_a_profile_reaches_a_server_that_wants_mutual_tls(fleet):
    need(shutil.which("openssl"), "openssl")
    desk, folder = fleet.desk, fleet.desk.root
    for name in ("server", "client"):
        desk.sh(
            f"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} "
            "-addext subjectAltName=DNS:temporal.test -addext basicConstraints=critical,CA:FALSE "
            f"-keyout {name}.key -out {name}.crt"
        )
    with behind_tls(fleet.port, folder) as address:
        desk.write({"temporal.toml": PROFILE.format(address=address, folder=folder)})
        env = {"TEMPORAL_CONFIG_FILE": str(folder / "temporal.toml")}
        nameless = desk.shearpin("fleet", "status", "--profile", "prod", env=env)
        env |= {
            f"TEMPORAL_TLS_CLIENT_{kind}_PATH": f"{folder}/client.{end}"
            for kind, end in (("CERT", "crt"), ("KEY", "key"))
        }
        known = desk.shearpin("fleet", "status", "--profile", "prod", "--json", env=env)
        plain = desk.shearpin("fleet", "status", "--address", address)
    assert (known.code, known.json) == (0, [])
    assert nameless.code == 6 and "TLS is on" in nameless.err and "dummy-key" not in nameless.err
    assert plain.code == 6 and "TLS is off" in plain.err
