"""Keep the secret that encrypts records. Each Temporal namespace has one, so workers need no setting for it.

A record is the copy of a run's state that is kept on the repository's remote, so that any worker can
resume it.

The secret is the input of a workflow that no worker runs. That workflow never ends, so it outlasts the
namespace's retention, and Temporal lets only one be started.
"""

import secrets
from contextlib import suppress
from pathlib import Path

from temporalio.client import Client
from temporalio.exceptions import WorkflowAlreadyStartedError
from temporalio.service import RPCError, RPCStatusCode

from shearpin.core.digests import digest
from shearpin.fleet import names
from shearpin.fleet.connection import RPC_TIMEOUT
from shearpin.system import folders, home
from shearpin.system.files import write_durably


async def load_namespace_secret(client: Client) -> str:
    """Return the namespace's secret. If the namespace has no secret yet, give it this machine's local secret."""
    # If someone has ended the workflow, it is started again with the secret that it had.
    proposal = await _read_from_temporal(client) or _load_local_secret(client.namespace)
    with suppress(WorkflowAlreadyStartedError):
        await client.start_workflow(
            names.SECRET_WORKFLOW,
            proposal,
            id=names.SECRET_WORKFLOW,
            task_queue=names.SECRET_WORKFLOW,
            rpc_timeout=RPC_TIMEOUT,
        )
    return await _read_from_temporal(client) or proposal


async def _read_from_temporal(client: Client) -> str | None:
    events = client.get_workflow_handle(names.SECRET_WORKFLOW).fetch_history_events(rpc_timeout=RPC_TIMEOUT)
    try:
        started = (await anext(events)).workflow_execution_started_event_attributes
    except RPCError as error:
        if error.status != RPCStatusCode.NOT_FOUND:
            raise
        return None
    return str((await client.data_converter.decode(started.input.payloads))[0])


def _load_local_secret(namespace: str) -> str:
    """Return this machine's secret, and make it on first use.

    The secret is saved, so that a server that has lost its database gets the same one at the next submission.
    """
    folder = Path(home.locate_state_folder(), "fleet-secrets")
    with folders.lock(folder, wait=True):
        path = folder / digest(namespace, length=16)
        if not path.exists():
            write_durably(path, secrets.token_hex(32).encode())
        return path.read_text()
