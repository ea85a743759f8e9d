"""This package confirms a result before it counts: in a fresh checkout, and by running a check again."""
