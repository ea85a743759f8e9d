"""This package implements `[queue]`, which starts a run for each open row of a Markdown table.

Begin reading at `worker.py`. `claims.py` explains how a row is tracked while people edit the document.
"""
