"""This module is the gate: it starts one sandboxed job, serves its connections, and exits with its status.

A job is a command such as an agent or a check. Shearpin starts the gate in the job's place, so the gate is stopped
with it. If the gate dies, the job has no network. On Linux, the program that sandboxes the job is bubblewrap.
"""

import asyncio
import json
import logging
import os
import re
import resource
import signal
import socket
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path

from shearpin.core.network_entries import NetworkEntry
from shearpin.system.network.allow_list import AllowList
from shearpin.system.network.direct import PROXY_ADDRESS, DirectAccess
from shearpin.system.network.gate_command import ERROR_PREFIX, PID_DESCRIPTOR, RELEASE_DESCRIPTOR
from shearpin.system.network.namespace import JobNamespace
from shearpin.system.network.outbound import Outbound
from shearpin.system.network.proxy import HttpProxy
from shearpin.system.network.refusal_log import RefusalLog
from shearpin.system.network.relay import Relay

# This matches the variables that name a proxy, such as `ALL_PROXY`, `npm_config_https_proxy` and `PIP_PROXY`.
_PROXY_VARIABLE = r"(?i)(.*_)?(https?|all|ftp|grpc|pip|npm_config)_proxy"
_OWN_ADDRESSES = "localhost,127.0.0.1,::1,0.0.0.0"
_WANTED_DESCRIPTORS = 10_240


def main() -> None:
    # `sys.argv[1]` is the folder that contains the `shearpin` package. `gate_command.py` has already added it
    # to `sys.path`.
    settings, argv = json.loads(sys.argv[2]), sys.argv[3:]
    # The gate shares its output streams with the job, so asyncio must print nothing about a connection that
    # fails.
    logging.disable()
    allow_list = AllowList(NetworkEntry(*entry) for entry in settings["entries"])
    outbound = Outbound(allow_list, RefusalLog(Path(settings["log"])), os.environ)
    try:
        status = (_run_in_namespace if settings["has_namespace"] else _run_beside_proxy)(argv, outbound)
    except OSError as error:
        print(f"{ERROR_PREFIX}{error}", file=sys.stderr, flush=True)
        status = 1
    # Exit at once, because a thread may still be waiting for a lookup. Like a shell, report signal N
    # as 128 + N.
    os._exit(status if status >= 0 else 128 - status)


def _run_in_namespace(argv: Sequence[str], outbound: Outbound) -> int:
    """Run a job that has an empty network of its own.

    Bubblewrap reports the sandbox's pid on one pipe, and starts the job only when the gate writes to the other.
    """
    (pid_reader, pid_writer), (release_reader, release_writer) = os.pipe(), os.pipe()
    descriptors = os.dup2(pid_writer, PID_DESCRIPTOR), os.dup2(release_reader, RELEASE_DESCRIPTOR)
    job = subprocess.Popen(argv, env=_point_at_proxy(os.environ, *PROXY_ADDRESS), pass_fds=descriptors)
    for descriptor in (pid_writer, release_reader, *descriptors):
        os.close(descriptor)
    pid = _read_pid(pid_reader)
    if pid is None:
        # Bubblewrap did not start, and has said why.
        return job.wait()

    async def serve(namespace: JobNamespace) -> int:
        relay = Relay()
        access = DirectAccess(namespace, outbound, relay)
        await access.start()
        os.write(release_writer, b"go")
        return await _wait(job, relay)

    try:
        with closing(JobNamespace(pid)) as namespace:
            return asyncio.new_event_loop().run_until_complete(serve(namespace))
    except OSError:
        # Kill the sandbox first. Bubblewrap would take the gate's exit as the signal to start the job.
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
        job.wait()
        raise


def _run_beside_proxy(argv: Sequence[str], outbound: Outbound) -> int:
    """Run a job that shares this machine's loopback, and whose sandbox lets it connect to nothing beyond that."""
    listener = socket.create_server(("127.0.0.1", 0))
    # Node uses the proxy variables only when it is told to.
    env = {"NODE_USE_ENV_PROXY": "1", **_point_at_proxy(os.environ, *listener.getsockname())}
    job = subprocess.Popen(argv, env=env)

    async def serve() -> int:
        relay = Relay()
        await relay.serve(listener, HttpProxy(outbound, relay).handle)
        return await _wait(job, relay)

    return asyncio.new_event_loop().run_until_complete(serve())


async def _wait(job: subprocess.Popen[bytes], relay: Relay) -> int:
    # Raise the limit on open files only after the job has started, so that the job inherits the user's limit.
    _, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard_limit, _WANTED_DESCRIPTORS), hard_limit))
    status = await asyncio.to_thread(job.wait)
    await relay.flush()
    return status


def _point_at_proxy(env: Mapping[str, str], host: str, port: int) -> dict[str, str]:
    """Return the job's variables, with every proxy variable pointing at the gate.

    The job then never sees the password of the user's proxy.
    """
    names = ["http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"]
    names += [name for name in env if re.fullmatch(_PROXY_VARIABLE, name) and env[name]]
    proxies = dict.fromkeys(names, f"http://{host}:{port}")
    return {**env, **proxies, "no_proxy": _OWN_ADDRESSES, "NO_PROXY": _OWN_ADDRESSES}


def _read_pid(descriptor: int) -> int | None:
    """Read the JSON object in which bubblewrap reports the first process of the sandbox."""
    report = b""
    while b"}" not in report:
        if not (data := os.read(descriptor, 4096)):
            return None
        report += data
    return int(json.loads(report)["child-pid"])
