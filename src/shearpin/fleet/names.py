"""The names that the fleet uses in Temporal. Running batches depend on them, so they never change."""

BATCH = "shearpin.batch"
"""The workflow type of a batch, which runs one spec over many repositories."""
TICK = "shearpin.tick"
"""The workflow type of a batch that a schedule started."""
RUN = "shearpin.run"
"""The activity type of one repository's run within a batch."""
HALT = "halt"
"""The key in a batch's memo that says why it starts no more runs."""
SAVE_HEARTBEATS = "last heard"
"""The signal that copies the runs' last heartbeats into the batch's history, where `fleet status` reads them."""
SCHEDULE_MEMO_KEY = "shearpin"
"""The key in a schedule's memo that marks the schedule as Shearpin's."""
SECRET_WORKFLOW = "shearpin.secret"
"""The type, id and task queue of the workflow that holds the secret which encrypts records."""


def name_runs_queue(queue: str) -> str:
    """Return the task queue for runs. It is separate, so that a worker can stop taking runs and still run workflows."""
    return f"{queue}-runs"
