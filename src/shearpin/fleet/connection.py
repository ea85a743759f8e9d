"""Connect to Temporal with the settings that its own tools read, and explain why a connection failed."""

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
RPC_TIMEOUT = timedelta(seconds=10)
"""The time limit of one call. Without a limit, the client waits for ever for a server that is down."""
OUTAGE_CODES = (RPCStatusCode.UNAVAILABLE, RPCStatusCode.DEADLINE_EXCEEDED, RPCStatusCode.CANCELLED)


@dataclass(frozen=True)
class ServerFlags:
    """The flags that name the server. They override the environment, which overrides `temporal.toml`."""

    address: str | None = None
    namespace: str | None = None
    profile: str | None = None


@asynccontextmanager
async def connect(server: ServerFlags, wait: float = 1.0) -> AsyncIterator[Client]:
    """Yield a client. Connecting is retried for `wait` seconds, in case the server is still starting."""
    settings = load_settings(server)
    where = f"Temporal at {settings['target_host']}"
    try:
        yield await _connect_until(settings, where, time.monotonic() + wait)
    except RPCError as error:
        raise MachineError(_explain_rpc_error(error, where, settings.get("namespace", "default"))) from None


def load_settings(server: ServerFlags) -> dict[str, Any]:
    try:
        settings: dict[str, Any] = dict(ClientConfig.load_client_connect_config(server.profile))
    except (RuntimeError, ValueError, OSError) as error:
        raise UsageError(f"Temporal's settings cannot be used: {one_line(str(error), 300)}") from None
    address = (server.address or settings.get("target_host") or DEFAULT_ADDRESS).strip()
    settings["target_host"] = address
    # The address must look like `host:7233` or `[::1]:7233`.
    if not re.fullmatch(r"([\w.-]+|\[[0-9a-fA-F:]+\]):[0-9]{1,5}", address, re.ASCII):
        raise UsageError(f"{one_line(address)!r} is not an address; write HOST:PORT, as in {DEFAULT_ADDRESS}")
    if server.namespace:
        settings["namespace"] = server.namespace
    return settings


async def _connect_until(settings: dict[str, Any], where: str, deadline: float) -> Client:
    # Turn off the SDK's logging, which would print every retry to the terminal.
    runtime = Runtime(telemetry=TelemetryConfig(logging=None))
    while True:
        try:
            return await asyncio.wait_for(Client.connect(**settings, runtime=runtime), RPC_TIMEOUT.seconds)
        except (RuntimeError, ValueError, TimeoutError) as error:
            if time.monotonic() >= deadline:
                raise MachineError(
                    f"cannot reach {where}: {_explain_connection_error(error, settings)}"
                ) from None
            await asyncio.sleep(0.2)


def _explain_connection_error(error: Exception, settings: dict[str, Any]) -> str:
    text = str(error)
    if "refused" in text:
        return "the connection was refused. Start one with `temporal server start-dev`, or name yours with --address"
    if isinstance(error, TimeoutError):
        return f"it gave no answer in {RPC_TIMEOUT.seconds} seconds"
    if "dns error" in text:
        return "there is no such host"
    if re.search("Unauthenticated|PermissionDenied|unauthorized", text):
        return "it refuses these credentials; see TEMPORAL_API_KEY"
    hint = "TLS is on, as it is with any API key" if settings.get("tls") else "TLS is off; see TEMPORAL_TLS"
    return f"{one_line(text.removeprefix('Failed client connect: '), 300)} ({hint})"


def _explain_rpc_error(error: RPCError, where: str, namespace: str) -> str:
    message = one_line(error.message, 300)
    if error.status in OUTAGE_CODES:
        return f"{where} stopped answering: {message}"
    if error.status == RPCStatusCode.NOT_FOUND and "namespace" in message.lower():
        return f"{where} has no namespace {namespace!r}; name yours with --namespace"
    if error.status in (RPCStatusCode.UNAUTHENTICATED, RPCStatusCode.PERMISSION_DENIED):
        return f"{where} refuses these credentials for the namespace {namespace!r}: {message}"
    return f"{where} refused: {message}"
