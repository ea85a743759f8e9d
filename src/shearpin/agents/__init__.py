"""The agents that take the turns."""
