"""This package holds the agents that take the turns. Start at `protocol.py`, which says what an agent must do."""
