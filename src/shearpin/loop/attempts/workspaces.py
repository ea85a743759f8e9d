"""This module prepares the workspaces of a turn's attempts at the same time, since a copy or `setup` may take minutes.

Each workspace has its own git index, and its own process to run commands, so they do not get in each other's way.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait

from shearpin.loop.attempts.agent_processes import POLL_SECONDS
from shearpin.system.workspace.workspace import Workspace


def prepare_together(prepare: Callable[[Workspace], None], workspaces: Sequence[Workspace]) -> None:
    """Call `prepare` on each workspace in a thread of its own. Once all are done, raise the first error."""
    with ThreadPoolExecutor(len(workspaces), thread_name_prefix="workspace") as pool:
        futures = [pool.submit(prepare, workspace) for workspace in workspaces]
        # Wake often, because only this thread runs signal handlers.
        while wait(futures, timeout=POLL_SECONDS).not_done:
            continue
    for future in futures:
        future.result()
