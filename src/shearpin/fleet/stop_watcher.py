"""Notice `fleet stop` at once, without waiting for the answer to the next heartbeat.

A worker long-polls the history of each batch that it works for. One request serves all of the batch's
runs, and it writes nothing to the server.
"""

import asyncio
from typing import Any

from temporalio.client import Client, WorkflowHandle
from temporalio.service import RPCError, RPCStatusCode

_RETRY_SECONDS = 5.0
"""The wait after the server has failed. Meanwhile a stop still arrives in the answer to a heartbeat."""


class StopWatcher:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._watches: dict[str, asyncio.Task[bool]] = {}

    def watch(self, workflow: str, execution: str) -> "asyncio.Task[bool]":
        """Return a task that ends with True when the batch is asked to stop, or with False when it ends.

        `workflow` and `execution` are Temporal's workflow id and run id for the batch.
        """
        self._watches = {name: task for name, task in self._watches.items() if not task.done()}
        if execution not in self._watches:
            handle = self._client.get_workflow_handle(workflow, run_id=execution)
            self._watches[execution] = asyncio.create_task(_wait_for_cancellation_or_end(handle))
        return self._watches[execution]


async def _wait_for_cancellation_or_end(handle: WorkflowHandle[Any, Any]) -> bool:
    """Return True once the workflow is asked to cancel, or False once it has ended or is gone."""
    while True:
        try:
            async for event in handle.fetch_history_events(wait_new_event=True):
                if event.HasField("workflow_execution_cancel_requested_event_attributes"):
                    return True
            return False
        except RPCError as error:
            if error.status == RPCStatusCode.NOT_FOUND:
                return False
        await asyncio.sleep(_RETRY_SECONDS)
