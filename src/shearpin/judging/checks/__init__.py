"""This package runs the checks of a spec on a snapshot, and reads their results."""
