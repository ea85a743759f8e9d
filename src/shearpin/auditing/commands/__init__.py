"""This package works out what a shell command can do, without running it."""
