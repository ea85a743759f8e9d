"""Limits on a bot's model and chat traffic, and the watch over its command."""
