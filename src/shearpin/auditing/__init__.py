"""The audit reviews the design of a loop before it runs, as a linter reviews code. Start at `audit.py`."""
