"""This package runs the benchmark of `[measure]`, reads its figure, and keeps a turn from tampering with it.

`core/measuring` explains samples and pairs, and decides what they prove.
"""
