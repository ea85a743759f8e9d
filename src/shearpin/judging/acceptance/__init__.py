"""This package judges a planning run, whose work is a plan and acceptance tests that fail."""
