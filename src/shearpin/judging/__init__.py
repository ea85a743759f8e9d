"""The judge runs the checks on a snapshot, enforces the boundaries and gives a verdict. Start at `judge.py`."""
