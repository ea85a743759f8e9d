"""This package lets a `judge` call or a run use what an earlier one found.

`conditions` digests what a result depends on, `cache` holds the entries, and `earlier_results` says what is safe to keep
and to believe. No pass rests on the cache alone: the checks always run on the snapshot that passes.
"""
