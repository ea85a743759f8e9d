"""What the fleet's things are called in Temporal. Batches in flight depend on these, so they do not change."""

BATCH = "shearpin.batch"
TICK = "shearpin.tick"
"""A batch that a schedule started."""
RUN = "shearpin.run"
HALT = "halt"
"""In a batch's memo, once it starts no more runs."""
LAST_HEARD = "last heard"
"""A signal with the heartbeats of a batch's runs, which Temporal drops when it cancels one that has no worker."""
SERIES = "shearpin"
"""In a schedule's memo, which tells it from the namespace's others."""
SECRET = "shearpin.secret"
"""The type, id and task queue of the workflow that holds the secret which records are sealed with."""


def runs_queue(queue: str) -> str:
    """Apart from the batches' own, so that a worker can stop taking runs and still keep the books."""
    return f"{queue}-runs"
