"""The fleet runs one spec over many repositories and machines.

    Temporal <- heartbeats - worker - lease -> job -> launch -> keeper -> agent
                                                `-> record and branch -> the repository's remote

In this package, an "attempt" is one worker's try at a run, and not one of the parallel attempts of a turn.

A batch is one Temporal workflow (`workflow.py`), and each run is one activity of it (`attempt.py`). When
an activity's heartbeats stop, Temporal retries it on another worker, but it cannot end the attempt that
it gave up on. Two mechanisms keep that old attempt from doing harm:

- A lease limits how long the attempt runs. Its job, the process that does the run, lives only while the server
  confirms the worker's heartbeats (`job/lease.py`).
- The run's record, a hidden ref on the repository's remote, limits what the attempt can change. A job must push
  the record before an agent starts, and the push fails if another attempt has pushed since (`job/record.py`).

The record is in git, and not in Temporal, because a snapshot has no size limit and is the user's code. It is
encrypted with a secret from Temporal (`secret.py`), because more people can read a repository's remote.
"""
