"""Checking a sub-agent's result before anyone builds on it."""
