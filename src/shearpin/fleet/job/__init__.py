"""A job is the process of one attempt. It clones, calls the same `launch` as `shearpin run`, and pushes.

Nothing in this package talks to Temporal.
"""
