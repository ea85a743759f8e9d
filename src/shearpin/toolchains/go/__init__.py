"""This package describes Go: its language rules, its tools, and how a project runs them."""
