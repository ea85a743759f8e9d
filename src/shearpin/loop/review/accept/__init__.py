"""Putting a run's change into the user's files, all or nothing."""
