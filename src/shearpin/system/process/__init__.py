"""This package starts, finds and stops processes."""
