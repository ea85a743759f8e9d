"""This package holds the records and the pure rules of `[measure]`, which makes a number the goal of a run.

The number is the figure. A sample is one run of the benchmark, and a pair is two samples on the same seed: one of
the old snapshot, and one of the new. A run takes pairs in these stages:

    baseline    the baseline against itself, to learn the noise
    held-out    one pair of the baseline on the held-out workload, to see that it works
    turn        the best snapshot against a turn, until the pairs decide
    final       the baseline against the best snapshot, for the one gain that is reported
    target      like `final`, but only for the target, if `final` uses a held-out workload

The held-out workload is a second benchmark, named by `held_out`, that the agent never sees.
`core/decisions/measure.py` chooses the next pair, and `judging/measuring` takes it.
"""
