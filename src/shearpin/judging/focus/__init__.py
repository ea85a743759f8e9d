"""This package lets a run of a check leave out the tests that cannot change its answer.

The tests that such a run is about are its "focus". Any test may leave state for a later one, or tamper
with the runner. So a trial that looks for a cheat never skips an earlier test, and skips the later ones
only once it has its answer.
"""
