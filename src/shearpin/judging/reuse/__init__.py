"""This package lets a `judge` command or a run reuse the results of an earlier one.

`conditions` digests what a result depends on, `cache` holds the entries, and `earlier_results` says what
is safe to keep and to believe. No pass rests on the cache alone: the checks always run on the snapshot
that passes.
"""
