"""A job is the process in which a worker tries one run. It clones, calls `launch` as `shearpin run` does,
and pushes.

Nothing in this package talks to Temporal.
"""
