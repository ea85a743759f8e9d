"""The fleet runs one spec over many repositories and machines.

    Temporal <- heartbeats - worker - lease -> job -> launch -> keeper -> agent
                                                `-> record and branch -> the repository's remote

A batch is one Temporal workflow (`workflow.py`), and each run is one activity of it (`attempt.py`). When
an activity's heartbeats stop, Temporal retries it on another worker, but it cannot end the attempt that
it gave up on. Two mechanisms keep that old attempt from doing harm:

- The lease bounds its time. A job lives only while the server confirms its worker's heartbeats
  (`job/lease.py`).
- The record bounds its effects. A job pushes the record before an agent starts, and only on top of the
  version
  that it began from (`job/record.py`).

The record is in git, and not in Temporal, because a snapshot has no size limit and is the user's code. It
is encrypted with a secret from Temporal (`secret.py`), because more people can read a repository's
remote.
"""
