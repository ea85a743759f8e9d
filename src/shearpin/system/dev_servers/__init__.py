"""This package notices when a check talks to a dev server that the user started on their own checkout.

Such a server serves the user's files, so the check's result would say nothing about the snapshot. A
database is never a dev server, wherever it was started, and a server that no check uses does no harm.

`processes.py` and `containers.py` list the servers that have to do with the checkout. `watcher.py` runs a
check, finds out which of those servers the check used, and asks `server.py` whether one is a dev server.
"""
