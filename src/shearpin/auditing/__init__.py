"""The linter for loop design."""
