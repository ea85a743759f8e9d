"""Reaching the server, with the settings that Temporal's own tools read, and saying why that failed."""

import asyncio
import re
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from temporalio.client import Client
from temporalio.envconfig import ClientConfig
from temporalio.runtime import Runtime, TelemetryConfig
from temporalio.service import RPCError, RPCStatusCode

from shearpin.core.errors import MachineError, UsageError
from shearpin.core.text import one_line

DEFAULT_ADDRESS = "localhost:7233"
PATIENCE = timedelta(seconds=10)
"""For one call. Without a limit, the client waits for a server that is down for ever."""
OUTAGES = (RPCStatusCode.UNAVAILABLE, RPCStatusCode.DEADLINE_EXCEEDED, RPCStatusCode.CANCELLED)


@dataclass(frozen=True)
class ServerFlags:
    """What the flags say. They override the environment, which overrides `temporal.toml`."""

    address: str | None = None
    namespace: str | None = None
    profile: str | None = None


@asynccontextmanager
async def connected(server: ServerFlags, wait: float = 1.0) -> AsyncIterator[Client]:
    """`wait` is for a server that is still starting."""
    found = settings(server)
    where = f"Temporal at {found['target_host']}"
    try:
        yield await _connect(found, where, time.monotonic() + wait)
    except RPCError as error:
        raise MachineError(_refusal(error, where, found.get("namespace", "default"))) from None


def settings(server: ServerFlags) -> dict[str, Any]:
    try:
        found: dict[str, Any] = dict(ClientConfig.load_client_connect_config(server.profile))
    except (RuntimeError, ValueError, OSError) as error:
        raise UsageError(f"Temporal's settings cannot be used: {one_line(str(error), 300)}") from None
    address = found["target_host"] = (server.address or found.get("target_host") or DEFAULT_ADDRESS).strip()
    if not re.fullmatch(r"([\w.-]+|\[[0-9a-fA-F:]+\]):[0-9]{1,5}", address, re.ASCII):
        raise UsageError(f"{one_line(address)!r} is not an address; write HOST:PORT, as in {DEFAULT_ADDRESS}")
    return found | ({"namespace": server.namespace} if server.namespace else {})


async def _connect(found: dict[str, Any], where: str, deadline: float) -> Client:
    # Its core would log every retry to the terminal.
    runtime = Runtime(telemetry=TelemetryConfig(logging=None))
    while True:
        try:
            return await asyncio.wait_for(Client.connect(**found, runtime=runtime), PATIENCE.seconds)
        except (RuntimeError, ValueError, TimeoutError) as error:
            if time.monotonic() >= deadline:
                raise MachineError(f"cannot reach {where}: {_cause(error, found)}") from None
            await asyncio.sleep(0.2)


def _cause(error: Exception, found: dict[str, Any]) -> str:
    text = str(error)
    if "refused" in text:
        return "the connection was refused. Start one with `temporal server start-dev`, or name yours with --address"
    if isinstance(error, TimeoutError):
        return f"it gave no answer in {PATIENCE.seconds} seconds"
    if "dns error" in text:
        return "there is no such host"
    if re.search("Unauthenticated|PermissionDenied|unauthorized", text):
        return "it refuses these credentials; see TEMPORAL_API_KEY"
    hint = "TLS is on, as it is with any API key" if found.get("tls") else "TLS is off; see TEMPORAL_TLS"
    return f"{one_line(text.removeprefix('Failed client connect: '), 300)} ({hint})"


def _refusal(error: RPCError, where: str, namespace: str) -> str:
    said = one_line(error.message, 300)
    if error.status in OUTAGES:
        return f"{where} stopped answering: {said}"
    if error.status == RPCStatusCode.NOT_FOUND and "namespace" in said.lower():
        return f"{where} has no namespace {namespace!r}; name yours with --namespace"
    if error.status in (RPCStatusCode.UNAUTHENTICATED, RPCStatusCode.PERMISSION_DENIED):
        return f"{where} refuses these credentials for the namespace {namespace!r}: {said}"
    return f"{where} refused: {said}"
