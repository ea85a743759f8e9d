"""This package runs git, on the user's repository and on a run's private store of snapshots."""
