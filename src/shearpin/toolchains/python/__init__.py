"""This package describes Python: its language rules, its tools, and how a project runs them."""
